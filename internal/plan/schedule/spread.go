package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// spread is a placement's spread constraints, applied to its eligible clusters.
type spread struct {
	dimensions []dimension
}

// dimension is one constraint. Its groups, such as the regions, are numbered from zero.
type dimension struct {
	noun     string
	min, max int
	groups   int // how many there are
	widest   int // the most groups that one cluster is in
	// memberships lists each cluster's groups in turn, and spans finds them by candidate.index. Neither contains a pointer, so
	// a large fleet gives the garbage collector nothing to scan.
	memberships []int32
	spans       []span
	// perCluster says that each cluster is a group of its own.
	perCluster bool
}

type span struct{ start, end int32 }

// of returns the groups that a cluster is in.
func (d *dimension) of(c *candidate) []int32 {
	at := d.spans[c.index]
	return d.memberships[at.start:at.end]
}

func newSpread(constraints []policyv1alpha1.SpreadConstraint, eligible []*candidate, fleet int) *spread {
	s := &spread{}
	for _, k := range constraints {
		s.dimensions = append(s.dimensions, newDimension(k, eligible, fleet))
	}
	return s
}

func newDimension(k policyv1alpha1.SpreadConstraint, eligible []*candidate, fleet int) dimension {
	d := dimension{
		noun: nounOf(k), min: int(ptr.Deref(k.MinGroups, 1)), max: cmp.Or(int(ptr.Deref(k.MaxGroups, 0)), math.MaxInt32),
		spans: make([]span, fleet), perCluster: nounOf(k) == string(policyv1alpha1.SpreadByFieldCluster),
	}
	numbers := map[string]int32{}
	all := make([]int32, 0, len(eligible))
	var buffer [1]string
	for _, c := range eligible {
		start := len(all)
		for _, name := range groupsOf(c.cluster, k, buffer[:0]) {
			number, ok := numbers[name]
			if !ok {
				number = int32(d.groups)
				d.groups++
				if !d.perCluster { // cluster names are unique, so this one is never looked up again
					numbers[name] = number
				}
			}
			if !slices.Contains(all[start:], number) {
				all = append(all, number)
			}
		}
		d.spans[c.index] = span{int32(start), int32(len(all))}
		d.widest = max(d.widest, len(all)-start)
	}
	d.memberships = all
	return d
}

// groupsOf returns the groups that a cluster is in: one, none, or several zones. It may append to buffer, which must be empty.
func groupsOf(c *clusterv1alpha1.Cluster, k policyv1alpha1.SpreadConstraint, buffer []string) []string {
	name := c.Name
	switch {
	case k.SpreadByLabel != "":
		name = c.Labels[k.SpreadByLabel]
	case k.SpreadByField == policyv1alpha1.SpreadByFieldZone:
		return affinity.Zones(c)
	case k.SpreadByField == policyv1alpha1.SpreadByFieldRegion:
		name = c.Spec.Region
	case k.SpreadByField == policyv1alpha1.SpreadByFieldProvider:
		name = c.Spec.Provider
	}
	if name == "" {
		return nil
	}
	return append(buffer, name)
}

func nounOf(k policyv1alpha1.SpreadConstraint) string {
	if k.SpreadByLabel != "" {
		return k.SpreadByLabel + " label"
	}
	return string(cmp.Or(k.SpreadByField, policyv1alpha1.SpreadByFieldCluster))
}

// limited says whether some maxGroups forces a choice among the clusters.
func (s *spread) limited() bool {
	return slices.ContainsFunc(s.dimensions, func(d dimension) bool { return d.max < d.groups })
}

// enoughGroups fails if even all the candidates together miss a minGroups.
// The verb ends the error, as in "3 regions wanted, 2 match".
func (s *spread) enoughGroups(candidates []*candidate, verb string) error {
	all := s.newSelection()
	for _, c := range candidates {
		if all.complete() {
			return nil
		}
		all.add(c)
	}
	for i, d := range s.dimensions {
		if all.used[i] < d.min {
			return fmt.Errorf("spec.placement.spreadConstraints[%d].minGroups: %d %ss wanted, %d %s", i, d.min, d.noun, all.used[i], verb)
		}
	}
	return nil
}

// choose takes the best ranked clusters that meet every minGroups, then as many more as every maxGroups allows. At most
// receivers clusters will get a replica, so it first tries to meet the minimums with that many.
func (s *spread) choose(ranked []*candidate, receivers int) ([]*candidate, error) {
	sel := s.newSelection()
	if !sel.extend(ranked, receivers) {
		return nil, errors.New("spec.placement.spreadConstraints: found no set of eligible clusters that meets all of them at once")
	}
	why := func(c *candidate) string {
		i := sel.exceeded(c)
		return fmt.Sprintf("spreadConstraints[%d] allows at most %d by %s, and others rank higher", i, s.dimensions[i].max, s.dimensions[i].noun)
	}
	core := make(map[*candidate]bool, len(sel.members))
	for _, c := range sel.members {
		core[c] = true
	}
	for _, c := range ranked {
		switch {
		case core[c]:
		case sel.exceeded(c) < 0:
			sel.add(c)
		default:
			c.reason = why
		}
	}
	return sel.members, nil
}

// cover returns the best ranked clusters that must be added to those with a minimum share in order to meet every minGroups. It
// returns no more than limit of them, even if that is not enough.
func (s *spread) cover(ranked []*candidate, limit int) []*candidate {
	sel := s.newSelection()
	for _, c := range ranked {
		if c.min > 0 {
			sel.add(c)
		}
	}
	given := len(sel.members)
	sel.extend(ranked, limit)
	return sel.members[given:min(len(sel.members), given+limit)]
}

// rankByGroupCapacity is the last resort. It puts first the clusters whose groups, such as their region, have the most capacity
// in total. Only the constraints whose maxGroups forces a choice count.
func (s *spread) rankByGroupCapacity(candidates []*candidate) {
	capacity := make(map[*candidate]int64, len(candidates))
	for _, d := range s.dimensions {
		if d.perCluster || d.max >= d.groups {
			continue
		}
		total := make([]int64, d.groups)
		for _, c := range candidates {
			total[d.of(c)[0]] += c.max
		}
		for _, c := range candidates {
			capacity[c] += total[d.of(c)[0]]
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(capacity[b], capacity[a]) })
}
