package schedule

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A filter asks one question of a cluster. It returns why the cluster is refused, or nil.
type filter func(*candidate) reason

// filter starts an attempt at a group, and returns the clusters that pass every filter.
func (s *scheduler) filter(group policyv1alpha1.ClusterAffinityTerm) (*attempt, []*candidate) {
	a := &attempt{group: group.AffinityName, candidates: make([]candidate, len(s.Clusters))}
	for _, share := range s.Spec.Clusters {
		if i, ok := s.position(share.Name); ok {
			c := &a.candidates[i]
			c.hasShare, c.stored = true, int64(share.Replicas)
			c.favored = !s.Rebalance && !s.outgrown(share) || s.ended.Has(share.Name)
			if c.favored {
				c.previous = c.stored
			}
		}
	}
	filters := []filter{
		s.withinLimit(), // first, so that no other reason tells a team about a cluster that is not theirs
		notLeaving(),
		inGroup(group),
		s.notEvicted(),
		s.notRunAlready(),
		servesAPI(s.Spec.Resource, s.WillServe),
		s.taintsTolerated(),
		s.withPeers(),
		apartFrom(s.AntiAffinityPeers),
		hasSpreadKeys(s.placement.SpreadConstraints),
	}
	eligible := make([]*candidate, 0, len(s.Clusters))
	for i, cluster := range s.Clusters {
		c := &a.candidates[i]
		c.cluster, c.index = cluster, i
		for _, f := range filters {
			c.reason = f(c)
			if c.reason != nil {
				break
			}
		}
		c.eligible = c.reason == nil
		if c.eligible {
			c.avoided = s.untolerated(cluster, corev1.TaintEffectPreferNoSchedule) != nil
			eligible = append(eligible, c)
		}
	}
	return a, eligible
}

// Matches reports whether a cluster passes the filters that a placement sets for every template: it is in some
// affinity group, and has what the placement spreads by.
func Matches(placement *policyv1alpha1.Placement, cluster *clusterv1alpha1.Cluster) bool {
	return hasSpreadKeys(placement.SpreadConstraints)(&candidate{cluster: cluster}) == nil && InSomeGroup(placement, cluster)
}

// InSomeGroup reports whether any affinity group of a placement has a cluster, in any of its tiers.
func InSomeGroup(placement *policyv1alpha1.Placement, cluster *clusterv1alpha1.Cluster) bool {
	groups, _ := (&scheduler{placement: placement}).groups()
	return slices.ContainsFunc(groups, func(group policyv1alpha1.ClusterAffinityTerm) bool {
		return inGroup(group)(&candidate{cluster: cluster}) == nil
	})
}

// refuse makes a filter that refuses the clusters for which test returns true.
func refuse(test func(*candidate) bool, why reason) filter {
	return func(c *candidate) reason {
		if test(c) {
			return why
		}
		return nil
	}
}

func (s *scheduler) withinLimit() filter {
	return refuse(func(c *candidate) bool { return !s.Limit.Allows(c.cluster) }, func(*candidate) string { return s.Limit.Why() })
}

func notLeaving() filter {
	return refuse(func(c *candidate) bool { return c.cluster.DeletionTimestamp != nil }, because("it is leaving the fleet"))
}

// inGroup refuses the clusters outside an affinity group. It also sets candidate.tier to the first tier that matches the cluster.
func inGroup(group policyv1alpha1.ClusterAffinityTerm) filter {
	tiers := []affinity.Selector{affinity.New(&group.ClusterAffinity)}
	for i := range group.OverflowAffinities {
		tiers = append(tiers, affinity.New(&group.OverflowAffinities[i].ClusterAffinity))
	}
	return refuse(func(c *candidate) bool {
		c.tier = slices.IndexFunc(tiers, func(tier affinity.Selector) bool { return tier.Matches(c.cluster) })
		return c.tier < 0
	}, func(c *candidate) string {
		why, _ := tiers[0].Check(c.cluster)
		if group.AffinityName == "" {
			return why
		}
		return fmt.Sprintf("it is not in affinity group %s (%s)", group.AffinityName, why)
	})
}

func (s *scheduler) notEvicted() filter {
	return refuse(func(c *candidate) bool { return s.evictedFrom(c.cluster.Name) }, because("the workload is being evicted from it"))
}

func (s *scheduler) notRunAlready() filter {
	return refuse(func(c *candidate) bool { return !c.hasShare && s.ended.Has(c.cluster.Name) }, because("its copy has finished, and takes on nothing more"))
}

func (s *scheduler) evictedFrom(cluster string) bool {
	return slices.ContainsFunc(s.Spec.GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool {
		return t.FromCluster == cluster
	})
}

