package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Schedule chooses a template's clusters and their shares. It keeps existing shares wherever the placement allows, so it can be
// called on every event: given its own Result as the previous shares, it moves nothing.
func Schedule(in Input) Result {
	if len(in.Ended) > 0 {
		return newScheduler(in).aroundEnded()
	}
	return newScheduler(in).schedule()
}

func (s *scheduler) schedule() Result {
	if s.divided() && s.Spec.Replicas == 0 {
		if s.Rebalance {
			s.Group = ""
		}
		return s.stay(nil, "there are no replicas to divide")
	}
	kept := s.survivors()
	if s.divided() && s.settled(kept) {
		return s.stay(kept, "divided shares move only when the placement or the replicas change, or on a rebalance")
	}

	groups, current := s.groups()
	var failed []*attempt
	for i := range groups {
		at := (current + i) % len(groups)
		// Do not wrap around to an earlier group while the group in use has eligible clusters, and shares that can stay.
		if at < current && len(kept) > 0 && failed[0].failure.Reason == Unschedulable {
			break
		}
		s.fallingBack = at > 0 && (s.inUse(groups[at]) || len(kept) == 0 || failed[0].failure.Reason == NoClusterFit)
		a := s.place(groups[at])
		if a.failure == nil {
			return Result{Shares: a.shares(), Group: a.group, explain: a.verdicts}
		}
		failed = append(failed, a)
	}
	return s.fail(failed, kept)
}

// Stay keeps a template on those of its clusters that are still in the fleet, whatever its placement says.
func Stay(in Input, why string) Result {
	s := newScheduler(in)
	return s.stay(s.survivors(), why)
}

// scheduler is the state of one call of Schedule.
type scheduler struct {
	Input
	placement *policyv1alpha1.Placement
	strategy  strategy
	// ended names the clusters in Input.Ended.
	ended sets.Set[string]
	// fallingBack is true while a later affinity group is tried that is in use, or that is the template's only way to run.
	fallingBack bool
}

func newScheduler(in Input) *scheduler {
	s := &scheduler{Input: in, placement: cmp.Or(in.Spec.Placement, &policyv1alpha1.Placement{})}
	if len(in.Ended) > 0 {
		s.ended = namesOf(in.Ended)
	}
	if s.HasReplicas {
		s.strategy = strategyOf(s.placement.ReplicaScheduling)
	}
	if !slices.ContainsFunc(s.placement.ClusterAffinities, s.inUse) {
		s.Group = ""
	}
	if in.Limit.Limits() && slices.ContainsFunc(in.Spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return s.outside(share.Name) }) {
		s.PlacementChanged, s.PlacementEdited = true, true
	}
	return s
}

func (s *scheduler) inUse(group policyv1alpha1.ClusterAffinityTerm) bool {
	return group.AffinityName == s.Group
}

// groups returns the affinity groups and the position of the one to try first.
// A placement without clusterAffinities is one group with no name.
func (s *scheduler) groups() ([]policyv1alpha1.ClusterAffinityTerm, int) {
	groups := s.placement.ClusterAffinities
	switch {
	case len(groups) == 0:
		only := cmp.Or(s.placement.ClusterAffinity, &policyv1alpha1.ClusterAffinity{})
		return []policyv1alpha1.ClusterAffinityTerm{{ClusterAffinity: *only}}, 0
	case s.Rebalance || s.Group == "":
		return groups, 0
	default:
		return groups, slices.IndexFunc(groups, s.inUse)
	}
}

// position finds a cluster in Clusters.
func (s *scheduler) position(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Clusters, name, func(c *clusterv1alpha1.Cluster, name string) int {
		return strings.Compare(c.Name, name)
	})
}

// present says whether a cluster is in the fleet, and is not leaving it.
func (s *scheduler) present(name string) bool {
	i, ok := s.position(name)
	return ok && s.Clusters[i].DeletionTimestamp == nil
}

// outside says whether a cluster is in the fleet, and the namespace may not use it.
func (s *scheduler) outside(name string) bool {
	i, ok := s.position(name)
	return ok && !s.Limit.Allows(s.Clusters[i])
}

// survivors returns the previous shares that could stay where they are.
func (s *scheduler) survivors() []workv1alpha2.TargetCluster {
	var kept []workv1alpha2.TargetCluster
	for _, share := range s.Spec.Clusters {
		if s.present(share.Name) && !s.evictedFrom(share.Name) {
			kept = append(kept, share)
		}
	}
	slices.SortFunc(kept, func(a, b workv1alpha2.TargetCluster) int { return strings.Compare(a.Name, b.Name) })
	return kept
}

// settled says whether divided shares have no cause to move.
func (s *scheduler) settled(kept []workv1alpha2.TargetCluster) bool {
	var total int64
	for _, share := range kept {
		total += int64(share.Replicas)
	}
	return !s.PlacementChanged && !s.Rebalance && total == int64(s.Spec.Replicas) && !slices.ContainsFunc(kept, s.outgrown)
}

// stay returns a Result for shares that needed no scheduling. The filters run only if Verdicts is called.
func (s *scheduler) stay(shares []workv1alpha2.TargetCluster, why string) Result {
	return Result{Shares: shares, Group: s.Group, explain: func() []Verdict {
		groups, current := s.groups()
		s.fallingBack = current > 0
		if len(shares) > 0 { // A full attempt explains more, such as weights and capacity. Use it if it gives the same shares.
			if a := s.place(groups[current]); a.failure == nil && equality.Semantic.DeepEqual(a.shares(), shares) {
				return a.verdicts()
			}
		}
		a, _ := s.filter(groups[current])
		return a.verdictsKeeping(shares, why)
	}}
}

