//go:build browser

package dashboard

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
)

func TestEveryViewShowsTheFleet(t *testing.T) {
	s := newStage(t, overviewtest.Sample(t)...)
	page := browsertest.Open(t, s.address())
	page.Shows(".clusters", "Not ready tokyo", "Degraded oregon Push · v1.37.1 · us-west 7 / 8 4 61 / 112 cores 54% 170 / 448 GiB 37% 233 / 770 30%")
	latest, _ := s.Latest()
	var want []string
	for _, trouble := range latest.Troubles {
		want = append(want, trouble.Message)
	}
	if got := browsertest.Eval[[]string](page, "[...document.querySelectorAll('.troubles .clamp')].map((e) => e.textContent)"); !slices.Equal(got, want) {
		t.Errorf("the page has the troubles %q, and skein status %q", got, want)
	}

	page.Click("nav a[href='#/rollouts']")
	page.Shows(".rollout", "shop/storefront RolloutPolicy revision 7 Halted", "canary 0 of 1 cluster Halted paris Failed", "production 1 of 3 clusters Progressing", "No cluster is in stage lab")
	page.Click("nav a[href='#/drift']")
	page.Shows(".drift", "Drifted billing/keys Secret oregon .data.password by kubectl-edit", "Repaired shop/cart")

	page.Click("nav a[href='#/workloads']")
	page.Shows("[role=row]", "shop/web Deployment Unhealthy 4 6 2 Unhealthy")
	// Health is a shape too.
	page.Until("new Set([...document.querySelectorAll('.copy')].map((e) => getComputedStyle(e, '::before').content)).size === 3")
	page.Click("[aria-label='paris: Unhealthy, 2 replicas, 0 of 2 replicas are ready']")
	page.Shows(".path", "Binding web-deployment", "storefront PropagationPolicy It selects the template by name", "everything ClusterPropagationPolicy, also matches",
		"oregon 4 replicas revision 6 override mirror Healthy Its weight is 2", "Not chosen tokyo It is not in staticWeightList")

	// What the overview knows is shown even to one who may not have it explained.
	page.Go(s.URL + "/#/workload?id=Secret/billing/keys")
	page.Shows("main", "you may not get Secret billing/keys", "oregon Drifted", ".data.password")
}

func TestTheKeyboardReachesEverything(t *testing.T) {
	page := browsertest.Open(t, newStage(t, overviewtest.Sample(t)...).address())
	page.Shows("#connection", "Live")
	page.Press("2")
	page.Until("document.activeElement.role === 'grid'")
	page.Press("/SHOP deploy")
	page.Shows("main", "2 of 6 on 3 clusters")
	page.Press(kb.Enter + kb.ArrowDown + kb.ArrowRight + kb.ArrowRight)
	page.Until("document.getElementById(document.activeElement.getAttribute('aria-activedescendant')).ariaLabel === 'frankfurt: Healthy, 3 replicas'")
	page.Press(kb.Enter)
	page.Shows("h1", "shop/cart")
	page.Press(kb.Escape)
	page.Shows("main", "2 of 6")
	page.Press(kb.Escape)
	page.Shows("main", "6 on 4 clusters")
	page.Press("/cluster:tokyo")
	page.Shows("main", "1 of 6 on 2 clusters")
	page.Press(" nonsense")
	page.Shows("main", "No workloads match")

	const background = "getComputedStyle(document.body).backgroundColor"
	before := browsertest.Eval[string](page, background)
	page.Press(kb.Escape + "t")
	page.Do(chromedp.Reload())
	page.Until(fmt.Sprintf("%s !== %q", background, before))
}

func TestALinkHasTheViewAndNotTheToken(t *testing.T) {
	s := newStage(t, overviewtest.Sample(t)...)
	link := s.URL + "/#/workloads?q=billing&only=troubles"
	page := browsertest.Open(t, link)
	page.Shows("main", "This page needs its token")

	page.Go(s.address() + "#/workloads")
	page.Shows("main", "6 on 4 clusters")
	page.Press("/billing")
	page.Click(".choices a:last-child")
	page.Until(fmt.Sprintf("location.href === %q && document.cookie === ''", link))

	page.Go(link)
	page.Shows("main", "2 of 6", "billing/ledger")
	page.Go(s.URL + "/#/constructor")
	page.Shows("main", "There is no such page")
}

