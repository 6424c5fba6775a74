//go:build browser

package dashboard

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
)

var widths = []int64{1280, 720, 390}

// offScreen lists what reaches beyond the window, or is cut off by its own box. The grid scrolls, and is left out.
const offScreen = `[...document.querySelectorAll('header *, main *')].filter((e) => {
	if (e.closest('.grid *, .unseen')) return false;
	const { left, right } = e.getBoundingClientRect();
	const cut = e.matches('nav, td, .clamp') && (e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1);
	return left < 0 || right > innerWidth || cut;
}).map((e) => e.localName + ' ' + e.textContent.slice(0, 60))`

func TestReasonsAndFieldsAreOnScreenAtEveryWidth(t *testing.T) {
	s := newStage(t, everything(t)...)
	page := browsertest.Open(t, s.address())
	page.Shows("#connection", "Live")
	for _, width := range widths {
		page.Resize(width, 1000)
		for name, view := range map[string]struct{ address, text string }{
			"overview":  {"overview?troubles=100", "ImagePullBackOff"},
			"waiting":   {"overview?troubles=2", "skein uncordon"},
			"workloads": {"workloads", "shop/web"},
			"workload":  {"workload?id=Deployment.apps/shop/web", "override mirror"},
			"drifted":   {"workload?id=Deployment.apps/media/encoder", "could not be worked out"},
			"rollouts":  {"rollouts", "CrashLoopBackOff"},
			"drift":     {"drift", "by kubectl-set"},
		} {
			page.Go(s.URL + "/#/" + view.address)
			page.Shows("main", view.text)
			page.Screenshot(fmt.Sprint(name, "-", width))
			if lost := browsertest.Eval[[]string](page, offScreen); len(lost) > 0 {
				t.Errorf("at %d pixels %s hides %q", width, name, lost)
			}
		}
	}
}

func TestLongNamesStayApart(t *testing.T) {
	var objects []metav1.Object
	for _, middle := range []string{"blue", "green"} {
		for _, end := range []string{"reader", "writer"} {
			b := overviewtest.Deployment("payments-platform-production", "kube-prometheus-stack-"+middle+"-settlement-reconciliation-"+end+"-service")
			overviewtest.Place(b, "production-europe-west-frankfurt-"+middle+"-general-purpose-"+end+"-pool", 1)
			objects = append(objects, b)
		}
	}
	page := browsertest.Open(t, newStage(t, objects...).address()+"#/workloads")
	page.Shows("main", "4 on 4 clusters")
	for _, width := range widths {
		page.Resize(width, 700)
		page.Screenshot(fmt.Sprint("names-", width))
		for _, role := range []string{"rowheader", "columnheader"} {
			// Only a name that its box does not cut counts.
			shown := browsertest.Eval[[]string](page, fmt.Sprintf(`[...document.querySelectorAll('[role=%s] a')]
				.filter((a) => a.scrollWidth <= a.clientWidth && a.scrollHeight <= a.clientHeight).map((a) => a.textContent)`, role))
			if len(slices.Compact(slices.Sorted(slices.Values(shown)))) != len(objects) {
				t.Errorf("at %d pixels the %ss are %q", width, role, shown)
			}
		}
	}
}
