package failover

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// evict finds the clusters that the workload must leave, for a taint or for its health, and replaces each one's
// share with an eviction task.
func (s *step) evict() {
	if s.Finished {
		return
	}
	s.previous = slices.DeleteFunc(s.previous, func(current share) bool {
		cluster := s.cluster(current.Name)
		if _, ended := shareOf(s.Ended, current.Name); cluster == nil || ended || !s.statusFresh(cluster) {
			return false
		}
		failure := s.forHealth(cluster.Name)
		t := cmp.Or(s.forTaint(cluster), failure)
		if t == nil {
			return false
		}
		s.Paused = s.fleetDown()
		if s.Paused || !s.readinessSettled(cluster) {
			return false
		}
		if failure == nil && !s.mayDisturb(cluster.Name) {
			return false
		}
		s.Evicted = append(s.Evicted, s.addTask(*t, current.Replicas))
		return true
	})
}

// untoleratedTaint returns a cluster's first NoExecute taint that is not tolerated, or whose toleration has run out, or nil.
func (s *step) untoleratedTaint(cluster *clusterv1alpha1.Cluster) *corev1.Taint {
	for i := range cluster.Spec.Taints {
		if taint := &cluster.Spec.Taints[i]; taint.Effect == corev1.TaintEffectNoExecute && !s.tolerated(taint) {
			return taint
		}
	}
	return nil
}

func (s *step) tolerated(taint *corev1.Taint) bool {
	until, forever := schedule.ToleratedUntil(s.Spec.Placement.ClusterTolerations, taint)
	return forever || !s.due(until)
}

func (s *step) forTaint(cluster *clusterv1alpha1.Cluster) *task {
	taint := s.untoleratedTaint(cluster)
	if taint == nil || s.IgnoreTaints {
		return nil
	}
	t := &task{
		FromCluster: cluster.Name, PurgeMode: policyv1alpha1.PurgeModeGracefully,
		Reason: workv1alpha2.EvictionReasonTaintUntolerated, Producer: workv1alpha2.EvictionProducerTaintManager,
		Message: fmt.Sprintf("The taint %s is not tolerated", taint.ToString()),
	}
	if behavior := s.behavior.Cluster; behavior != nil {
		t.PurgeMode = behavior.PurgeMode.Canonical()
		s.preserve(t, behavior.StatePreservation)
	}
	return t
}

func (s *step) forHealth(cluster string) *task {
	behavior := s.behavior.Application
	if behavior == nil || s.IgnoreHealth || s.FailedRuns.Has(cluster) {
		return nil
	}
	since, toleration := s.report(cluster).UnhealthySince, seconds(behavior.DecisionConditions.TolerationSeconds)
	if since == nil || !s.due(since.Add(toleration)) {
		return nil
	}
	t := &task{
		FromCluster: cluster, PurgeMode: behavior.PurgeMode.Canonical(), GracePeriodSeconds: behavior.GracePeriodSeconds,
		Reason: workv1alpha2.EvictionReasonApplicationFailure, Producer: producerApplication,
		Message: fmt.Sprintf("The copy has been unhealthy for %s", toleration),
	}
	if t.PurgeMode == policyv1alpha1.PurgeModeNever {
		t.SuppressDeletion = new(true)
	}
	s.preserve(t, behavior.StatePreservation)
	return t
}

// causeGone reports whether the cause of an eviction has gone: the taint, or the copy's bad health. It is false for a task with
// any other reason, since Skein cannot check that.
func (s *step) causeGone(t task) bool {
	switch t.Reason {
	case workv1alpha2.EvictionReasonTaintUntolerated:
		return s.untoleratedTaint(s.cluster(t.FromCluster)) == nil
	case workv1alpha2.EvictionReasonApplicationFailure:
		return bindingmeta.Serves(s.report(t.FromCluster))
	}
	return false
}

// excludesCluster reports whether an eviction task keeps the scheduler from choosing its cluster. It stops doing so once its
// cause has gone, or the old copy would be deleted only to be created again.
func (s *step) excludesCluster(t task) bool {
	return t.Reason != reasonRescheduled && (bindingmeta.Suppressed(t) || !s.causeGone(t))
}

// cancelEvictions removes the tasks that pass test and whose cause has gone, and gives their clusters their shares back. It
// reports whether there were any.
func (s *step) cancelEvictions(test func(task) bool) bool {
	before := len(s.Tasks)
	s.Tasks = slices.DeleteFunc(s.Tasks, func(t task) bool {
		if !test(t) || !s.causeGone(t) {
			return false
		}
		if _, hasShare := shareOf(s.previous, t.FromCluster); !hasShare {
			s.previous = append(s.previous, share{Name: t.FromCluster, Replicas: ptr.Deref(t.Replicas, 0)})
		}
		return true
	})
	return len(s.Tasks) < before
}
