package failover

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// failBack schedules the workload from scratch once an awaited cluster has been healthy for long enough. If the result uses
// such a cluster, failBack adopts the result and returns all the recovered clusters. Each recovery is tried only once, so that
// a placement by capacity cannot move back and forth.
func (s *step) failBack() (recovered []workv1alpha2.AwaitedCluster) {
	if s.behavior.Failback == nil || s.Finished {
		return nil
	}
	in := s.request()
	in.Rebalance = true
	for _, cluster := range s.Clusters {
		awaited, known := s.awaited(cluster)
		_, hasShare := shareOf(s.Shares, cluster.Name)
		switch t := s.task(cluster.Name); {
		case !known:
		case awaited.HealthySince != nil && s.due(awaited.HealthySince.Add(seconds(s.behavior.Failback.HealthySeconds))) &&
			(t == nil || !s.excludesCluster(*t)) && !s.fleetDown():
			// This includes a cluster that has a share already: the move may have been stored without the
			// affinity group, which is in the status.
			recovered = append(recovered, awaited)
		case !hasShare:
			s.Awaited = append(s.Awaited, awaited)
			in.Spec.GracefulEvictionTasks = append(in.Spec.GracefulEvictionTasks, task{FromCluster: cluster.Name})
		}
	}
	if len(recovered) == 0 {
		return nil
	}
	afresh := s.Schedule(in)
	chosen := func(a workv1alpha2.AwaitedCluster) bool {
		_, hasShare := shareOf(afresh.Shares, a.Name)
		return hasShare
	}
	if afresh.Failure != nil || !slices.ContainsFunc(recovered, chosen) {
		return nil
	}
	s.Result = afresh
	return recovered
}

// awaited returns a cluster's updated entry for status.awaitedClusters, or false if the cluster is not awaited. A cluster
// becomes awaited when the placement matches it, and it is down or has a taint that is not tolerated.
func (s *step) awaited(cluster *clusterv1alpha1.Cluster) (workv1alpha2.AwaitedCluster, bool) {
	note := workv1alpha2.AwaitedCluster{Name: cluster.Name}
	if clustermeta.Down(cluster) || slices.ContainsFunc(cluster.Spec.Taints, func(taint corev1.Taint) bool { return !s.tolerated(&taint) }) {
		return note, s.wanted(cluster)
	}
	i := slices.IndexFunc(s.Status.AwaitedClusters, func(a workv1alpha2.AwaitedCluster) bool { return a.Name == cluster.Name })
	if i < 0 {
		return note, false
	}
	note.HealthySince = cmp.Or(s.Status.AwaitedClusters[i].HealthySince, s.timestamp())
	if ready := clustermeta.Readiness(cluster); ready != nil && note.HealthySince.Before(&ready.LastTransitionTime) {
		note.HealthySince = new(ready.LastTransitionTime) // it failed and recovered again since the last step
	}
	return note, true
}

// wanted reports whether any affinity of the placement matches a cluster that the namespace may use.
func (s *step) wanted(cluster *clusterv1alpha1.Cluster) bool {
	matches := func(a *policyv1alpha1.ClusterAffinity) bool { return affinity.New(a).Matches(cluster) }
	placement := s.Spec.Placement
	if !s.Limit.Allows(cluster) {
		return false
	}
	if len(placement.ClusterAffinities) == 0 {
		return matches(placement.ClusterAffinity)
	}
	return slices.ContainsFunc(placement.ClusterAffinities, func(group policyv1alpha1.ClusterAffinityTerm) bool {
		return matches(&group.ClusterAffinity) ||
			slices.ContainsFunc(group.OverflowAffinities, func(tier policyv1alpha1.OverflowClusterAffinity) bool { return matches(&tier.ClusterAffinity) })
	})
}
