package failover

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// keepUntilReplaced adds a task for each cluster that loses replicas in a move, so that they keep running until their
// replacements are healthy.
func (s *step) keepUntilReplaced() {
	if s.Failure == nil && len(s.larger(s.Shares, s.previous)) == 0 && !s.movesIntoSuspension() {
		return // no cluster gains anything, so there are no replacements to wait for
	}
	for _, lost := range s.larger(s.previous, s.Shares) {
		if t := s.task(lost.Name); s.cluster(lost.Name) != nil && (t == nil || t.Reason == reasonRescheduled) {
			s.addTask(task{
				FromCluster: lost.Name, PurgeMode: policyv1alpha1.PurgeModeGracefully, Reason: reasonRescheduled, Producer: producerScheduler,
				Message: "The cluster keeps its replicas until the others are healthy",
			}, lost.Replicas)
		}
	}
}

// movesIntoSuspension reports whether the workload would be left short by giving up its old shares, because the new ones cannot
// be sent. A divided workload needs every new share, and a duplicated one any.
func (s *step) movesIntoSuspension() bool {
	gainers := s.larger(s.Shares, s.previous)
	unsent := 0
	for _, to := range s.Shares {
		_, had := shareOf(s.previous, to.Name)
		_, gains := shareOf(gainers, to.Name)
		hasCopy := had && (s.Copies == nil || s.Copies.Has(to.Name))
		if bindingmeta.Suspended(s.Spec, to.Name) && (!hasCopy || gains && s.divided()) {
			unsent++
		}
	}
	return s.Failure == nil && unsent > 0 && (s.divided() || unsent == len(s.Shares))
}

// purge starts each task's grace period once the workload has somewhere to go, and resets it if that stops being so. It then
// drops the tasks that are complete, which lets their old copies be removed.
func (s *step) purge() {
	placed := s.hasDestination()
	var remaining []task
	for _, t := range s.Tasks {
		switch {
		case !placed && bindingmeta.KeepsCopy(t):
			t.CreationTimestamp = nil
		case placed && bindingmeta.Stranded(t):
			t.CreationTimestamp = s.timestamp()
		}
		if s.chosenAgain(t) || s.keepsNothing(t) {
			continue
		}
		keep := s.KeepOldCopies || !s.completed(t)
		if !keep {
			keep = s.quarantine(&t)
		}
		if keep {
			remaining = append(remaining, t)
		}
	}
	s.Tasks = remaining
}

// keepsNothing reports whether a task for a taint or a move is in a cluster that was never sent a copy. No copy is created in a
// cluster that the workload is leaving, so such a task has no purpose.
func (s *step) keepsNothing(t task) bool {
	own := t.Reason == reasonRescheduled || t.Reason == workv1alpha2.EvictionReasonTaintUntolerated
	return own && bindingmeta.KeepsCopy(t) && s.Copies != nil && !s.Copies.Has(t.FromCluster)
}

// hasDestination reports whether the workload has somewhere to go. A share does not count as a replacement if dispatching to
// its cluster is suspended, or the cluster is down.
func (s *step) hasDestination() bool {
	if s.Failure != nil || slices.ContainsFunc(s.Shares, func(to share) bool { return bindingmeta.Suspended(s.Spec, to.Name) }) {
		return false
	}
	up := 0
	for _, to := range s.Shares {
		if cluster := s.cluster(to.Name); cluster != nil && !clustermeta.Down(cluster) {
			up++
		}
	}
	return up == len(s.Shares) || up > 0 && !s.divided()
}

// chosenAgain reports whether a task's cluster has a share again, which makes the task unnecessary. A task that keeps the
// surplus replicas of a shrinking share is still needed.
func (s *step) chosenAgain(t task) bool {
	replicas, hasShare := shareOf(s.Shares, t.FromCluster)
	shrinking := t.Reason == reasonRescheduled && s.divided() && replicas < min(ptr.Deref(t.Replicas, 0), s.Spec.Replicas)
	return hasShare && !shrinking
}

// completed reports whether a task's old copy may be removed:
// a user has allowed that, the replacements are healthy, or the grace period has ended.
func (s *step) completed(t task) bool {
	switch {
	case bindingmeta.Suppressed(t):
		return false
	case t.SuppressDeletion != nil:
		return true
	default:
		return !bindingmeta.Stranded(t) && (s.replaced() || s.expired(t) && !s.fleetDown())
	}
}

func (s *step) expired(t task) bool {
	period := defaultGracePeriod
	if t.GracePeriodSeconds != nil {
		period = seconds(t.GracePeriodSeconds)
	}
	return s.due(t.CreationTimestamp.Add(period))
}

// replaced reports whether every cluster is healthy with its current share. Clusters that are shrinking are ignored, because
// the replicas that are leaving may be what makes them unhealthy.
func (s *step) replaced() bool {
	return s.Failure == nil && equality.Semantic.DeepEqual(s.Shares, s.Spec.Clusters) && !slices.ContainsFunc(s.Shares, func(to share) bool {
		report := s.report(to.Name)
		return s.task(to.Name) == nil && (report.ObservedGeneration != s.Generation || !bindingmeta.Serves(report))
	})
}

// quarantine stops a workload from returning at once to a cluster in which it failed, as a duplicated workload would. If the
// scheduler would choose that cluster again, the task is kept for one more grace period, but without its copy. The result says
// whether the task is kept.
func (s *step) quarantine(t *task) bool {
	if t.Reason != workv1alpha2.EvictionReasonApplicationFailure || !bindingmeta.KeepsCopy(*t) && s.expired(*t) {
		return false
	}
	in := s.request()
	in.Spec.Clusters, in.Group = s.Shares, s.Result.Group
	in.Spec.GracefulEvictionTasks = slices.DeleteFunc(in.Spec.GracefulEvictionTasks, func(other task) bool { return other.FromCluster == t.FromCluster })
	if _, chosen := shareOf(s.Schedule(in).Shares, t.FromCluster); !chosen {
		return false
	}
	if bindingmeta.KeepsCopy(*t) {
		t.PurgeMode, t.SuppressDeletion, t.CreationTimestamp = policyv1alpha1.PurgeModeDirectly, nil, s.timestamp()
	}
	return true
}
