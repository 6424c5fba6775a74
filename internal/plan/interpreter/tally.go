package interpreter

import (
	"cmp"
	"slices"
)

// tally adds up the counts of the members that the mode says to count.
type tally[S any] struct {
	members []member[S]
	// asked is how many replicas the template assigns to these members, and wanted is the sum of their copies' spec.replicas.
	// They differ where an override or a member's autoscaler has set replicas.
	asked, wanted int32
}

// tally selects the members to count. That is all of them, except in WeakestMember mode, where it is the member with the lowest
// strength. Members that have not settled are preferred.
func (s *statusSet[S]) tally(strength func(S) int32) tally[S] {
	t := tally[S]{members: s.members}
	weakest := s.Mode == WeakestMember && len(s.members) > 0
	if weakest {
		candidates := slices.DeleteFunc(slices.Clone(s.members), member[S].settled)
		if len(candidates) == 0 {
			candidates = s.members
		}
		t.members = []member[S]{slices.MinFunc(candidates, func(a, b member[S]) int {
			return cmp.Compare(strength(a.status), strength(b.status))
		})}
	}
	if s.Mode == Summed || s.specReplicas == nil {
		return t
	}
	for _, m := range t.members {
		t.asked += m.Replicas
		if m.Current && m.SpecReplicas != nil {
			t.wanted += *m.SpecReplicas
		} else {
			t.wanted += m.Replicas
		}
	}
	if weakest && s.Placed {
		t.asked = *s.specReplicas // One member stands for all, even if it runs only a part.
	}
	return t
}

func (t tally[S]) sum(count func(S) int32) int32 {
	var total int32
	for _, m := range t.members {
		total += count(m.status)
	}
	return total
}

// replicas sums a count that tools compare with spec.replicas, and rescales it to the template's replicas. The result is below,
// equal to or above t.asked exactly when the sum is below, equal to or above t.wanted.
func (t tally[S]) replicas(count func(S) int32) int32 {
	total := t.sum(count)
	if total >= t.wanted {
		return t.asked + total - t.wanted
	}
	return int32(int64(total) * int64(t.asked) / int64(t.wanted))
}

// updated returns a count of the pods that run the template as it is written. After a failed rollout it leaves out the members that
// are behind, or kubectl would take their pods of an earlier revision for a finished rollout.
func (s *statusSet[S]) updated(t tally[S], total func(tally[S], func(S) int32) int32, count func(S) int32) int32 {
	if s.Stalled != "" {
		t.members = slices.DeleteFunc(slices.Clone(t.members), func(m member[S]) bool { return !m.Current })
	}
	return total(t, count)
}