// servesAPI refuses the clusters that do not serve the template's kind. A cluster that already has a share always passes, and
// so does one that is being sent the CRD. While a cluster's APIs are not known, it passes only for the API groups that every
// cluster has. Any other kind waits for the cluster's report, because a share that was placed by mistake would stay.
func servesAPI(resource workv1alpha2.ObjectReference, willServe func(string) bool) filter {
	universal := slices.Contains([]string{"v1", "apps/v1", "batch/v1", "rbac.authorization.k8s.io/v1"}, resource.APIVersion)
	known := func(c *clusterv1alpha1.Cluster) bool {
		return len(c.Status.APIEnablements) > 0 &&
			meta.IsStatusConditionTrue(c.Status.Conditions, clusterv1alpha1.ConditionCompleteAPIEnablements)
	}
	return refuse(func(c *candidate) bool {
		return !c.hasShare && !reports(c.cluster, resource) && (!universal || known(c.cluster)) && (willServe == nil || !willServe(c.cluster.Name))
	}, func(c *candidate) string {
		if known(c.cluster) {
			return fmt.Sprintf("it does not serve %s %s", resource.APIVersion, resource.Kind)
		}
		return fmt.Sprintf("it has not reported yet whether it serves %s %s", resource.APIVersion, resource.Kind)
	})
}

func reports(c *clusterv1alpha1.Cluster, resource workv1alpha2.ObjectReference) bool {
	for _, api := range c.Status.APIEnablements {
		if api.GroupVersion == resource.APIVersion {
			return slices.ContainsFunc(api.Resources, func(r clusterv1alpha1.APIResource) bool { return r.Kind == resource.Kind })
		}
	}
	return false
}

// taintsTolerated refuses the clusters with a taint that is not tolerated. A cluster that already has a share is exempt,
// because evicting a workload is the job of package failover. It also sets candidate.barrier.
func (s *scheduler) taintsTolerated() filter {
	return refuse(func(c *candidate) bool {
		c.barrier = s.untolerated(c.cluster, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		return c.barrier != nil && !c.hasShare
	}, whyBarred)
}

func whyBarred(c *candidate) string {
	return fmt.Sprintf("its taint %s is not tolerated", c.barrier.ToString())
}

// untolerated returns a cluster's first taint that has one of the effects and is not tolerated now.
func (s *scheduler) untolerated(c *clusterv1alpha1.Cluster, effects ...corev1.TaintEffect) *corev1.Taint {
	for i := range c.Spec.Taints {
		taint := &c.Spec.Taints[i]
		if !slices.Contains(effects, taint.Effect) {
			continue
		}
		if until, forever := ToleratedUntil(s.placement.ClusterTolerations, taint); !forever && !until.After(s.Now) {
			return taint
		}
	}
	return nil
}

func tolerates(t corev1.Toleration, taint *corev1.Taint) bool {
	return t.ToleratesTaint(logr.Discard(), taint, true)
}

// ToleratedUntil returns when the longest of the tolerations that match a taint runs out, or the zero time if none matches.
func ToleratedUntil(tolerations []corev1.Toleration, taint *corev1.Taint) (until time.Time, forever bool) {
	for _, t := range tolerations {
		if !tolerates(t, taint) {
			continue
		}
		if t.TolerationSeconds == nil || taint.Effect != corev1.TaintEffectNoExecute || taint.TimeAdded == nil {
			return time.Time{}, true
		}
		// The bounds keep a Duration from overflowing.
		if end := taint.TimeAdded.Add(time.Duration(min(max(*t.TolerationSeconds, 0), math.MaxInt32)) * time.Second); end.After(until) {
			until = end
		}
	}
	return until, false
}

// withPeers keeps a workload in the clusters that run other workloads of its affinity group. If there are none, or all those
// clusters have left the fleet or the Tenant, the workload may go anywhere.
func (s *scheduler) withPeers() filter {
	placed := slices.ContainsFunc(s.AffinityPeers.UnsortedList(), func(name string) bool { return s.present(name) && !s.outside(name) })
	return refuse(
		func(c *candidate) bool { return placed && !s.AffinityPeers.Has(c.cluster.Name) },
		because("it runs no workload of the same affinity group"))
}

func apartFrom(peers sets.Set[string]) filter {
	return refuse(
		func(c *candidate) bool { return peers.Has(c.cluster.Name) },
		because("it runs a workload of the same anti-affinity group"))
}

func hasSpreadKeys(constraints []policyv1alpha1.SpreadConstraint) filter {
	lacking := func(c *candidate) int {
		var buffer [1]string
		return slices.IndexFunc(constraints, func(k policyv1alpha1.SpreadConstraint) bool {
			return len(groupsOf(c.cluster, k, buffer[:0])) == 0
		})
	}
	return refuse(
		func(c *candidate) bool { return lacking(c) >= 0 },
		func(c *candidate) string {
			return fmt.Sprintf("it has no %s to spread by", nounOf(constraints[lacking(c)]))
		})
}
