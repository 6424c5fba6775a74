//go:build browser

package dashboard

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// ailing returns unhealthy workloads, named app-00 and up.
func ailing(n int) (objects []metav1.Object) {
	for i := range n {
		b := overviewtest.Deployment("shop", fmt.Sprintf("app-%02d", i))
		overviewtest.Place(b, "paris", 1).Health = workv1alpha2.ResourceUnhealthy
		objects = append(objects, b)
	}
	return objects
}

func cursorOn(name string) string {
	return fmt.Sprintf("document.activeElement.role === 'grid' && document.querySelector('#cursor')?.parentNode.textContent.includes(%q)", name)
}

func TestTheFocusStaysWithItsRow(t *testing.T) {
	objects := ailing(6)
	s := newStage(t, objects...)
	page := browsertest.Open(t, s.address())
	page.Shows(".troubles", "app-05")
	browsertest.Eval[bool](page, "document.querySelector('.troubles a[href$=app-02]').focus(), true")
	const focused = "document.activeElement.textContent === 'shop/app-02'"
	s.Delete(objects[0])
	page.Until("document.querySelectorAll('.troubles tbody tr').length === 5")
	page.Until(focused)

	worse := overviewtest.Deployment("shop", "app-02")
	report := overviewtest.Place(worse, "paris", 1)
	report.Applied, report.AppliedReason = false, workv1alpha2.AppliedReasonFailed
	s.Put(worse)
	page.Shows(".troubles tbody tr:first-child", "Failed shop/app-02")
	page.Until(focused)
	s.Delete(worse)
	page.Until("document.activeElement.localName === 'main'")

	page.Press("2")
	page.Until(cursorOn("app-01"))
	page.Press(kb.ArrowDown + kb.ArrowDown)
	s.Delete(objects[1])
	page.Shows("main", "3 on 1 cluster")
	page.Until(cursorOn("app-04"))
	s.Delete(objects[4])
	page.Until(cursorOn("app-05"))
}

func TestKeysWorkAsSoonAsThePageHasLoaded(t *testing.T) {
	s := newStage(t, ailing(60)...)
	page := browsertest.Open(t, s.address()+"#/workloads")
	page.Shows("[role=grid]", "app-01")
	page.Press(kb.ArrowDown + kb.Enter)
	page.Shows("h1", "shop/app-01")
	page.Go(s.URL + "/#/overview?troubles=60")
	page.Shows(".troubles", "app-59")
	page.Press(kb.PageDown)
	page.Until("document.querySelector('main').scrollTop > 0")
}

func TestEscAndBackReturnToTheViewTheSearchAndThePlace(t *testing.T) {
	s := newStage(t, ailing(80)...)
	page := browsertest.Open(t, s.address())
	page.Shows("#connection", "Live")
	for _, goBack := range []func(){
		func() { page.Press(kb.Escape) },
		func() { browsertest.Eval[bool](page, "history.back(), true") },
		func() { page.Follow(".back") },
	} {
		page.Go(s.URL + "/#/overview?q=app&troubles=80")
		page.Shows(".troubles", "app-79")
		browsertest.Eval[bool](page, "document.querySelector('.troubles a[href$=app-30]').focus(), document.querySelector('main').scrollTop = 900, true")
		page.Press(kb.Enter)
		page.Shows("h1", "shop/app-30")
		page.Until("document.querySelector('#search').value === 'app'")
		goBack()
		page.Until("location.hash === '#/overview?q=app&troubles=80' && document.querySelector('main').scrollTop === 900")
		page.Until("document.activeElement.textContent === 'shop/app-30' && document.querySelector('#search').value === 'app'")

		page.Press("2")
		page.Until(cursorOn("app-00"))
		browsertest.Eval[bool](page, "document.querySelector('[role=grid]').scrollTop = 1000, true")
		page.Follow("[role=rowheader] a[href$=app-40]")
		page.Shows("h1", "shop/app-40")
		goBack()
		page.Until("location.hash === '#/workloads?q=app' && document.querySelector('[role=grid]')?.scrollTop === 1000")
		page.Until(cursorOn("app-40"))
	}

	// A workload that was opened by its address has no view behind it.
	page.Go(s.URL + "/#/workload?id=Deployment.apps/shop/app-01")
	page.Shows("h1", "shop/app-01")
	page.Press(kb.Escape)
	page.Shows("main", "80 on 1 cluster")
}

func TestASearchFindsClustersAndStages(t *testing.T) {
	s := newStage(t, everything(t)...)
	page := browsertest.Open(t, s.address())
	page.Shows("#connection", "Live")
	for _, tc := range []struct {
		address, subjects string
		want              []string
	}{
		{"workloads?q=toky", "[role=rowheader] a", []string{"shop/search"}},
		{"rollouts?q=broad", ".rollout h3", []string{"media/player"}},
		{"rollouts?q=cluster:tokyo", ".rollout h3", []string{"platform"}},
		{"overview?q=europe", ".troubles tbody a", []string{"shop/storefront"}},
		{"overview?q=dublin", ".troubles tbody a", []string{"media/player"}},
		{"overview?q=cluster:paris", ".troubles tbody a", []string{"media/player", "shop/storefront", "billing/keys", "shop/web"}},
	} {
		page.Go(s.URL + "/#/" + tc.address)
		page.Shows(tc.subjects, tc.want[0])
		if got := browsertest.Eval[[]string](page, fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent)", tc.subjects)); !slices.Equal(got, tc.want) {
			t.Errorf("%s finds %q, want %q", tc.address, got, tc.want)
		}
	}
}

func TestALinkWithAnOldTokenOpensWithoutAReload(t *testing.T) {
	s := newStage(t, overviewtest.Sample(t)...)
	stale := s.URL + "/?token=STALE#/drift"
	page := browsertest.Open(t, stale)
	page.Shows("main", "This page needs its token")
	// Another window of the origin stores the token, as a tab that opens the new address does.
	browsertest.Eval[bool](page, fmt.Sprintf("document.body.appendChild(document.createElement('iframe')).contentWindow.localStorage.setItem('token', %q), true", token))
	page.Shows(".drift", "billing/keys")

	page.Go(stale)
	page.Shows(".drift", "billing/keys")
}
