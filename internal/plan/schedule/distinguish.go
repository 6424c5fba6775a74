package schedule

import (
	"slices"

	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Distinguishes reports whether a placement may treat two versions of a cluster differently that differ only in their labels and
// their Kubernetes version.
func Distinguishes(placement *policyv1alpha1.Placement, before, after *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(affinitiesOf(placement), func(a *policyv1alpha1.ClusterAffinity) bool { return affinity.Distinguishes(a, before, after) }) ||
		slices.ContainsFunc(placement.SpreadConstraints, func(k policyv1alpha1.SpreadConstraint) bool {
			return !slices.Equal(groupsOf(before, k, nil), groupsOf(after, k, nil))
		})
}

// affinitiesOf returns every affinity in a placement. Some may be nil.
func affinitiesOf(placement *policyv1alpha1.Placement) []*policyv1alpha1.ClusterAffinity {
	all := []*policyv1alpha1.ClusterAffinity{placement.ClusterAffinity}
	for i := range placement.ClusterAffinities {
		group := &placement.ClusterAffinities[i]
		all = append(all, &group.ClusterAffinity)
		for j := range group.OverflowAffinities {
			all = append(all, &group.OverflowAffinities[j].ClusterAffinity)
		}
	}
	replicas := placement.ReplicaScheduling
	if replicas == nil {
		return all
	}
	if weights := replicas.WeightPreference; weights != nil {
		for i := range weights.StaticWeightList {
			all = append(all, &weights.StaticWeightList[i].TargetCluster)
		}
	}
	for i := range replicas.ReplicaLimits {
		all = append(all, replicas.ReplicaLimits[i].TargetCluster)
	}
	return all
}
