package schedule

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// aroundEnded schedules a template that has run to its end in some clusters. Those keep their shares, and only the rest can move.
func (s *scheduler) aroundEnded() Result {
	pinned := slices.DeleteFunc(slices.Clone(s.Spec.Clusters), func(share workv1alpha2.TargetCluster) bool {
		return !s.ended.Has(share.Name) || !s.present(share.Name)
	})
	var rest Result
	switch {
	case s.divided():
		rest = s.divideRest()
	case s.Running == 0:
		rest = s.stay(nil, "every copy has finished, and a new one would run again")
	default:
		rest = s.duplicateRest(len(s.Ended) - len(pinned))
	}

	result := Result{Shares: append(s.unended(rest.Shares), pinned...), Group: rest.Group, Failure: rest.Failure}
	slices.SortFunc(result.Shares, func(a, b workv1alpha2.TargetCluster) int { return strings.Compare(a.Name, b.Name) })
	if len(result.Shares) == len(pinned) {
		result.Group = s.Group
	}
	result.explain = func() []Verdict {
		verdicts, chosen := rest.Verdicts(), namesOf(result.Shares)
		for i, v := range verdicts {
			if v.Chosen && !chosen.Has(v.Cluster) {
				verdicts[i] = Verdict{Cluster: v.Cluster, Reason: "it would take the place of a copy that has finished, and run that again"}
			}
		}
		for _, share := range pinned {
			i, _ := s.position(share.Name)
			verdicts[i] = Verdict{Cluster: share.Name, Chosen: true, Replicas: share.Replicas, Reason: "it keeps its share: its copy has finished, and would run again if it were moved"}
		}
		return verdicts
	}
	return result
}

// divideRest divides the replicas that have not ended among the other clusters. A lower count takes no running copy away, since
// the completions that it has left would be lost.
func (s *scheduler) divideRest() Result {
	in := s.withFewerGroups(len(s.Ended))
	in.Spec.Clusters = s.unended(in.Spec.Clusters)
	if s.Spec.Replicas == 0 {
		paused := s.survivors()
		for i := range paused {
			paused[i].Replicas = 0
		}
		return s.stay(paused, "there are no replicas to divide, and its copy has completions left")
	}
	for _, share := range s.Ended {
		in.Spec.Replicas -= share.Replicas
	}
	in.Spec.Replicas = max(in.Spec.Replicas, int32(s.Running))
	for _, constraint := range in.Spec.Placement.SpreadConstraints {
		if constraint.WithDefaults().SpreadByField == policyv1alpha1.SpreadByFieldCluster {
			lower(constraint.MaxGroups, len(s.Ended))
		}
	}
	return newScheduler(in).schedule()
}

// duplicateRest chooses clusters as usual, and then leaves out a new one for each ended copy whose cluster was not chosen. Enough
// remain for the copies that still run. Departed is how many of the ended ones were in clusters that have left the fleet.
func (s *scheduler) duplicateRest(departed int) Result {
	result := newScheduler(s.withFewerGroups(departed)).schedule()
	others := s.unended(result.Shares)
	displaced := len(s.Ended) - (len(result.Shares) - len(others))
	surplus, had := min(displaced, len(others)-s.Running), namesOf(s.Spec.Clusters)
	for i := len(others) - 1; i >= 0 && surplus > 0; i-- {
		if !had.Has(others[i].Name) {
			others, surplus = slices.Delete(others, i, i+1), surplus-1
		}
	}
	result.Shares = others
	return result
}

// withFewerGroups returns the input with a spec of its own, in which n copies that have ended count towards each minGroups.
func (s *scheduler) withFewerGroups(n int) Input {
	in, spec := s.Input, *s.Spec
	in.Spec, spec.Placement = &spec, s.placement.DeepCopy()
	for _, constraint := range spec.Placement.SpreadConstraints {
		lower(constraint.MinGroups, n)
	}
	return in
}

// lower takes n from a bound on the number of groups, if there is one, but leaves at least 1.
func lower(bound *int32, n int) {
	if bound != nil && *bound > 1 {
		*bound = max(1, *bound-int32(n))
	}
}

// unended returns a copy of shares without those that have ended.
func (s *scheduler) unended(shares []workv1alpha2.TargetCluster) []workv1alpha2.TargetCluster {
	return slices.DeleteFunc(slices.Clone(shares), func(share workv1alpha2.TargetCluster) bool { return s.ended.Has(share.Name) })
}

func namesOf(shares []workv1alpha2.TargetCluster) sets.Set[string] {
	names := make(sets.Set[string], len(shares))
	for _, share := range shares {
		names.Insert(share.Name)
	}
	return names
}
