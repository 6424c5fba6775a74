package failover

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/plan/tenancy"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const aThenTheRest = "clusterAffinities: [{affinityName: main, clusterNames: [a]}, {affinityName: spare, clusterNames: [b, c]}]"

func TestABudgetDelaysADrain(t *testing.T) {
	runStories(t, map[string]story{
		"until the one before it is made": {evenly, "", []string{
			"scale 6, budget 1: a=2 b=2 c=2", "drain a, drain b, break c: b=2 c=4 (a=2) delayed", "mend c: c=6"}},
		"unless it has capacity for both": {evenly, "", []string{
			"scale 6, budget 2: a=2 b=2 c=2", "drain a, drain b, break c: c=6 (a=2) (b=2)"}},
		"while another cluster is unhealthy": {"", "", []string{"budget 1, break b: a=4 b=4 c=4", "drain a: a=4 b=4 c=4 delayed", "mend b: b=4 c=4"}},
		"or until it is raised":              {"", "", []string{"budget 1, break b: a=4 b=4 c=4", "drain a: a=4 b=4 c=4 delayed", "budget 34%: b=4 c=4 (a=4)"}},
		"while a drained duplicate has no replacement": {"", "", []string{
			"budget 33%, drain a: b=4 c=4", "drain b: b=4 c=4 delayed", "wait 24h: b=4 c=4 delayed", "untaint a: a=4 c=4"}},
		"but not that of the unhealthy cluster": {"", "", []string{"budget 1, break a, break b: a=4 b=4 c=4", "drain a: b=4 c=4 (a=4)"}},
		"nor a failover from a dead one":        {"", "", []string{"budget 1, break b: a=4 b=4 c=4", "kill a, wait 20s: b=4 c=4 (a=4)"}},
		"nor one from a failing copy": {evenly, "application: {decisionConditions: {tolerationSeconds: 60}}", []string{
			"scale 6, budget 1, break a, break b: a=2 b=2 c=2", "wait 60s: c=6"}},
		"nor an edit": {halved, "", []string{"budget 1, break b: a=2 b=2", "scale 2: a=1 b=1", "move c: c=2"}},
	})
}

func TestABudgetPacesAMove(t *testing.T) {
	runStories(t, map[string]story{
		"of a rebalance, one cluster at a time": {evenly, "", []string{
			"scale 6, taint c: a=3 b=3", "budget 1, untaint c, break c, rebalance: (a=3) b=3 c=1 delayed", "mend c: a=2 b=2 c=2"}},
		"or two": {evenly, "", []string{"scale 6, taint c: a=3 b=3", "budget 2, untaint c, break c, rebalance: (a=3) (b=3) c=2"}},
		"which takes only from a dead cluster past the budget": {evenly, "", []string{
			"scale 6, taint c: a=3 b=3", "budget 1, kill b, untaint b, untaint c, rebalance: a=3 (b=3) c=1 delayed", "revive b: a=2 b=2 c=2"}},
		"of a failback": {aThenTheRest, "failback: {healthySeconds: 60}", []string{
			"taint a: b=4 c=4", "budget 1, untaint a, break a: b=4 c=4", "wait 60s: a=4 c=4 (b=4) delayed", "mend a: a=4"}},
		"of a divided failback": {aThenTheRest + ", " + evenly, "failback: {healthySeconds: 60}", []string{
			"taint a: b=2 c=2", "budget 1, untaint a, break a: b=2 c=2", "wait 60s: a=2 c=2 (b=2) delayed", "mend a: a=4"}},
	})
}

