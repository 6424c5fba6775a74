package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// divide shares the replicas among the chosen clusters.
func (s *scheduler) divide(chosen []*candidate, spread *spread) error {
	if err := s.feasible(chosen); err != nil {
		return err
	}
	s.distribute(chosen)
	receiving := slices.DeleteFunc(slices.Clone(chosen), func(c *candidate) bool { return c.share == 0 })
	if spread.enoughGroups(receiving, "") == nil {
		return nil
	}

	// Some minGroups is met only by groups that got no replica, which protects against nothing. Give enough clusters a minimum
	// of one replica, and distribute again.
	ranked := slices.Clone(chosen)
	direction := s.tieDirection()
	slices.SortFunc(ranked, func(a, b *candidate) int {
		if s.strategy == staticWeights { // the order in which they win a first replica, so that scaling moves none
			return cmp.Or(cmp.Compare(b.weight, a.weight), direction*cmp.Compare(a.index, b.index))
		}
		if order := cmp.Or(trueFirst(a.share > 0, b.share > 0), trueFirst(a.favored, b.favored)); order != 0 {
			return order
		}
		return compareMerit(a, b)
	})
	for _, c := range spread.cover(ranked, int(int64(s.Spec.Replicas)-sum(chosen, minOf))) {
		c.min = 1
	}
	s.distribute(chosen)
	return nil
}

// feasible checks that the bounds leave some way to place every replica.
func (s *scheduler) feasible(chosen []*candidate) error {
	const limits = "spec.placement.replicaScheduling.replicaLimits"
	for _, c := range chosen {
		if c.min > c.max {
			return tooLittle{fmt.Errorf("%s: %s must have at least %d replicas, and can take %d", limits, c.cluster.Name, c.min, c.max), c.min}
		}
	}
	replicas := int64(s.Spec.Replicas)
	if least := sum(chosen, minOf); least > replicas {
		return fmt.Errorf("%s: the minimums add up to %d replicas, and there are %d", limits, least, replicas)
	}
	if sum(chosen, maxOf) < replicas {
		return tooLittle{s.shortfall(chosen), replicas}
	}
	return nil
}

// shortfall says why the clusters cannot take all the replicas.
func (s *scheduler) shortfall(clusters []*candidate) error {
	capacity := sum(clusters, func(c *candidate) int64 { return c.previous + c.capacity })
	barred := slices.IndexFunc(clusters, func(c *candidate) bool { return c.barrier != nil })
	switch {
	case s.byCapacity() && capacity < int64(s.Spec.Replicas):
		return fmt.Errorf("%d replicas wanted, and the clusters that may be used have capacity for %d", s.Spec.Replicas, capacity)
	case !s.byCapacity() && !slices.ContainsFunc(clusters, func(c *candidate) bool { return c.weight > 0 }):
		return errors.New("spec.placement.replicaScheduling.weightPreference.staticWeightList: no eligible cluster has a weight")
	case barred >= 0:
		return fmt.Errorf("%d replicas wanted, and the clusters that may be used can take %d: %s gains none, because %s",
			s.Spec.Replicas, sum(clusters, maxOf), clusters[barred].cluster.Name, whyBarred(clusters[barred]))
	default:
		return fmt.Errorf("spec.placement.replicaScheduling.replicaLimits: %d replicas wanted, and the maximums allow %d",
			s.Spec.Replicas, sum(clusters, maxOf))
	}
}

// distribute sets shares that add up to the replicas and keep within bounds.
func (s *scheduler) distribute(chosen []*candidate) {
	tiers := byTier(chosen)
	for i, total := range s.tierTotals(tiers) {
		switch s.strategy {
		case aggregated:
			s.resize(s.fewest(tiers[i], total), total)
		case dynamicWeights:
			s.resize(tiers[i], total)
		default:
			s.apportionTo(tiers[i], total, func(c *candidate) party { return party{weight: c.weight, seats: c.min, max: c.max} })
		}
	}
}

// byTier groups clusters by their overflow tier, into slices that may be reordered.
func byTier(clusters []*candidate) (tiers [][]*candidate) {
	all := make([]*candidate, 0, len(clusters))
	for len(all) < len(clusters) {
		start := len(all)
		for _, c := range clusters {
			if c.tier == len(tiers) {
				all = append(all, c)
			}
		}
		tiers = append(tiers, all[start:])
	}
	return tiers
}

