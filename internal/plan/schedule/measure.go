package schedule

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/affinity"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// unbounded is more replicas than any workload has.
const unbounded = math.MaxInt32

// strategy is how the chosen clusters share a template.
type strategy int

const (
	duplicated strategy = iota
	staticWeights
	dynamicWeights
	aggregated
)

func strategyOf(r *policyv1alpha1.ReplicaSchedulingStrategy) strategy {
	switch {
	case r == nil || r.ReplicaSchedulingType == policyv1alpha1.ReplicaSchedulingTypeDuplicated:
		return duplicated
	case r.ReplicaDivisionPreference == policyv1alpha1.ReplicaDivisionPreferenceAggregated:
		return aggregated
	case r.WeightPreference != nil && r.WeightPreference.DynamicWeight != "":
		return dynamicWeights
	default:
		return staticWeights
	}
}

// ByCapacity reports whether a placement divides replicas by the clusters' free capacity.
func ByCapacity(p *policyv1alpha1.Placement) bool {
	return bindingmeta.Divides(p) && strategyOf(p.ReplicaScheduling) != staticWeights
}

func (s *scheduler) divided() bool { return s.strategy != duplicated }

func (s *scheduler) byCapacity() bool {
	return s.strategy == dynamicWeights || s.strategy == aggregated
}

// measure sets the weight, capacity and bounds of the eligible clusters, which must be sorted by name. Capacity is costly to
// compute, so it is left out unless it bounds the shares or ranks the clusters.
func (s *scheduler) measure(eligible []*candidate, ranking bool) {
	if s.byCapacity() || ranking && s.HasReplicas {
		e := newEstimator(s.Spec.ReplicaRequirements)
		for _, c := range eligible {
			c.capacity = e.capacity(c.cluster, s.Reserved[c.cluster.Name])
		}
	}
	for _, c := range eligible {
		c.max = unbounded
	}
	if !s.divided() {
		return
	}
	s.limit(eligible)
	for _, c := range eligible {
		if c.barrier != nil {
			c.min, c.max = min(c.min, c.stored), min(c.max, c.stored)
		}
	}
	if s.strategy == staticWeights {
		s.weigh(eligible)
		return
	}
	if s.Rebalance { // the workload's own replicas are placed again, so their capacity counts as free
		for _, share := range s.Spec.Clusters {
			if c := find(eligible, share.Name); c != nil && !s.outgrown(share) {
				c.capacity += c.stored
			}
		}
	}
	for _, c := range eligible {
		c.max = min(c.max, c.previous+c.capacity)
	}
}

// limit sets each cluster's bounds from replicaLimits. It goes through the list backward, so that the first matching entry wins.
func (s *scheduler) limit(eligible []*candidate) {
	for _, limit := range slices.Backward(s.placement.ReplicaScheduling.ReplicaLimits) {
		for c := range matching(limit.TargetCluster, eligible) {
			c.min, c.max = int64(ptr.Deref(limit.MinReplicas, 0)), int64(ptr.Deref(limit.MaxReplicas, unbounded))
		}
	}
}

func (s *scheduler) weigh(eligible []*candidate) {
	list := []policyv1alpha1.StaticClusterWeight{{Weight: 1}}
	if p := s.placement.ReplicaScheduling.WeightPreference; p != nil && len(p.StaticWeightList) > 0 {
		list = p.StaticWeightList
	}
	for i := range list {
		for c := range matching(&list[i].TargetCluster, eligible) {
			c.weight = max(c.weight, list[i].Weight)
		}
	}
	equally := !slices.ContainsFunc(eligible, func(c *candidate) bool { return c.weight > 0 }) && (s.fallingBack || s.needsNoWeights(eligible))
	for _, c := range eligible {
		switch {
		case equally:
			c.weight = 1
		case c.weight == 0:
			c.max = min(c.max, c.min)
		}
	}
}

// needsNoWeights reports whether a template may be shared equally, since no eligible cluster has a weight. That is so if it
// has no shares to lose, or if it is shared in that way already. Otherwise the weights may be a typo, and the shares stay.
func (s *scheduler) needsNoWeights(eligible []*candidate) bool {
	shares := s.Spec.Clusters
	switch {
	case len(s.Spec.GracefulEvictionTasks) > 0 && len(shares) == 0:
		return false
	case len(shares) == 0:
		return true
	}
	return !s.PlacementEdited && !slices.ContainsFunc(shares, func(a workv1alpha2.TargetCluster) bool {
		return find(eligible, a.Name) == nil ||
			slices.ContainsFunc(shares, func(b workv1alpha2.TargetCluster) bool { return a.Replicas > b.Replicas+1 })
	})
}

// outgrown reports whether an edit has left a share in a cluster where no node could run its pods. Such a share counts as no
// capacity, and moves if the other clusters can take it.
func (s *scheduler) outgrown(share workv1alpha2.TargetCluster) bool {
	if !s.PlacementEdited || !s.byCapacity() {
		return false
	}
	i, found := s.position(share.Name)
	return found && NoNodeCouldRun(s.Clusters[i].Status.NodePools, s.Spec.ReplicaRequirements)
}

// dropUnusable leaves out the clusters that can take no replica, so that they do not count against a maxGroups.
func (s *scheduler) dropUnusable(eligible []*candidate) []*candidate {
	why := s.whyUnusable
	usable := make([]*candidate, 0, len(eligible))
	for _, c := range eligible {
		if c.max == 0 && c.min == 0 {
			c.reason = why
			continue
		}
		usable = append(usable, c)
	}
	return usable
}

func (s *scheduler) whyUnusable(c *candidate) string {
	switch {
	case s.strategy == staticWeights && c.weight == 0:
		return "it is not in staticWeightList"
	case s.byCapacity() && c.previous+c.capacity == 0:
		return s.whyShort(c)
	case c.barrier != nil && c.stored == 0:
		return whyBarred(c)
	default:
		return "its maxReplicas is 0"
	}
}

// whyShort says how many replicas a cluster has capacity for, and why no more.
func (s *scheduler) whyShort(c *candidate) string {
	why := shortage(s.Spec.ReplicaRequirements, c.cluster, s.Reserved[c.cluster.Name])
	switch {
	case c.previous > 0:
		return fmt.Sprintf("it has %d, and capacity for %d more: %s", c.previous, c.capacity, why)
	case c.capacity > 0:
		return fmt.Sprintf("it has capacity for only %d: %s", c.capacity, why)
	}
	return "it has no capacity for a replica: " + why
}

// matching yields the candidates that an affinity matches. It looks names
// up, so that a list with an entry for each cluster does not take quadratic time.
func matching(a *policyv1alpha1.ClusterAffinity, byName []*candidate) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		among := byName
		if a != nil && len(a.ClusterNames) > 0 {
			among = nil
			for _, name := range a.ClusterNames {
				if c := find(byName, name); c != nil {
					among = append(among, c)
				}
			}
		}
		selector := affinity.New(a)
		for _, c := range among {
			if selector.Matches(c.cluster) && !yield(c) {
				return
			}
		}
	}
}

func find(byName []*candidate, name string) *candidate {
	i, ok := slices.BinarySearchFunc(byName, name, func(c *candidate, name string) int { return strings.Compare(c.cluster.Name, name) })
	if !ok {
		return nil
	}
	return byName[i]
}
