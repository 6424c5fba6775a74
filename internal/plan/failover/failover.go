// Package failover decides when a workload is evicted from a cluster, when its old copy is removed, and when it moves back.
// Step is the entry point. It wraps schedule.Schedule, and keeps all its state in the binding, as eviction tasks and awaited
// clusters. The package is pure: it does not modify its input, and imports no client.
package failover

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Settings are the operator's options. The zero value evicts and purges with no delay, and moves no unschedulable replica.
type Settings struct {
	// IgnoreTaints turns off eviction for taints, IgnoreHealth eviction for bad health, and KeepOldCopies the removal of
	// evicted copies. Each corresponds to a controller that the operator has disabled.
	IgnoreTaints, IgnoreHealth, KeepOldCopies bool
	// SettleTime is how long a change in a cluster's readiness must have lasted before it can cause an eviction.
	SettleTime time.Duration
	// UnschedulableTime is how long replicas wait for a node before they move. Zero means that they never move.
	UnschedulableTime time.Duration
}

// Input is all that a step depends on.
type Input struct {
	// Input is what the scheduler would be given if nothing had failed.
	schedule.Input
	Settings
	// Status and Generation are the stored binding's.
	Status     *workv1alpha2.ResourceBindingStatus
	Generation int64
	// Finished is true for a Job that has completed or failed, or a Pod that has succeeded, which would only run again if it were moved.
	Finished bool
	// FailedRuns names the clusters in which an operator's job has failed. Being unhealthy does not move it, as it would run again.
	FailedRuns sets.Set[string]
	// Copies names the clusters that have been sent a copy. It is nil if that is not known.
	Copies sets.Set[string]
	// Schedule is the scheduler. It may be called several times.
	Schedule func(schedule.Input) schedule.Result
}

// Outcome is the result of scheduling, and the failover state to store in the binding with it.
type Outcome struct {
	schedule.Result
	Tasks   []workv1alpha2.GracefulEvictionTask
	Awaited []workv1alpha2.AwaitedCluster
	// Evicted are the evictions that this step began.
	Evicted []workv1alpha2.GracefulEvictionTask
	// Paused says that an eviction is due, and waits because most of the fleet looks down.
	Paused bool
	// Blocked says which moves wait for the disruption budget, and why. It is empty if none does.
	Blocked string
	// Unfinished is true if the disruption budget has delayed some or all of a rebalance or a failback.
	Unfinished bool
	// Next is when to call Step again even if no input changes, because a timer runs out. It is zero if there is no timer.
	Next time.Time
}

type (
	task  = workv1alpha2.GracefulEvictionTask
	share = workv1alpha2.TargetCluster
)

// step is the state of one call of Step.
type step struct {
	Input
	Outcome
	behavior *policyv1alpha1.FailoverBehavior
	// previous are the shares that scheduling starts from:
	// the stored ones, less the evictions that this step began, plus those that it cancelled.
	previous []share
	// budget is computed when a move first needs it. delayed are the clusters whose move the budget refused.
	budget  *Budget
	delayed []string
}

// Step schedules a binding, and carries out the evictions, purges and failbacks that are due.
func Step(in Input) Outcome {
	s := &step{Input: in, behavior: cmp.Or(in.Spec.Failover, &policyv1alpha1.FailoverBehavior{}), previous: slices.Clone(in.Spec.Clusters)}
	for _, t := range in.Spec.GracefulEvictionTasks {
		if s.cluster(t.FromCluster) != nil {
			s.Tasks = append(s.Tasks, t)
		}
	}
	s.evict()
	s.cancelEvictions(bindingmeta.Stranded)
	s.Result = s.Schedule(s.request())
	if s.Failure != nil {
		// The workload has nowhere else to go, so try again with the recovered clusters that still run an old copy.
		cancelled := s.cancelEvictions(bindingmeta.KeepsCopy)
		if cancelled {
			s.Result = s.Schedule(s.request())
		}
	}
	s.moveUnschedulable()
	returning := s.failBack()
	paced := s.Spec.DisruptionBudget != nil && (s.Rebalance || len(returning) > 0)
	if paced {
		s.Unfinished = s.pace()
	}
	if s.Unfinished {
		s.Awaited = append(s.Awaited, returning...)
	}
	if paced || len(returning) > 0 || ptr.Deref(s.behavior.MakeBeforeBreak, false) || s.movesIntoSuspension() {
		s.keepUntilReplaced()
	}
	s.purge()
	s.Blocked = s.blockedMessage()
	return s.Outcome
}

// request returns the scheduler's input at this point of the step. It includes only the tasks that exclude their cluster.
func (s *step) request() schedule.Input {
	in, spec := s.Input.Input, *s.Spec
	spec.Clusters = slices.Clone(s.previous)
	spec.GracefulEvictionTasks = slices.DeleteFunc(slices.Clone(s.Tasks), func(t task) bool { return !s.excludesCluster(t) })
	in.Spec = &spec
	return in
}

// due reports whether a time has come. If it has not, due sets Next so that the step runs again by then.
func (s *step) due(at time.Time) bool {
	if !at.After(s.Now) {
		return true
	}
	s.wakeAt(at)
	return false
}

func (s *step) wakeAt(at time.Time) {
	if s.Next.IsZero() || at.Before(s.Next) {
		s.Next = at
	}
}

// timestamp returns Now, truncated to whole seconds as it will be once stored.
func (s *step) timestamp() *metav1.Time { return new(metav1.NewTime(s.Now).Rfc3339Copy()) }

// cluster returns the named cluster, or nil if it has left the fleet or is leaving.
func (s *step) cluster(name string) *clusterv1alpha1.Cluster {
	i, found := slices.BinarySearchFunc(s.Clusters, name, func(c *clusterv1alpha1.Cluster, name string) int { return cmp.Compare(c.Name, name) })
	if !found || s.Clusters[i].DeletionTimestamp != nil {
		return nil
	}
	return s.Clusters[i]
}

// report returns a cluster's entry in the binding's aggregated status, or an empty one.
func (s *step) report(cluster string) workv1alpha2.AggregatedStatusItem {
	return bindingmeta.ItemOf(s.Status, cluster)
}

func (s *step) divided() bool { return s.HasReplicas && bindingmeta.Divides(s.Spec.Placement) }

func shareOf(shares []share, cluster string) (replicas int32, hasShare bool) {
	for _, s := range shares {
		if s.Name == cluster {
			return s.Replicas, true
		}
	}
	return 0, false
}

func seconds(n *int32) time.Duration { return time.Duration(ptr.Deref(n, 0)) * time.Second }