// tierTotals fills the overflow tiers in order, and empties them in reverse.
func (s *scheduler) tierTotals(tiers [][]*candidate) []int64 {
	start := baseOf
	if s.PlacementChanged { // clusters may have changed tiers
		start = minOf
	}
	totals := make([]int64, len(tiers))
	left := int64(s.Spec.Replicas)
	for i, tier := range tiers {
		totals[i] = sum(tier, start)
		left -= totals[i]
	}
	for i := 0; left > 0; i++ {
		added := min(left, sum(tiers[i], maxOf)-totals[i])
		totals[i] += added
		left -= added
	}
	for i := len(tiers) - 1; left < 0; i-- {
		removed := min(-left, totals[i]-sum(tiers[i], minOf))
		totals[i] -= removed
		left += removed
	}
	return totals
}

// resize brings the shares to total while moving as few replicas as it can. It adds replicas in proportion to free capacity,
// and removes them in proportion to the current shares.
func (s *scheduler) resize(clusters []*candidate, total int64) {
	added := total - sum(clusters, baseOf)
	if added < 0 {
		s.apportionTo(clusters, total, func(c *candidate) party { return party{weight: baseOf(c), seats: c.min, max: baseOf(c)} })
		return
	}
	s.apportionTo(clusters, added, func(c *candidate) party { return party{weight: c.capacity, max: c.max - baseOf(c)} })
	for _, c := range clusters {
		c.share += baseOf(c)
	}
}

// fewest returns the fewest clusters that can fit total replicas, preferring those that have a share.
// It sets the others' shares to zero.
func (s *scheduler) fewest(clusters []*candidate, total int64) []*candidate {
	// Unless the placement changed, scaling down raises no share and scaling up empties no cluster.
	shrinking := total <= sum(clusters, baseOf)
	capacity, needed := maxOf, minOf
	switch {
	case s.PlacementChanged:
	case shrinking:
		capacity = baseOf
	default:
		needed = baseOf
	}
	slices.SortFunc(clusters, func(a, b *candidate) int {
		if order := cmp.Or(trueFirst(needed(a) > 0, needed(b) > 0), cmp.Compare(b.previous, a.previous), trueFirst(b.avoided, a.avoided),
			cmp.Compare(b.max, a.max)); order != 0 {
			return order
		}
		return compareMerit(a, b)
	})
	n := 0
	for ; n < len(clusters) && (total > 0 || needed(clusters[n]) > 0); n++ {
		total -= capacity(clusters[n])
	}
	for _, c := range clusters[n:] {
		c.share = 0
	}
	return clusters[:n]
}

// apportionTo divides total among the clusters with apportion. The function as gives each cluster's weight and bounds.
func (s *scheduler) apportionTo(clusters []*candidate, total int64, as func(*candidate) party) {
	direction := s.tieDirection()
	parties := make([]party, len(clusters))
	for i, c := range clusters {
		parties[i] = as(c)
		parties[i].order = direction * c.index
	}
	apportion(parties, total)
	for i, c := range clusters {
		c.share = parties[i].seats
	}
}

// tieDirection is 1 if ties go to the first cluster by name, and -1 if they go to the last. It depends on the template's UID,
// so that the odd replicas of many templates do not pile up in one cluster.
func (s *scheduler) tieDirection() int {
	return 1 - 2*int(crc32.ChecksumIEEE([]byte(s.Spec.Resource.UID))&1)
}

// whyShare explains a divided share, which may be none.
func (s *scheduler) whyShare(c *candidate) string {
	why := fmt.Sprintf("its weight is %d", c.weight)
	if s.byCapacity() {
		why = fmt.Sprintf("it has capacity for %d", c.previous+c.capacity)
	}
	if c.tier > 0 {
		why += fmt.Sprintf(", in overflow tier %d", c.tier)
	}
	switch {
	case c.share == 0:
		return why + ", but the replicas all went to others"
	case c.barrier != nil && c.share == c.stored:
		return why + ", but it gains none, because " + whyBarred(c)
	case c.share == c.min:
		return fmt.Sprintf("%s, and it must have at least %d", why, c.min)
	case c.share == c.max && (!s.byCapacity() || c.max < c.previous+c.capacity):
		return fmt.Sprintf("%s, and it may have at most %d", why, c.max)
	default:
		return why
	}
}
