package placement

import (
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/render"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

var webKey = template.NewKey("apps/v1", "Deployment", "shop", "web")

func withImage(manifest string) string {
	return strings.Replace(manifest, "name: app,", "name: app, image: v2,", 1)
}

// planWeb stores web's binding, and reports whether that changed it.
func (w *world) planWeb(t *testing.T) bool {
	t.Helper()
	before := w.bindings[webKey]
	out, err := Plan(t.Context(), w.input(webKey))
	if err != nil {
		t.Fatal(err)
	}
	w.store(webKey, out.Binding)
	return before == nil || !maps.Equal(before.GetAnnotations(), out.Binding.GetAnnotations()) || !equality.Semantic.DeepEqual(before.GetSpec(), out.Binding.GetSpec())
}

// renderWeb gives web a Work of its present revision.
func (w *world) renderWeb() {
	w.works = []*workv1alpha1.Work{{ObjectMeta: metav1.ObjectMeta{
		Namespace:   clusterv1alpha1.ExecutionNamespace("a"),
		Annotations: map[string]string{bindingmeta.RevisionAnnotation: render.Revision(w.templates[webKey].Unstructured)},
	}}}
}

func TestAnEditWaitsForTheSchedulerOnlyIfTheBindingWillChange(t *testing.T) {
	web := deployment("web", 2)
	suspended := policy("p", "web", toA+"suspension: {dispatching: true},")
	for name, tc := range map[string]struct {
		spec  string
		steps []string
		waits bool
	}{
		"an image":                       {toA, []string{withImage(web)}, false},
		"an image, and a new selector":   {toA, []string{strings.Replace(policy("p", "web", toA), "resourceSelectors: [", "resourceSelectors: [{apiVersion: v1, kind: Secret}, ", 1), withImage(web)}, false},
		"replicas":                       {toA, []string{deployment("web", 3)}, true},
		"requests":                       {toA, []string{strings.Replace(web, "name: app,", "name: app, resources: {requests: {cpu: 1}},", 1)}, true},
		"a label":                        {toA, []string{strings.Replace(web, "app: shop", "app: store", 1)}, true},
		"a dependency":                   {withDeps, []string{strings.Replace(web, "settings", "other", 1)}, true},
		"an image under a Lazy policy":   {lazily, []string{withImage(web)}, true},
		"an image after a suspension":    {toA, []string{suspended, withImage(web)}, true},
		"an image after the policy went": {toA, []string{"delete p", withImage(web)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.do(policy("p", "web", tc.spec))
			w.do(web)
			w.planWeb(t)
			w.renderWeb()
			for _, step := range tc.steps {
				w.do(step)
			}
			mayRender := func() bool {
				in := w.input(webKey)
				return MayRender(t.Context(), in.Current, in.Template, in.Kind, in.Policies, w.works)
			}
			if waits := !mayRender(); waits != tc.waits {
				t.Errorf("it waits: %t", waits)
			}
			if written := w.planWeb(t); written != tc.waits {
				t.Errorf("the binding is written: %t", written)
			}
			if !mayRender() {
				t.Error("it still waits after the plan")
			}
		})
	}
}

func TestAPolicyThatBecomesLazyIsActivatedOnlyByALaterEdit(t *testing.T) {
	web, lazy := deployment("web", 2), policy("p", "web", toB+lazily)
	for name, tc := range map[string]struct {
		unseen []string
		want   string
	}{
		"no edit":                      {[]string{lazy}, "p a=2"},
		"a write that changes nothing": {[]string{lazy, web}, "p a=2"},
		"an earlier edit":              {[]string{withImage(web), lazy}, "p a=2"},
		"a later edit":                 {[]string{lazy, withImage(web)}, "p b=2"},
	} {
		w := newWorld()
		w.do(policy("p", "web", toA))
		w.do(web)
		w.planWeb(t)
		w.renderWeb()
		for _, step := range tc.unseen {
			w.do(step)
		}
		w.planWeb(t)
		if got := w.describe("web"); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnOldEditThatWasNeverSentDoesNotActivateALazyPolicy(t *testing.T) {
	web := deployment("web", 2)
	for name, block := range map[string]func(*world){
		"its copies were frozen": func(w *world) { w.do("delete p") },
		"an override failed": func(w *world) {
			meta.SetStatusCondition(&w.bindings[webKey].GetStatus().Conditions, metav1.Condition{Type: bindingmeta.ConditionRendered, Status: metav1.ConditionFalse})
		},
	} {
		w := newWorld()
		w.do(policy("p", "web", toA))
		w.do(web)
		w.planWeb(t)
		w.renderWeb()
		block(w)
		w.do(withImage(web))
		w.planWeb(t)

		w.do(policy("p", "web", toB+lazily))
		w.do(withImage(web)) // A write of the status raises the resourceVersion like this.
		w.planWeb(t)
		if got := w.describe("web"); got != "p a=2" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestNoEditIsSentWhileANewClusterPutsATemplateOverQuota(t *testing.T) {
	w := newWorld()
	w.do("{apiVersion: policy.karmada.io/v1alpha1, kind: FederatedResourceQuota, metadata: {namespace: shop, name: q}, spec: {overall: {pods: 4}}}")
	w.do(policy("p", "web", ""))
	w.do(deployment("web", 2))
	w.planWeb(t)
	w.renderWeb()
	w.clusters = append(w.clusters, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}})
	w.planWeb(t)
	if got := w.describe("web"); got != "p a=2,b=2 QuotaExceeded" {
		t.Fatalf("got %q", got)
	}

	for _, tc := range []struct {
		manifest string
		want     bool
	}{{deployment("web", 2), true}, {withImage(deployment("web", 2)), false}} {
		w.do(tc.manifest)
		in := w.input(webKey)
		if got := MayRender(t.Context(), in.Current, in.Template, in.Kind, in.Policies, w.works); got != tc.want {
			t.Errorf("it may be rendered: %t, for %s", got, tc.manifest)
		}
	}
}

func TestABindingThatRecordsOnlyARevisionStillRenders(t *testing.T) {
	w := newWorld()
	w.do(policy("p", "web", toA))
	w.do(deployment("web", 2))
	w.planWeb(t)
	in := w.input(webKey)
	record := bindingmeta.RecordOf(in.Current)
	record.Basis, record.Revision = bindingmeta.Basis{}, render.Revision(in.Template.Unstructured)
	record.WriteTo(in.Current)

	if !MayRender(t.Context(), in.Current, in.Template, in.Kind, in.Policies, nil) {
		t.Error("it waits for the scheduler")
	}
	w.planWeb(t)
	if got := w.describe("web"); got != "p a=2" {
		t.Errorf("got %q", got)
	}
}

func TestTheCLIReadsTheSettingsThatTheControllerPublished(t *testing.T) {
	for seed := range int64(20) {
		var settings Settings
		randfill.NewWithSeed(seed).Fill(&settings)
		if read := SettingsOf(&fleetv1alpha1.Fleet{Status: fleetv1alpha1.FleetStatus{Scheduler: settings.Published()}}); read != settings {
			t.Fatalf("published %+v, and read %+v", settings, read)
		}
	}
}
