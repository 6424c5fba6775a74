package bindingstatus

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// addFailoverState fills in the fields that only evictions and disruption budgets need. They are left out where nothing needs
// them, to save writes of the binding.
func (c *copyState) addFailoverState(b workv1alpha2.Binding) {
	spec := b.GetSpec()
	// A disruption budget also counts the copies that a rollout has not reached yet.
	if len(spec.GracefulEvictionTasks) > 0 && c.runsRevision || spec.DisruptionBudget != nil && c.runsShare {
		c.item.ObservedGeneration = b.GetGeneration()
	}
	if f := spec.Failover; f != nil && f.Cluster != nil && f.Cluster.StatePreservation != nil {
		c.item.Status = c.last // Failover hands on the last status of a cluster that is down.
	}
	if interpreter.Ended(bindingmeta.KeyOf(b).GroupKind(), c.last) {
		// A finished Job or Pod stays finished while its cluster is down.
		c.item.Status, c.report.Status, c.report.Generation = c.last, c.last, c.lastGeneration
	}
}

// reportOf returns the report that stands for a run whose cluster has left the fleet.
func reportOf(run bindingmeta.DepartedRun) interpreter.Report {
	return interpreter.Report{
		Cluster: run.Cluster, Replicas: run.Replicas, Status: &run.Status, Current: true, Applied: true, Health: workv1alpha2.ResourceUnknown,
	}
}

func deletionSuppressed(b workv1alpha2.Binding, cluster string) bool {
	return slices.ContainsFunc(b.GetSpec().GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool {
		return t.FromCluster == cluster && bindingmeta.Suppressed(t)
	})
}

// setUnhealthySince records in each unhealthy item since when the copy has been unhealthy without a break.
func setUnhealthySince(items, previous []workv1alpha2.AggregatedStatusItem, now time.Time) {
	since := map[string]*metav1.Time{}
	for _, item := range previous {
		since[item.ClusterName] = item.UnhealthySince
	}
	for i := range items {
		if item := &items[i]; item.Health == workv1alpha2.ResourceUnhealthy {
			item.UnhealthySince = cmp.Or(since[item.ClusterName], new(metav1.NewTime(now)))
		}
	}
}
