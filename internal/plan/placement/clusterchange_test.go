package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	gold   = "labelSelector: {matchLabels: {tier: gold}}"
	silver = "labelSelector: {matchLabels: {tier: silver}}"
)

func TestAClusterChangeConcernsOnlyBindingsThatCouldNoticeIt(t *testing.T) {
	const (
		plain    = "{metadata: {name: a, labels: {tier: gold}}}"
		unread   = "{metadata: {name: a, labels: {tier: gold, unread: x}}}"
		demoted  = "{metadata: {name: a, labels: {tier: silver}}}"
		down     = "{metadata: {name: a, labels: {tier: gold}}, status: {conditions: [{type: Ready, status: 'False'}]}}"
		roomier  = "{metadata: {name: a, labels: {tier: gold}}, status: {nodeSummary: {totalNum: 9}}}"
		onGold   = "clusters: [{name: a}], placement: {clusterAffinity: {" + gold + "}}"
		onSilver = "clusters: [{name: b}], placement: {clusterAffinity: {" + silver + "}}"
	)
	for name, tc := range map[string]struct {
		before, after, spec   string
		overridden, concerned bool
	}{
		"a label that nothing reads":              {before: plain, after: unread, spec: onGold},
		"a label that the placement reads":        {before: plain, after: demoted, spec: onSilver, concerned: true},
		"a label that an override reads":          {before: plain, after: unread, spec: onGold, overridden: true},
		"unless dependencies follow the override": {before: plain, after: unread, spec: onGold + ", propagateDeps: true", overridden: true, concerned: true},
		"capacity":                                {before: plain, after: roomier, spec: onGold},
		"its own cluster fails":                   {before: plain, after: down, spec: onGold, concerned: true},
		"another's cluster fails":                 {before: plain, after: down, spec: onSilver},
		"which may pause a failback":              {before: plain, after: down, spec: onSilver + ", failover: {failback: {}}", concerned: true},
		"a cluster joins that it selects":         {after: demoted, spec: onSilver, concerned: true},
		"a cluster joins that it does not":        {after: plain, spec: onSilver},
		"a cluster goes where it is a dependency": {before: plain, spec: "requiredBy: [{name: web, clusters: [{name: a}]}]", concerned: true},
	} {
		var versions [2]*clusterv1alpha1.Cluster
		for i, text := range []string{tc.before, tc.after} {
			if text != "" {
				versions[i] = fixture.Parse[clusterv1alpha1.Cluster](text)
			}
		}
		b := fixture.Parse[workv1alpha2.ResourceBinding]("{spec: {" + tc.spec + "}}")
		if got := NewClusterChange(versions[0], versions[1]).Concerns(b, tc.overridden); got != tc.concerned {
			t.Errorf("%s: concerned is %t", name, got)
		}
	}
}

func TestABindingThatAChangeDoesNotConcernWouldBePlannedAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(what string, among ...string) string { return rapid.SampledFrom(among).Draw(t, what) }
		w := newWorld()
		w.do(settings)
		w.do(deployment("web", 4))
		w.do(policy("p", "web", pick("settings", "", withDeps, "failover: {failback: {healthySeconds: 0}},", "disruptionBudget: {maxUnavailable: 1},")+fmt.Sprintf("placement: {%s %s},",
			pick("affinity", "", "clusterAffinity: {"+gold+"},", "clusterAffinity: {clusterNames: [a, b]},", `clusterAffinity: {expression: 'cluster.version == "1.34.0"'},`,
				"clusterAffinities: [{affinityName: first, "+gold+", overflowAffinities: [{affinityName: more, clusterNames: [c]}]}, {affinityName: second, "+silver+"}],"),
			pick("division", "", "spreadConstraints: [{spreadByLabel: tier, maxGroups: 1}],", "replicaScheduling: {replicaSchedulingType: Divided},",
				"replicaScheduling: {replicaSchedulingType: Divided, replicaLimits: [{targetCluster: {"+silver+"}, maxReplicas: 1}]},",
				"replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {staticWeightList: [{targetCluster: {"+gold+"}, weight: 3}]}},"))))

		for range 30 {
			for range 3 { // A write of one binding queues it again, and its dependencies.
				for _, key := range w.keys() {
					w.store(key, planned(t, w.input(key)))
				}
			}
			change := w.changeCluster(t)
			for key, b := range w.bindings {
				if change.Concerns(b, false) || meta.IsStatusConditionFalse(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled) {
					continue
				}
				if diff := cmp.Diff(b, planned(t, w.input(key))); diff != "" {
					t.Fatalf("%s is not planned again, but would change:\n%s", key, diff)
				}
			}
		}
	})
}

func planned(t *rapid.T, in Input) workv1alpha2.Binding {
	out, err := Plan(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return out.Binding
}

// changeCluster makes one of four clusters join, go, or change in one way.
func (w *world) changeCluster(t *rapid.T) ClusterChange {
	name := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "cluster")
	i, present := slices.BinarySearchFunc(w.clusters, name, func(c *clusterv1alpha1.Cluster, name string) int { return strings.Compare(c.Name, name) })
	if !present {
		w.clusters = slices.Insert(w.clusters, i, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
		return NewClusterChange(nil, w.clusters[i])
	}
	before, after := w.clusters[i], w.clusters[i].DeepCopy()
	switch how := rapid.SampledFrom([]string{"gold", "silver", "unread", "True", "False", "taint", "untaint", "v1.33.0", "v1.34.0", "go"}).Draw(t, "change"); how {
	case "gold", "silver":
		metav1.SetMetaDataLabel(&after.ObjectMeta, "tier", how)
	case "unread":
		metav1.SetMetaDataLabel(&after.ObjectMeta, how, before.Labels[how]+"x")
	case "True", "False":
		after.Status.Conditions = []metav1.Condition{{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionStatus(how)}}
	case "taint":
		after.Spec.Taints = []corev1.Taint{{Key: "broken", Effect: corev1.TaintEffectNoExecute}}
	case "untaint":
		after.Spec.Taints = nil
	case "go":
		w.clusters = slices.Delete(w.clusters, i, i+1)
		return NewClusterChange(before, nil)
	default:
		after.Status.KubernetesVersion = how
	}
	w.clusters[i] = after
	return NewClusterChange(before, after)
}