func TestThePageFollowsTheFleetAndSaysWhenItCannot(t *testing.T) {
	s := newStage(t)
	page := browsertest.Open(t, s.address())
	page.Shows("main", "No clusters yet", "skein join")
	page.Press("2")
	page.Shows("main", "No workloads yet", "PropagationPolicy")

	const hostile = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>&amp;#?"'`
	b := overviewtest.Deployment("shop", strings.ReplaceAll(hostile, "/", ""))
	report := overviewtest.Place(b, "paris", 3)
	report.Applied, report.AppliedMessage = false, hostile+"\n\ndata: {}"
	s.Put(b)
	page.Shows("[role=grid]", "<img src=x onerror=", "Failed")
	page.Click("[role=rowheader] a")
	page.Shows("h1", b.Spec.Resource.Name)
	page.Shows(".members", hostile+" data: {}")
	page.Press("1")
	page.Shows(".troubles", hostile)
	page.Until("!window.ran && !document.querySelector('main img, main script')")

	s.SetOutage("the host is away")
	page.Shows("#alert", "out of date: the host is away")
	page.Shows(".headline", "not up to date")
	s.SetOutage("")
	page.Shows("#connection", "Live")

	// What is deleted while the server is away is gone when it is back.
	if err := s.Config.Close(); err != nil {
		t.Fatal(err)
	}
	page.Shows("#alert", "is lost")
	s.Delete(b)
	listener, err := net.Listen("tcp", s.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = Serve(t.Context(), listener, s.Config.Handler) }() // the page shows whether it serves
	page.Shows("main", "No clusters yet")
	page.Until("document.querySelector('#alert').textContent === ''")
}

func TestOnlyTheVisiblePartOfALargeFleetIsDrawn(t *testing.T) {
	page := browsertest.Open(t, newStage(t, overviewtest.Large(100)...).address()+"#/workloads")
	bounded := func() {
		t.Helper()
		if n := browsertest.Eval[int](page, "document.querySelectorAll('*').length"); n > 2000 {
			t.Errorf("the page has %d elements", n)
		}
	}
	page.Shows("main", "5,000 on 100 clusters", "team-00/app-0000", "cluster-00")
	bounded()
	for _, top := range []int{320, 160} { // down and up again, among the rows that stay
		browsertest.Eval[bool](page, fmt.Sprintf("document.querySelector('[role=grid]').scrollTo(0, %d), true", top))
		page.Until(fmt.Sprintf("[...document.querySelectorAll('[role=row]:not(.head)')].every((row, i) => row.ariaRowIndex == %d + i)", top/32+1))
	}
	browsertest.Eval[bool](page, "document.querySelector('[role=grid]').scrollTo(1e6, 1e6), true")
	page.Shows("[role=grid]", "team-49/app-4999", "cluster-99")
	bounded()
	page.Press("/app-2500")
	page.Shows("main", "1 of 5,000", "team-25/app-2500")
	page.Press(kb.Enter + kb.End)
	page.Until("document.querySelector('#cursor')?.ariaLabel.startsWith('cluster-99: Healthy')")
	page.Press("1")
	page.Shows("main", "Nothing needs attention")
	bounded()
}

// BenchmarkPage has 5,000 workloads, each on all of 100 clusters. It reports the CPU time of Chromium's main thread,
// with script, layout and paint: to load the grid, scroll it a little, jump to another screenful, and change the search.
func BenchmarkPage(b *testing.B) {
	s := newStage(b, overviewtest.Large(100)...)
	const steps = 20
	totals := map[string]float64{}
	for b.Loop() {
		page := browsertest.Open(b, s.URL) // locked, and in the process that the grid will have
		before := page.ThreadTime()
		page.Do(chromedp.Navigate(s.address() + "#/workloads"))
		page.Until("document.querySelector('.copy')")
		measure := func(unit string, times int, step string) {
			browsertest.Eval[bool](page, fmt.Sprintf(`(async () => {
				const grid = document.querySelector('[role=grid]'), box = document.querySelector('#search');
				for (let i = 1; i <= %d; i++) {
					%s;
					await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
				}
				return true;
			})()`, times, step))
			after := page.ThreadTime()
			totals[unit] += (after - before).Seconds() * 1000 / float64(times)
			before = after
		}
		measure("load-ms", 1, "")
		measure("scroll-ms", steps, "grid.scrollBy(0, 100)")
		measure("jump-ms", steps, "grid.scrollTo(i * 150, i * 7001)")
		measure("search-ms", steps, "box.value = 'app-2500'.slice(0, 1 + (i % 8)); box.dispatchEvent(new Event('input'))")
	}
	for unit, total := range totals {
		b.ReportMetric(total/float64(b.N), unit)
	}
}
