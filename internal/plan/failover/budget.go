package failover

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Budget is the state of a binding's disruption budget.
type Budget struct {
	limit int
	// unavailable says why each cluster counts against the limit.
	unavailable map[string]string
	// broken are the unavailable clusters that a move cannot make worse, because they are down or unhealthy already.
	broken sets.Set[string]
}

// BudgetOf computes a binding's disruption budget from its status and the fleet's clusters, which must be sorted by name. If
// the binding has no disruptionBudget, the result allows everything.
func BudgetOf(b workv1alpha2.Binding, clusters []*clusterv1alpha1.Cluster, limit tenancy.Limit) *Budget {
	in := Input{Status: b.GetStatus(), Generation: b.GetGeneration()}
	in.Limit = limit
	in.Spec, in.Clusters, in.Group = b.GetSpec(), clusters, in.Status.SchedulerObservingAffinityName
	return (&step{Input: in}).computeBudget()
}

// Spare returns how many more clusters may be disturbed now.
func (b *Budget) Spare() int { return max(0, b.limit-len(b.unavailable)) }

// Take reports whether a cluster may be disturbed now, and if so counts it as unavailable. A broken cluster may always be
// disturbed, or a workload that is over its budget could never be repaired.
func (b *Budget) Take(cluster string) bool {
	if _, counted := b.unavailable[cluster]; counted {
		return len(b.unavailable) <= b.limit || b.broken.Has(cluster)
	}
	if b.Spare() == 0 {
		return false
	}
	b.unavailable[cluster] = "is being changed"
	return true
}

// String says what the budget is spent on.
func (b *Budget) String() string {
	const most = 5
	var causes []string
	for _, cluster := range sets.List(sets.KeySet(b.unavailable)) {
		causes = append(causes, cluster+" "+b.unavailable[cluster])
	}
	if len(causes) > most {
		causes = append(causes[:most], fmt.Sprintf("%d more are unavailable", len(causes)-most))
	}
	return fmt.Sprintf("disruptionBudget.maxUnavailable allows %d, and %s", b.limit, strings.Join(causes, ", "))
}

// computeBudget computes the budget from the binding as it is stored, without this step's changes.
func (s *step) computeBudget() *Budget {
	b := &Budget{limit: math.MaxInt, unavailable: map[string]string{}}
	if s.Spec.DisruptionBudget == nil {
		return b
	}
	b.broken = sets.New[string]()
	for _, t := range s.Spec.GracefulEvictionTasks {
		if s.cluster(t.FromCluster) != nil && !bindingmeta.Suppressed(t) { // a copy that is kept indefinitely is not a move in progress
			b.unavailable[t.FromCluster] = "is being left"
		}
	}
	moving := len(b.unavailable) > 0
	for _, name := range s.vacant() {
		b.unavailable[name] = "is drained or down with no replacement"
	}
	all := sets.KeySet(b.unavailable)
	for _, current := range s.Spec.Clusters {
		cluster, report := s.cluster(current.Name), s.report(current.Name)
		if cluster == nil {
			continue
		}
		all.Insert(current.Name)
		switch {
		case clustermeta.Down(cluster):
			b.unavailable[current.Name] = "is not ready"
			b.broken.Insert(current.Name)
		case report.AppliedReason == workv1alpha2.AppliedReasonHeld && report.Status == nil: // A rollout has given it nothing to disrupt.
		case report.Health == workv1alpha2.ResourceUnhealthy:
			b.unavailable[current.Name] = "is unhealthy"
			if !moving { // during a move, it may be unhealthy only because its new replicas are starting
				b.broken.Insert(current.Name)
			}
		case !bindingmeta.Serves(report) || report.ObservedGeneration != s.Generation:
			b.unavailable[current.Name] = "has yet to report on its share"
		}
	}
	b.limit, _ = intstr.GetScaledValueFromIntOrPercent(&s.Spec.DisruptionBudget.MaxUnavailable, all.Len(), true) // validation has parsed it
	return b
}

// vacant returns the clusters that lack the workload only because they are drained or down. It applies to a workload that is
// duplicated to every cluster of its affinity: no other cluster replaces them, so they count as unavailable until they return.
func (s *step) vacant() (names []string) {
	placement := s.Spec.Placement
	if placement == nil || len(placement.SpreadConstraints) > 0 || s.Spec.Replicas > 0 && bindingmeta.Divides(placement) {
		return nil
	}
	inUse := placement.ClusterAffinity
	for _, group := range placement.ClusterAffinities {
		if group.AffinityName == s.Input.Group {
			inUse = &group.ClusterAffinity
		}
	}
	wanted := affinity.New(inUse)
	for _, cluster := range s.Limit.Allowed(s.Clusters) {
		draining := slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key == clusterv1alpha1.TaintDraining })
		if _, hasShare := shareOf(s.Spec.Clusters, cluster.Name); !hasShare && (draining || clustermeta.Down(cluster)) && cluster.DeletionTimestamp == nil && wanted.Matches(cluster) {
			names = append(names, cluster.Name)
		}
	}
	return names
}