func TestABudgetCountsWhatIsUnavailable(t *testing.T) {
	for steps, want := range map[string]int{
		"budget 2":                   2,
		"budget 50%":                 2,
		"budget 100%, break a":       2,
		"budget 1, break a, break b": 0,
		"budget 2, kill a":           1,
		"budget 2, drain a":          1,
		"budget 2, unjoin a":         2,
	} {
		w := newWorld("", "")
		w.settle(nil)
		w.do(steps)
		w.settle(nil)
		b := &workv1alpha2.ResourceBinding{Spec: *w.in.Spec, Status: *w.in.Status}
		b.Generation = w.in.Generation
		if got := BudgetOf(b, w.in.Clusters, tenancy.Limit{}).Spare(); got != want {
			t.Errorf("%s: %d may be disturbed, want %d", steps, got, want)
		}
	}
}

func TestNoMoveOverspendsItsBudgetOrStopsForGood(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		placement := rapid.SampledFrom([]string{"", evenly, aThenTheRest, aThenTheRest + ", " + evenly}).Draw(t, "placement")
		w := newWorld(placement, rapid.SampledFrom([]string{"", "failback: {healthySeconds: 0}", "cluster: {purgeMode: Directly}"}).Draw(t, "behavior"))
		limit := rapid.IntRange(1, 2).Draw(t, "limit")
		w.do(fmt.Sprintf("scale 6, budget %d", limit))
		w.settle(nil)
		check := func(before *workv1alpha2.ResourceBindingSpec) {
			s := &step{Input: w.in}
			unavailable, disturbed, total := 0, 0, int32(0)
			for _, had := range before.Clusters {
				switch has, _ := shareOf(w.in.Spec.Clusters, had.Name); {
				case s.report(had.Name).Health != workv1alpha2.ResourceHealthy:
					unavailable++
				case has < had.Replicas:
					disturbed++
				}
			}
			if disturbed > 0 && unavailable+disturbed > limit {
				t.Fatalf("%v became %s with %d unavailable", before.Clusters, w, unavailable)
			}
			for _, current := range w.in.Spec.Clusters {
				total += current.Replicas
			}
			if s.divided() && w.last.Failure == nil && total != w.in.Spec.Replicas {
				t.Fatalf("%s is not %d replicas", w, w.in.Spec.Replicas)
			}
			if slices.ContainsFunc(w.in.Spec.Clusters, func(current share) bool { return len(s.cluster(current.Name).Spec.Taints) > 0 }) && w.last.Blocked == "" {
				t.Fatalf("%s stays in a drained cluster and does not say why", w)
			}
		}
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			w.act(rapid.SampledFrom([]string{"drain", "untaint", "break", "mend", "rebalance"}).Draw(t, "verb"),
				rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "cluster"))
			w.settle(check)
		}

		w.do("untaint a, untaint b, untaint c, mend a, mend b, mend c, rebalance")
		w.settle(check)
		afresh := newWorld(placement, "")
		afresh.do("scale 6")
		afresh.settle(nil)
		if !equality.Semantic.DeepEqual(w.in.Spec.Clusters, afresh.in.Spec.Clusters) || w.last.Blocked != "" {
			t.Fatalf("a healthy fleet rests at %s, want %s", w, afresh)
		}
	})
}

func TestAnotherTenantsClusterDoesNotUseUpABudget(t *testing.T) {
	b := fixture.Parse[workv1alpha2.ResourceBinding]("spec: {placement: {}, disruptionBudget: {maxUnavailable: 1}}")
	drained := fixture.Parse[clusterv1alpha1.Cluster]("{metadata: {name: theirs}, spec: {taints: [{effect: NoExecute, key: " + clusterv1alpha1.TaintDraining + "}]}}")
	tenant := fixture.Parse[fleetv1alpha1.Tenant]("spec: {namespaces: [shop], clusters: {clusterNames: [ours]}}")
	rules := tenancy.NewRules([]*fleetv1alpha1.Tenant{tenant}, nil)
	for namespace, want := range map[string]int{"shop": 1, "unlimited": 0} {
		if got := BudgetOf(b, []*clusterv1alpha1.Cluster{drained}, rules.Limit(namespace, nil)).Spare(); got != want {
			t.Errorf("namespace %s may disturb %d clusters, want %d", namespace, got, want)
		}
	}
}
