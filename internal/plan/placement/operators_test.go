package placement

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/plan/interpreter/operators"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// planOperated plans the world's only template, with or without the knowledge of its operator, and returns its binding.
func (w *world) planOperated(t *testing.T, known bool) workv1alpha2.Binding {
	t.Helper()
	key := w.keys()[0]
	for _, c := range w.clusters {
		c.Status.APIEnablements = []clusterv1alpha1.APIEnablement{{
			GroupVersion: w.templates[key].GetAPIVersion(), Resources: []clusterv1alpha1.APIResource{{Kind: key.Kind}},
		}}
	}
	in := w.input(key)
	if known {
		in.Kind = operators.Extend(key.GroupKind(), in.Kind)
	}
	out, err := Plan(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	w.store(key, out.Binding)
	return out.Binding
}

func policyFor(kind, spec string) string {
	return strings.Replace(policy("p", "web", spec), "apps/v1, kind: Deployment", kind, 1)
}

func TestWholeCopiesAreDividedOnlyOnceThePlacementIsEdited(t *testing.T) {
	const kind = "apps.kruise.io/v1alpha1, kind: CloneSet"
	const weighted = `placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted,
		weightPreference: {staticWeightList: [{targetCluster: {clusterNames: [a, b]}, weight: 1}]}}},`
	w := newWorld()
	w.do("{apiVersion: " + kind + ", metadata: {namespace: shop, name: web}, spec: {replicas: 4}}")
	w.do(policyFor(kind, evenly))
	w.planOperated(t, false)
	whole := w.describe("web")
	if spec := w.planOperated(t, true).GetSpec(); w.describe("web") != whole || len(spec.Clusters) != 2 || spec.Replicas != 0 {
		t.Errorf("learning of the replicas changed %q to %q", whole, w.describe("web"))
	}
	w.do(policyFor(kind, weighted))
	if spec := w.planOperated(t, true).GetSpec(); len(spec.Clusters) != 2 || spec.Clusters[0].Replicas != 2 {
		t.Errorf("after the edit: %s", w.describe("web"))
	}
}

func TestApplicationFailoverDoesNotRunAFailedJobAgain(t *testing.T) {
	const kind = "argoproj.io/v1alpha1, kind: Workflow"
	for phase, moves := range map[string]bool{"Pending": true, "Failed": false} {
		w := newWorld()
		w.do("{apiVersion: " + kind + ", metadata: {namespace: shop, name: web}}")
		w.do(policyFor(kind, "placement: {spreadConstraints: [{maxGroups: 1}]}, failover: {application: {decisionConditions: {tolerationSeconds: 1}}},"))
		b := w.planOperated(t, true)
		first := b.GetSpec().Clusters[0].Name
		b.GetStatus().AggregatedStatus = []workv1alpha2.AggregatedStatusItem{{
			ClusterName: first, Applied: true, Health: workv1alpha2.ResourceUnhealthy, UnhealthySince: new(metav1.NewTime(time.Unix(0, 0))),
			Status: &runtime.RawExtension{Raw: []byte(`{"phase":"` + phase + `"}`)},
		}}
		if now := w.planOperated(t, true).GetSpec().Clusters[0].Name; (now != first) != moves {
			t.Errorf("%s: it was in %s, and is in %s", phase, first, now)
		}
	}
}

func TestLearningOfComponentsMovesNoCopy(t *testing.T) {
	const kind = "batch.volcano.sh/v1alpha1, kind: Job"
	w := newWorld()
	w.do("{apiVersion: " + kind + `, metadata: {namespace: shop, name: web},
		spec: {tasks: [{name: worker, replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]}}`)
	w.do(policyFor(kind, "placement: {spreadConstraints: [{maxGroups: 1}]},"))
	first := w.planOperated(t, false).GetSpec().Clusters[0].Name
	for _, c := range w.clusters { // The job has filled its cluster, and the other has room.
		cpus := map[bool]string{true: "0", false: "64"}[c.Name == first]
		c.Status.ResourceSummary = fixture.Parse[clusterv1alpha1.ResourceSummary]("{allocatable: {pods: 100, cpu: " + cpus + "}}")
	}
	if spec := w.planOperated(t, true).GetSpec(); len(spec.Components) != 1 || len(spec.Clusters) != 1 || spec.Clusters[0].Name != first {
		t.Errorf("it was in %s, and now has %v in %v", first, spec.Components, spec.Clusters)
	}
}