// fail combines the failed attempts into a Result. The first attempt is that of the affinity group in use.
func (s *scheduler) fail(failed []*attempt, kept []workv1alpha2.TargetCluster) Result {
	failure, explained := &Failure{Reason: NoClusterFit}, failed[0]
	messages := make([]string, len(failed))
	for i, a := range failed {
		messages[i] = a.failure.Message + a.shortages()
		if a.group != "" {
			messages[i] = fmt.Sprintf("affinity group %s: %s", a.group, messages[i])
		}
		if a.failure.Reason == Unschedulable && failure.Reason != Unschedulable {
			failure.Reason, explained = Unschedulable, a
		}
	}
	failure.Message = fmt.Sprintf("%.*s", maxMessage, abridge(messages[:min(len(messages), maxListed)], len(messages)))

	result := Result{Failure: failure}
	if failure.Reason == NoClusterFit && !s.PlacementEdited && !s.divided() {
		// A duplicated template leaves any cluster that has stopped matching its unchanged placement, even its last cluster.
		kept = slices.DeleteFunc(kept, func(share workv1alpha2.TargetCluster) bool {
			i, _ := s.position(share.Name)
			return !slices.ContainsFunc(failed, func(a *attempt) bool { return a.candidates[i].tier >= 0 })
		})
	}
	if len(kept) > 0 {
		result.Shares, result.Group = kept, s.Group
	}
	for i := 0; i < len(kept) && !s.divided(); i++ {
		kept[i].Replicas = s.Spec.Replicas
	}
	result.explain = func() []Verdict { return explained.verdictsKeeping(result.Shares, explained.failure.Message) }
	return result
}

// place tries one affinity group: filter, measure, spread, divide.
func (s *scheduler) place(group policyv1alpha1.ClusterAffinityTerm) *attempt {
	a, eligible := s.filter(group)
	if len(eligible) == 0 {
		a.failure = &Failure{NoClusterFit, a.refusals(s.Limit)}
		return a
	}
	err := s.assign(eligible)
	if err != nil {
		a.failure = &Failure{Unschedulable, err.Error()}
	}
	if lack, ok := errors.AsType[tooLittle](err); ok {
		s.markShort(eligible, lack.needed)
	}
	return a
}

// tooLittle is a failure that more capacity might cure, in the clusters that have capacity for fewer than needed.
type tooLittle struct {
	error
	needed int64
}

// markShort marks the clusters that take fewer than needed because of their capacity, and not because of a limit or a taint.
func (s *scheduler) markShort(eligible []*candidate, needed int64) {
	whyShort, whyTooSmall := s.whyShort, s.whyTooSmall
	for _, c := range eligible {
		switch {
		case len(s.Spec.Components) > 0 && c.capacity == 0 && !c.hasShare:
			c.short = whyTooSmall
		case s.byCapacity() && c.max < needed && c.max == c.previous+c.capacity:
			c.short = whyShort
		}
	}
}

// assign gives the eligible clusters their shares. It may try several rankings. If all fail, it returns the error of the first.
func (s *scheduler) assign(eligible []*candidate) error {
	spread := newSpread(s.placement.SpreadConstraints, eligible, len(s.Clusters))
	if err := spread.enoughGroups(eligible, "match"); err != nil {
		return err
	}
	s.measure(eligible, spread.limited())
	usable, receivers := eligible, len(eligible)
	if s.divided() {
		receivers = int(s.Spec.Replicas)
		usable = s.dropUnusable(eligible)
		if len(usable) == 0 {
			return tooLittle{s.shortfall(eligible), 1}
		}
		if err := spread.enoughGroups(usable, "can take a replica"); err != nil {
			return tooLittle{err, 1}
		}
	}
	if len(s.Spec.Components) > 0 && len(s.placement.SpreadConstraints) > 0 {
		usable = s.dropTooSmall(eligible)
		if len(usable) == 0 {
			return tooLittle{errors.New("no cluster that may be used has capacity for all the components together"), 1}
		}
		if err := spread.enoughGroups(usable, "have capacity for all the components"); err != nil {
			return tooLittle{err, 1}
		}
	}
	if !spread.limited() {
		return s.share(usable, spread)
	}

	var first error
	for _, rank := range []func([]*candidate){rankByPreference, rankByCapacity, spread.rankByGroupCapacity} {
		rank(usable)
		chosen, err := spread.choose(usable, receivers)
		if err == nil {
			err = s.share(chosen, spread)
		}
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// share sets the share of each chosen cluster.
func (s *scheduler) share(chosen []*candidate, spread *spread) error {
	if s.divided() {
		if err := s.divide(chosen, spread); err != nil {
			return err
		}
		why := s.whyShare
		for _, c := range chosen {
			c.chosen, c.reason = c.share > 0, why
		}
		return nil
	}
	whole := because("it is eligible, and gets a whole copy")
	for _, c := range chosen {
		c.chosen, c.share, c.reason = true, int64(s.Spec.Replicas), whole
	}
	return nil
}
