package failover

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestMain(m *testing.M) {
	// The properties get the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// These are placements.
const (
	evenly     = "replicaScheduling: {replicaSchedulingType: Divided}"
	byCapacity = "replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {dynamicWeight: AvailableReplicas}}"
	aAndB      = "clusterAffinity: {clusterNames: [a, b]}"
	onlyA      = "clusterAffinity: {clusterNames: [a]}"
	aThenB     = "clusterAffinities: [{affinityName: main, clusterNames: [a]}, {affinityName: spare, clusterNames: [b]}]"
	halved     = aAndB + ", " + evenly
	tolerant   = ", clusterTolerations: [{key: outage, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"
)

// world is a Deployment of four replicas in a fleet of the clusters a, b and c, with controllers that store what they are told.
type world struct {
	in Input
	// broken are the clusters in which a copy is unhealthy.
	broken sets.Set[string]
	// pending counts, by cluster, the replicas that find no node.
	pending map[string]int32
	last    Outcome
}

func newWorld(placement, behavior string) *world {
	w := &world{broken: sets.New[string](), pending: map[string]int32{}}
	w.in = Input{
		Settings: Settings{SettleTime: 20 * time.Second, UnschedulableTime: 5 * time.Minute},
		Status:   &workv1alpha2.ResourceBindingStatus{}, Generation: 1, Schedule: schedule.Schedule,
	}
	w.in.Now, w.in.HasReplicas, w.in.PlacementChanged = time.Unix(1e9, 0), true, true
	w.in.Spec = fixture.Fields[workv1alpha2.ResourceBindingSpec](fmt.Sprintf(
		"resource: {apiVersion: apps/v1, kind: Deployment, name: web}, replicas: 4, placement: {%s}, failover: {%s}", placement, behavior))
	w.in.Spec.Failover.SetDefaults()
	for _, name := range []string{"a", "b", "c"} {
		w.in.Clusters = append(w.in.Clusters, fixture.Fields[clusterv1alpha1.Cluster]("metadata: {name: "+name+`}, status: {
			conditions: [{type: Ready, status: "True"}], resourceSummary: {allocatable: {pods: 100}}}`))
	}
	return w
}

// do takes steps such as "taint a, wait 60s".
func (w *world) do(steps string) {
	for step := range strings.SplitSeq(steps, ", ") {
		verb, object, _ := strings.Cut(step, " ")
		w.act(verb, object)
	}
}

func (w *world) act(verb, object string) {
	var cluster *clusterv1alpha1.Cluster
	if i := slices.IndexFunc(w.in.Clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == object }); i >= 0 {
		cluster = w.in.Clusters[i]
	}
	now, spec := metav1.NewTime(w.in.Now), w.in.Spec
	switch verb {
	case "taint":
		cluster.Spec.Taints = []corev1.Taint{{Key: "outage", Effect: corev1.TaintEffectNoExecute, TimeAdded: &now}}
	case "untaint":
		cluster.Spec.Taints = nil
	case "kill":
		cluster.Status.Conditions[0].Status, cluster.Status.Conditions[0].LastTransitionTime = metav1.ConditionFalse, now
		w.act("taint", object)
	case "revive":
		cluster.Status.Conditions[0].Status, cluster.Status.Conditions[0].LastTransitionTime = metav1.ConditionTrue, now
	case "neglect":
		cluster.Status.Conditions = append(cluster.Status.Conditions, metav1.Condition{Type: clustermeta.ConditionServed, Status: metav1.ConditionFalse})
	case "serve":
		cluster.Status.Conditions[1].Status, cluster.Status.Conditions[1].LastTransitionTime = metav1.ConditionTrue, now
	case "unjoin":
		cluster.DeletionTimestamp = &now
	case "break":
		w.broken.Insert(object)
	case "mend":
		w.broken.Delete(object)
	case "fill":
		cluster.Status.ResourceSummary = fixture.Fields[clusterv1alpha1.ResourceSummary]("allocating: {pods: 9}")
	case "starve": // two of the replicas there find no node
		w.act("fill", object)
		w.pending[object] = 2
	case "free":
		cluster.Status.ResourceSummary = fixture.Fields[clusterv1alpha1.ResourceSummary]("allocatable: {pods: 1}")
	case "release":
		spec.GracefulEvictionTasks[0].SuppressDeletion = new(false)
	case "suspend":
		spec.Suspension = fixture.Fields[workv1alpha2.Suspension]("dispatching: true")
	case "resume":
		spec.Suspension = nil
	case "budget":
		spec.DisruptionBudget = fixture.Fields[policyv1alpha1.DisruptionBudget]("maxUnavailable: " + object)
	case "drain":
		cluster.Spec.Taints = []corev1.Taint{{Key: clusterv1alpha1.TaintDraining, Effect: corev1.TaintEffectNoExecute, TimeAdded: &now}}
	case "rebalance":
		w.in.Rebalance, w.in.PlacementChanged = true, true
		w.in.Generation++
	case "finish":
		w.in.Finished = true
	case "move":
		spec.Placement.ClusterAffinity, w.in.PlacementChanged = &policyv1alpha1.ClusterAffinity{ClusterNames: strings.Fields(object)}, true
	case "scale":
		n, _ := strconv.ParseInt(object, 10, 32)
		spec.Replicas = int32(n)
	case "wait":
		d, _ := time.ParseDuration(object)
		// Only a time that was asked for brings a step, as in the controller.
		for end := w.in.Now.Add(d); w.in.Now.Before(end); {
			w.in.Now = end
			if !w.last.Next.IsZero() && !w.last.Next.After(end) {
				w.in.Now = w.last.Next
				w.settle(nil)
			}
		}
	default:
		panic("no such step: " + verb)
	}
}

