package failover

import (
	"fmt"
	"slices"

	"github.com/skein-dev/skein/internal/plan/schedule"
)

// mayDisturb reports whether the disruption budget lets a move take replicas from a cluster. See Budget.Take.
func (s *step) mayDisturb(cluster string) bool {
	if s.budget == nil {
		s.budget = s.computeBudget()
	}
	allowed := s.budget.Take(cluster)
	if !allowed && !slices.Contains(s.delayed, cluster) {
		s.delayed = append(s.delayed, cluster)
	}
	return allowed
}

// blockedMessage describes the moves that the budget has refused, or returns "" if there are none.
func (s *step) blockedMessage() string {
	if len(s.delayed) == 0 {
		return ""
	}
	from := s.delayed[0]
	if more := len(s.delayed) - 1; more > 0 {
		from += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("The move from %s waits: %s. It goes on when fewer are unavailable, or the budget is raised", from, s.budget)
}

// pace reduces the scheduler's result to the part of the move that the disruption budget allows.
// It reports whether any of the move is left for later.
func (s *step) pace() bool {
	if s.Failure != nil || len(s.Shares) == 0 {
		return false
	}
	losers := slices.DeleteFunc(s.larger(s.previous, s.Shares), func(lost share) bool { return s.cluster(lost.Name) == nil })
	kept := slices.DeleteFunc(slices.Clone(losers), func(lost share) bool { return s.mayDisturb(lost.Name) })
	if len(kept) == 0 {
		return false
	}
	in := s.request()
	if s.divided() {
		in.Spec.Clusters = s.giveBackReplicas(kept)
	} else {
		in.Spec.Clusters = s.giveBackCopies(kept, len(losers)-len(kept))
	}
	s.Result = schedule.Stay(in, "the disruption budget delays the rest of the move")
	return true
}

// giveBackReplicas undoes part of a divided move. It returns the new shares, except that the replicas which the kept clusters
// would lose are taken back from the clusters that would gain. Any further loss is a scale-down and not a move, so it stands.
func (s *step) giveBackReplicas(kept []share) []share {
	replicas := map[string]int32{}
	for _, to := range s.Shares {
		replicas[to.Name] = to.Replicas
	}
	for _, loser := range kept {
		for _, gainer := range slices.Backward(s.Shares) {
			had, _ := shareOf(s.previous, gainer.Name)
			n := max(0, min(loser.Replicas-replicas[loser.Name], replicas[gainer.Name]-had))
			replicas[loser.Name] += n
			replicas[gainer.Name] -= n
		}
	}
	var shares []share
	for name, n := range replicas {
		if n > 0 {
			shares = append(shares, share{Name: name, Replicas: n})
		}
	}
	return shares
}

// giveBackCopies undoes part of a duplicated move. It returns the new shares, except that each kept cluster takes the place of
// a newly chosen one. Enough new clusters remain to replace the released ones, which the budget has let go.
func (s *step) giveBackCopies(kept []share, released int) []share {
	gainers := s.larger(s.Shares, s.previous)
	waiting := gainers[min(len(gainers), max(released, len(gainers)-len(kept))):]
	shares := slices.DeleteFunc(slices.Clone(s.Shares), func(to share) bool {
		_, waits := shareOf(waiting, to.Name)
		return waits
	})
	for _, loser := range kept {
		whole := s.Shares[0]
		whole.Name = loser.Name
		shares = append(shares, whole)
	}
	return shares
}

// larger returns the shares in of whose cluster is missing from than or, for a divided workload, has fewer replicas there.
func (s *step) larger(of, than []share) (found []share) {
	for _, one := range of {
		if other, hasShare := shareOf(than, one.Name); !hasShare || s.divided() && one.Replicas > other {
			found = append(found, one)
		}
	}
	return found
}
