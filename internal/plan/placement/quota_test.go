package placement

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/model/template"
)

func cpus(limit int) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: FederatedResourceQuota, metadata: {namespace: shop, name: team},
		spec: {overall: {cpu: %d}}}`, limit)
}

func hungry(name string, replicas, cpu int) string {
	return strings.Replace(deployment(name, replicas), "name: app,", fmt.Sprintf("name: app, resources: {requests: {cpu: %d}},", cpu), 1)
}

// play takes a step, and plans every template. Planning again later must change nothing.
func (w *world) play(t rapid.TB, step string) {
	w.do(step)
	for _, key := range w.keys() {
		first, err := Plan(context.Background(), w.input(key))
		if err != nil {
			t.Fatal(err)
		}
		w.store(key, first.Binding)
		later := w.input(key)
		later.Now = later.Now.Add(time.Hour)
		if second, err := Plan(context.Background(), later); err != nil || !equality.Semantic.DeepEqual(first.Binding, second.Binding) {
			t.Fatalf("%v, or a second plan changed\n%+v\nto\n%+v", err, first.Binding, second.Binding)
		}
	}
}

func TestAQuotaDelaysWhatWouldExceedIt(t *testing.T) {
	p := func(spec string) string { return policy("p", "web", spec) }
	one, api := hungry("web", 1, 1), []string{cpus(4), hungry("api", 2, 1), policy("q", "api", toB)}
	for name, tc := range map[string]struct {
		steps []string
		want  string
	}{
		"every cluster's copy counts":      {[]string{hungry("web", 2, 1), p("")}, "p none QuotaExceeded"},
		"until the quota is raised":        {[]string{hungry("web", 2, 1), p(""), cpus(6)}, "p a=2,b=2"},
		"or another shrinks":               {[]string{hungry("web", 2, 1), p(""), hungry("api", 0, 1)}, "p a=2,b=2"},
		"a duplicated scale-up is unsent":  {[]string{one, p(toA), hungry("web", 3, 1)}, "p a=1 QuotaExceeded, unsent"},
		"and so are larger requests":       {[]string{one, p(evenly), hungry("web", 1, 3)}, "p a=1 QuotaExceeded, unsent"},
		"a divided one keeps its number":   {[]string{hungry("web", 2, 1), p(evenly), hungry("web", 4, 1)}, "p a=1,b=1 QuotaExceeded"},
		"and still leaves a cluster":       {[]string{hungry("web", 2, 1), p(evenly), hungry("web", 6, 1), "unjoin b"}, "p a=2 QuotaExceeded"},
		"duplicating a divided one counts": {[]string{hungry("web", 2, 1), p(evenly), p("")}, "p a=1,b=1 QuotaExceeded"},
		"a scale-down passes over quota":   {[]string{hungry("web", 2, 1), p(toA), cpus(0), one}, "p a=1"},
		"and so does a move":               {[]string{one, p(toA), cpus(0), p(toB)}, "p b=1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			for _, step := range append(api, tc.steps...) {
				w.play(t, step)
			}
			w.play(t, settings) // what the last step freed is offered once more
			got, key := w.describe("web"), template.NewKey("apps/v1", "Deployment", "shop", "web")
			if in := w.input(key); !IsCurrent(t.Context(), in.Current, in.Template, in.Kind) {
				got += ", unsent"
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestNoHistoryOverspendsAQuota(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		w.play(t, cpus(6))
		for range 15 {
			name := rapid.SampledFrom([]string{"web", "api"}).Draw(t, "name")
			if rapid.Bool().Draw(t, "edit") {
				w.play(t, hungry(name, rapid.IntRange(0, 5).Draw(t, "replicas"), rapid.IntRange(1, 3).Draw(t, "cpu")))
			} else {
				w.play(t, policy(name, name, rapid.SampledFrom([]string{"", toA, toB, evenly, toA + urgently}).Draw(t, "settings")))
			}
			if used := Requests(w.BindingsIn("shop")...); used.Cpu().Value() > 6 {
				t.Fatalf("%s CPUs are used", used.Cpu())
			}
		}
	})
}
