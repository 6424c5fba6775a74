package schedule

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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

// These are parts of a placement.
const (
	evenly  = "replicaScheduling: {replicaSchedulingType: Divided}"
	packed  = "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}"
	dynamic = "replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {dynamicWeight: AvailableReplicas}}"
)

// weights divides by static weight among the clusters a, b, c... Zero leaves one off the list.
func weights(of ...int64) string {
	var list []string
	for i, w := range of {
		if w > 0 {
			list = append(list, fmt.Sprintf("{targetCluster: {clusterNames: [%c]}, weight: %d}", 'a'+i, w))
		}
	}
	return "replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {staticWeightList: [" + strings.Join(list, ", ") + "]}}"
}

// limited adds replicaLimits to a replicaScheduling.
func limited(scheduling, limits string) string {
	return strings.TrimSuffix(scheduling, "}") + ", replicaLimits: [" + limits + "]}"
}

// fleet makes clusters a, b, c... from their fields. Each has one node, of 32 CPUs, unless it has a status.
func fleet(clusters ...string) []*clusterv1alpha1.Cluster {
	var all []*clusterv1alpha1.Cluster
	for i, fields := range clusters {
		c := fixture.Fields[clusterv1alpha1.Cluster](fields)
		c.Name = string(rune('a' + i))
		if !strings.Contains(fields, "status:") {
			c.Status = fixture.Fields[clusterv1alpha1.Cluster](cpus(32)).Status
		}
		all = append(all, c)
	}
	return all
}

// cpus is the status of a cluster whose nodes have so many CPUs free.
func cpus(free ...int) string {
	nodes := make([]string, len(free))
	for i, n := range free {
		nodes[i] = fmt.Sprintf("{hostname: node-%d, free: {cpu: %d, pods: 110}}", i, n)
	}
	return "status: {nodePools: [{nodes: [" + strings.Join(nodes, ", ") + "]}]}"
}

// deployment is the input for a new Deployment whose replicas ask for one CPU each.
func deployment(replicas int32, placement string, clusters []*clusterv1alpha1.Cluster) Input {
	return Input{
		Spec: &workv1alpha2.ResourceBindingSpec{
			Resource:  workv1alpha2.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
			Replicas:  replicas,
			Placement: fixture.Fields[policyv1alpha1.Placement](placement),
			ReplicaRequirements: &workv1alpha2.ReplicaRequirements{
				ResourceRequest: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
			},
		},
		HasReplicas: true,
		Clusters:    clusters,
	}
}

// after is the next input, once a controller has stored the result.
func after(in Input, r Result) Input {
	in.Spec = in.Spec.DeepCopy()
	in.Spec.Clusters, in.Group = r.Shares, r.Group
	in.PlacementChanged, in.Rebalance = r.Failure != nil, false
	in.PlacementEdited = in.PlacementEdited && r.Failure != nil
	return in
}

// shares reads "a=1 b=2".
func shares(text string) []workv1alpha2.TargetCluster {
	var all []workv1alpha2.TargetCluster
	for field := range strings.FieldsSeq(text) {
		name, count, _ := strings.Cut(field, "=")
		n, err := strconv.Atoi(count)
		if err != nil {
			panic(err)
		}
		all = append(all, workv1alpha2.TargetCluster{Name: name, Replicas: int32(n)})
	}
	return all
}

// outcome writes a result as "Unschedulable a=1 b=2 @group", leaving out what it lacks.
func outcome(r Result) string {
	var fields []string
	if r.Failure != nil {
		fields = append(fields, string(r.Failure.Reason))
	}
	for _, s := range r.Shares {
		fields = append(fields, fmt.Sprintf("%s=%d", s.Name, s.Replicas))
	}
	if r.Group != "" {
		fields = append(fields, "@"+r.Group)
	}
	return strings.Join(fields, " ")
}

// scenario is one call of Schedule.
type scenario struct {
	name      string
	fleet     []string
	placement string
	replicas  int32
	previous  string
	edit      func(*Input)
	want      string
	says      string // part of the failure's message, or of some "cluster: reason"
}

func play(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			in := deployment(s.replicas, s.placement, fleet(s.fleet...))
			in.Spec.Clusters = shares(s.previous)
			if s.edit != nil {
				s.edit(&in)
			}
			r := Schedule(in)
			var said []string
			if r.Failure != nil {
				said = append(said, r.Failure.Message)
			}
			for _, v := range r.Verdicts() {
				said = append(said, v.Cluster+": "+v.Reason)
			}
			text := strings.Join(said, "\n")
			if got := outcome(r); got != s.want || !strings.Contains(text, s.says) {
				t.Errorf("got %q, want %q and the words %q in:\n%s", got, s.want, s.says, text)
			}
			if again := outcome(Schedule(after(in, r))); again != outcome(r) {
				t.Errorf("scheduling again turned %q into %q", outcome(r), again)
			}
		})
	}
}

func changed(in *Input)    { in.PlacementChanged = true }
func edited(in *Input)     { in.PlacementChanged, in.PlacementEdited = true, true }
func rebalanced(in *Input) { in.Rebalance = true }
