package schedule

import (
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Demands returns what each of a template's components asks for.
func Demands(components []workv1alpha2.Component) []Demand {
	demands := make([]Demand, len(components))
	for i, c := range components {
		demands[i].Replicas = c.Replicas
		if r := c.ReplicaRequirements; r != nil {
			demands[i].Requirements = &workv1alpha2.ReplicaRequirements{NodeClaim: r.NodeClaim, ResourceRequest: r.ResourceRequest}
		}
	}
	return demands
}

// capacityForAll returns how many times the tightest component fits in a cluster, with each component measured after those
// before it have been placed. It is zero unless all the components fit together.
func capacityForAll(components []Demand, c *clusterv1alpha1.Cluster, reserved []Demand) int64 {
	capacity := int64(unbounded)
	for i, d := range components {
		if d.Replicas > 0 {
			capacity = min(capacity, newEstimator(d.Requirements).capacity(c, slices.Concat(reserved, components[:i]))/int64(d.Replicas))
		}
	}
	return capacity
}

// dropTooSmall measures the clusters' capacity for a template with components. It leaves out the clusters that cannot fit all
// the components, unless they already have a share.
func (s *scheduler) dropTooSmall(eligible []*candidate) (usable []*candidate) {
	components := Demands(s.Spec.Components)
	for _, c := range eligible {
		c.capacity = capacityForAll(components, c.cluster, s.Reserved[c.cluster.Name])
		if c.capacity == 0 && !c.hasShare {
			c.reason = s.whyTooSmall
			continue
		}
		usable = append(usable, c)
	}
	return usable
}

// whyTooSmall names the first component that does not fit beside those before it.
func (s *scheduler) whyTooSmall(c *candidate) string {
	why, components := "it has no capacity for all the components together", Demands(s.Spec.Components)
	for i, d := range components {
		reserved := slices.Concat(s.Reserved[c.cluster.Name], components[:i])
		fits := newEstimator(d.Requirements).capacity(c.cluster, reserved)
		if fits >= int64(d.Replicas) {
			continue
		}
		why += fmt.Sprintf(": it fits %d of %d replicas of %s", fits, d.Replicas, s.Spec.Components[i].Name)
		if i > 0 {
			why += " beside the components before"
		}
		return why + ": " + shortage(d.Requirements, c.cluster, reserved)
	}
	return why
}

// flatten replaces each demand that has Parts with those parts.
func flatten(demands []Demand) []Demand {
	if !slices.ContainsFunc(demands, func(d Demand) bool { return d.Parts != nil }) {
		return demands
	}
	var flat []Demand
	for _, d := range demands {
		flat = append(flat, d.Parts...)
		if d.Parts == nil {
			flat = append(flat, d)
		}
	}
	return flat
}