// settle steps and reports until nothing changes, and shows check each spec as it was before a step.
func (w *world) settle(check func(before *workv1alpha2.ResourceBindingSpec)) {
	for range 20 {
		spec, status, before := w.in.Spec, w.in.Status, w.in.Spec.DeepCopy()
		w.last = Step(w.in)
		if !equality.Semantic.DeepEqual(before, spec) {
			panic("Step changed its input")
		}
		spec.Clusters, spec.GracefulEvictionTasks, status.AwaitedClusters = w.last.Shares, w.last.Tasks, w.last.Awaited
		w.in.Group, w.in.PlacementChanged = w.last.Group, w.last.Failure != nil
		w.in.Rebalance = w.in.Rebalance && (w.last.Unfinished || w.last.Failure != nil)
		if check != nil {
			check(before)
		}
		if !equality.Semantic.DeepEqual(before.Clusters, spec.Clusters) {
			status.LastScheduledTime = new(metav1.NewTime(w.in.Now))
		}
		changed := !equality.Semantic.DeepEqual(before, spec)
		if changed {
			w.in.Generation++
		}
		if reported := w.report(); !changed && !reported {
			return
		}
	}
	panic("the binding does not come to rest: " + w.String())
}

// report has the members say how their copies are, and reports whether that is news.
func (w *world) report() bool {
	s := &step{Input: w.in}
	var items []workv1alpha2.AggregatedStatusItem
	for _, current := range bindingmeta.Footprint(w.in.Spec) {
		item := workv1alpha2.AggregatedStatusItem{ClusterName: current.Name, Health: workv1alpha2.ResourceHealthy, ObservedGeneration: w.in.Generation}
		_, placed := shareOf(w.in.Spec.Clusters, current.Name)
		ready := max(0, current.Replicas-w.pending[current.Name])
		item.Status = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"replicas": %d, "readyReplicas": %d, "note": "a b"}`, current.Replicas, ready)}
		switch cluster := s.cluster(current.Name); {
		case cluster == nil || clustermeta.Down(cluster) || placed && bindingmeta.Suspended(w.in.Spec, current.Name):
			item.Health = workv1alpha2.ResourceUnknown
		case w.broken.Has(current.Name) || ready < current.Replicas:
			item.Health, item.UnhealthySince = workv1alpha2.ResourceUnhealthy, cmp.Or(s.report(current.Name).UnhealthySince, s.timestamp())
		}
		items = append(items, item)
	}
	news := !equality.Semantic.DeepEqual(items, w.in.Status.AggregatedStatus)
	w.in.Status.AggregatedStatus = items
	return news
}

// String sums up the copies as "a=2 b=4", with an old or surplus one in brackets.
func (w *world) String() string {
	var words []string
	for _, current := range bindingmeta.Footprint(w.in.Spec) {
		format := "%s=%d"
		if replicas, placed := shareOf(w.in.Spec.Clusters, current.Name); !placed || replicas < current.Replicas {
			format = "(%s=%d)"
		}
		words = append(words, fmt.Sprintf(format, current.Name, current.Replicas))
	}
	if w.last.Paused {
		words = append(words, "paused")
	}
	if w.last.Blocked != "" {
		words = append(words, "delayed")
	}
	return strings.Join(words, " ")
}
