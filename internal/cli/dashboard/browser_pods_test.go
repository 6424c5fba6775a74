//go:build browser

package dashboard

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
)

func TestAWorkloadsPageFollowsItsPodsAndSaysWhatItCannotSee(t *testing.T) {
	s := newStage(t, overviewtest.Sample(t)...)
	page := browsertest.Open(t, s.address()+"#/workloads")
	page.Shows("main", "shop/web")
	if n := s.podRequests.Load(); n > 0 {
		t.Errorf("the grid has asked for pods %d times", n)
	}
	page.Click("[role=rowheader] a[href$='/web']")
	page.Shows(".pods", "web-c.paris paris CrashLoopBackOff 0/1 3 (2m ago) 41m", "web-a.frankfurt frankfurt Running 1/1")

	const hostile = `<img src=x onerror="window.ran=1">`
	s.podAnswer.Store(&podAnswer{rows: []metav1.TableRow{podRow(hostile+".paris", webSet, "0/1", hostile)}, warnings: []string{"tokyo says " + hostile}})
	page.Shows("main", hostile+".paris paris "+hostile, "tokyo says "+hostile)
	page.Until("!window.ran && !document.querySelector('main img')")

	for text, answer := range map[string]*podAnswer{
		"Pods may be missing or out of date paris is silent": {warnings: []string{"paris is silent"}},
		"You may not read the pods pods is forbidden":        podsForbidden,
		"The pods could not be read the hub is away":         {err: errors.New("the hub is away")},
	} {
		s.podAnswer.Store(answer)
		page.Shows("main", text)
		if shown := page.Text("main"); strings.Contains(shown, "No pods") || strings.Contains(shown, "Restarts") {
			t.Errorf("beside %q the page has: %s", text, shown)
		}
	}
	s.podAnswer.Store(manyPods())
	page.Shows("main", "200 of 1,501, troubles first", "web-last.tokyo tokyo OOMKilled")
	s.podAnswer.Store(&podAnswer{})
	page.Shows("main", "No pods")

	// While another workload's page asks three times, this one's would have asked too.
	browsertest.Eval[string](page, "location.hash = '#/workload?id=Deployment.apps/shop/cart'")
	page.Shows("h1", "shop/cart")
	const requests = "performance.getEntriesByType('resource').filter((r) => r.name.includes('api/pods'))"
	page.Until(requests + ".filter((r) => r.name.includes('cart')).length >= 3")
	page.Until(requests + ".slice(-2).every((r) => r.name.includes('cart'))")
}
