package schedule

import "slices"

// Meeting several constraints at once is a set cover problem, so the search is bounded. It gives up after it has looked at
// searchBudget clusters, plus searchBudgetPerCluster for each candidate.
const (
	searchBudget           = 100_000
	searchBudgetPerCluster = 50
)

// selection is a set of clusters, with a tally of the groups that they are in.
type selection struct {
	dimensions []dimension
	members    []*candidate
	tally      [][]int32 // members, by dimension and group
	used       []int     // groups that have a member, by dimension
	budget     int
}

func (s *spread) newSelection() *selection {
	sel := &selection{dimensions: s.dimensions, used: make([]int, len(s.dimensions))}
	for _, d := range s.dimensions {
		sel.tally = append(sel.tally, make([]int32, d.groups))
	}
	return sel
}

func (s *selection) add(c *candidate) {
	s.members = append(s.members, c)
	for i := range s.dimensions {
		s.used[i] += s.opens(c, i)
		for _, group := range s.dimensions[i].of(c) {
			s.tally[i][group]++
		}
	}
}

func (s *selection) dropLast() {
	c := s.members[len(s.members)-1]
	s.members = s.members[:len(s.members)-1]
	for i := range s.dimensions {
		for _, group := range s.dimensions[i].of(c) {
			s.tally[i][group]--
		}
		s.used[i] -= s.opens(c, i)
	}
}

// opens counts the groups of a dimension in which the cluster would be the first.
func (s *selection) opens(c *candidate, dimension int) (n int) {
	for _, group := range s.dimensions[dimension].of(c) {
		if s.tally[dimension][group] == 0 {
			n++
		}
	}
	return n
}

// exceeded returns a dimension whose maximum the cluster would pass, or -1.
func (s *selection) exceeded(c *candidate) int {
	for i := range s.dimensions {
		if s.used[i]+s.opens(c, i) > s.dimensions[i].max {
			return i
		}
	}
	return -1
}

// helps says whether the cluster brings some unmet minimum closer.
func (s *selection) helps(c *candidate) bool {
	for i := range s.dimensions {
		if s.used[i] < s.dimensions[i].min && s.opens(c, i) > 0 {
			return true
		}
	}
	return false
}

// complete says whether every minimum is met.
func (s *selection) complete() bool {
	for i := range s.dimensions {
		if s.used[i] < s.dimensions[i].min {
			return false
		}
	}
	return true
}

// reachable says whether adding that many more clusters could, in the best case, meet every minimum.
func (s *selection) reachable(more int) bool {
	for i := range s.dimensions {
		if d := &s.dimensions[i]; d.perCluster {
			more = min(more, d.max-s.used[i])
		}
	}
	for i := range s.dimensions {
		if d := &s.dimensions[i]; d.min-s.used[i] > more*d.widest {
			return false
		}
	}
	return true
}

// extend adds the best ranked clusters that meet every minimum. It first tries to add no more than few clusters, and then any
// number. If it finds no solution, it reports false and leaves the selection as it was.
func (s *selection) extend(ranked []*candidate, few int) bool {
	within := func(limit int) bool {
		s.budget = searchBudget + searchBudgetPerCluster*len(ranked)
		return s.search(ranked, limit)
	}
	return few < len(ranked) && within(few) || within(len(ranked))
}

func (s *selection) search(ranked []*candidate, limit int) bool {
	if s.complete() {
		return true
	}
	if !s.reachable(min(limit, len(ranked))) {
		return false
	}
	var failed []*candidate
	for i, c := range ranked {
		s.budget -= 1 + len(failed)
		if s.budget < 0 {
			return false
		}
		if !s.helps(c) || s.exceeded(c) >= 0 || slices.ContainsFunc(failed, func(f *candidate) bool { return s.alike(f, c) }) {
			continue
		}
		s.add(c)
		if s.search(ranked[i+1:], limit-1) {
			return true
		}
		s.dropLast()
		failed = append(failed, c)
	}
	return false
}

// alike says whether two clusters are in the same groups. If the search fails with one of them, it would fail with the other too.
func (s *selection) alike(a, b *candidate) bool {
	for i := range s.dimensions {
		if d := &s.dimensions[i]; !d.perCluster && !slices.Equal(d.of(a), d.of(b)) {
			return false
		}
	}
	return true
}
