package placement

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/failover"
	"github.com/skein-dev/skein/internal/plan/schedule"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// failOver runs the scheduling function through failover.Step, which adds the evictions that are due. It writes the resulting
// shares, eviction tasks and conditions to the binding.
func (p *planner) failOver(in schedule.Input, scheduler func(schedule.Input) schedule.Result) failover.Outcome {
	status := p.Binding.GetStatus()
	p.addEndedRuns(&in)
	out := failover.Step(failover.Input{
		Input: in, Settings: p.Failover, Status: status, Generation: p.Binding.GetGeneration(), Finished: Finished(p.Template),
		Copies: p.Copies, FailedRuns: p.failedRuns(), Schedule: scheduler,
	})
	p.spec.Clusters, p.spec.GracefulEvictionTasks, status.AwaitedClusters = out.Shares, out.Tasks, out.Awaited
	p.Evicted, p.Next = out.Evicted, out.Next
	if out.Paused {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: bindingmeta.ConditionEvictionPaused, Status: metav1.ConditionTrue, Reason: "FleetDown", LastTransitionTime: metav1.NewTime(p.Now),
			Message: "Most clusters are not ready, or only just ready, so the fault may be the hub's: nothing is evicted",
		})
	} else {
		meta.RemoveStatusCondition(&status.Conditions, bindingmeta.ConditionEvictionPaused)
	}
	if out.Blocked != "" {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: bindingmeta.ConditionMoveHeld, Status: metav1.ConditionTrue, Reason: "DisruptionBudget", LastTransitionTime: metav1.NewTime(p.Now), Message: out.Blocked,
		})
	} else {
		meta.RemoveStatusCondition(&status.Conditions, bindingmeta.ConditionMoveHeld)
	}
	return out
}

// failedRuns returns the clusters in which the copy is an operator's job that has failed.
func (p *planner) failedRuns() sets.Set[string] {
	clusters := sets.New[string]()
	for _, item := range p.Binding.GetStatus().AggregatedStatus {
		if item.Health == workv1alpha2.ResourceUnhealthy && p.Kind.RunFailed(item.Status) {
			clusters.Insert(item.ClusterName)
		}
	}
	return clusters
}

// externalScheduler takes the place of schedule.Schedule for a binding whose schedulerName names another scheduler. It returns
// the shares unchanged, with a Failure until the other scheduler has placed every replica.
func externalScheduler(in schedule.Input) schedule.Result {
	result, missing := schedule.Result{Shares: in.Spec.Clusters}, in.Spec.Replicas
	for _, share := range result.Shares {
		missing -= share.Replicas
	}
	if len(result.Shares) == 0 || bindingmeta.Divided(in.Spec) && missing > 0 {
		result.Failure = &schedule.Failure{Reason: schedule.Unschedulable}
	}
	return result
}
