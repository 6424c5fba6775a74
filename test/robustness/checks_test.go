package robustness

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

type promise struct {
	name string
	// always marks a promise that holds at every moment. The others hold once the fleet is at rest.
	always bool
}

var (
	durability   = promise{"durability", true}
	untouched    = promise{"untouched", true}
	noPanic      = promise{"no panic", true}
	staging      = promise{"staging", true}
	recovery     = promise{"recovery", false}
	placement    = promise{"placement", false}
	delivery     = promise{"delivery", false}
	noOrphans    = promise{"no orphans", false}
	honestStatus = promise{"honest status", false}
	quiet        = promise{"quiet", false}
)

// A breach is a promise broken.
type breach struct {
	promise promise
	detail  string
}

func (b breach) Error() string { return fmt.Sprintf("check %q: %s", b.promise.name, b.detail) }

func (p promise) broken(format string, args ...any) error {
	return breach{p, fmt.Sprintf(format, args...)}
}

// check returns the breaches of the first promise that has any. Each check relies on those before it.
func (w *world) check() error {
	for _, check := range []func() []error{
		w.checkDurability, w.checkUntouched, w.checkRecovery, w.checkPlacement, w.checkRollouts,
		w.checkDelivery, w.checkOrphans, w.checkSnapshots, w.checkStatus,
	} {
		if err := errors.Join(check()...); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) checkDurability() (errs []error) {
	for r := range sets.KeySet(w.ledger).Union(sets.KeySet(w.hub)) {
		errs = append(errs, w.ledger.read(r, content(w.hub[r])))
	}
	return errs
}

func (w *world) checkUntouched() (errs []error) {
	for at, planted := range w.unmanaged {
		switch now := w.held[at]; {
		case now == nil || now.GetUID() != planted.GetUID():
			errs = append(errs, untouched.broken("%s, which is not Skein's, was deleted", at))
		case now.GetResourceVersion() != planted.GetResourceVersion():
			errs = append(errs, untouched.broken("%s, which is not Skein's, was written, and holds %s", at, content(now)))
		}
	}
	return errs
}

func (w *world) checkRecovery() (errs []error) {
	for _, cluster := range all[*clusterv1alpha1.Cluster](w) {
		errs = append(errs, checkReady(cluster))
	}
	return errs
}

func checkReady(cluster *clusterv1alpha1.Cluster) error {
	switch {
	case cluster.DeletionTimestamp != nil:
		return recovery.broken("%s has not finished leaving", cluster.Name)
	case !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady):
		return recovery.broken("%s is not ready: %v", cluster.Name, cluster.Status.Conditions)
	case slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key != taintKey }):
		return recovery.broken("%s is ready, but has the taints %v", cluster.Name, cluster.Spec.Taints)
	}
	return nil
}

func (w *world) checkPlacement() (errs []error) {
	for _, r := range append([]ref{banner}, claimable...) {
		switch claimed, b := w.hub[r] != nil && w.policyOf(r) != nil, w.bindings[r]; {
		case claimed && (b == nil || b.Spec.Resource.UID != w.hub[r].GetUID()):
			errs = append(errs, placement.broken("%s has a policy, but no binding", r))
		case claimed:
			errs = append(errs, w.checkShares(r))
		case b != nil:
			errs = append(errs, noOrphans.broken("the binding of %s has outlived its template or its policy", r))
		}
	}
	return append(errs, w.checkDependency())
}

// checkShares allows every placement that the manual does, since which it is depends on the order of events.
func (w *world) checkShares(r ref) error {
	b, policy, replicas := w.bindings[r], w.policyOf(r), replicasOf(w.hub[r])
	may, fit := w.eligible(policy)
	chosen, sum, whole := sets.New[string](), int32(0), true
	for _, share := range b.Spec.Clusters {
		chosen.Insert(share.Name)
		sum, whole = sum+share.Replicas, whole && share.Replicas == replicas
	}
	broken := func(why string) error {
		return placement.broken("%s (%s; %s) has the shares %v and holdings %v: %s", r, content(w.hub[r]), content(policy), b.Spec.Clusters, holdings(b), why)
	}
	switch divides := policy.Spec.Placement.ReplicaScheduling != nil; {
	case b.Spec.Replicas != replicas || divided(b) != divides:
		return broken("its binding is out of date")
	case !may.IsSuperset(chosen):
		return broken(fmt.Sprint("only these may have one: ", sets.List(may)))
	case !scheduled(b) && len(fit)+len(chosen) > 0:
		return broken(fmt.Sprint("it could be scheduled, but has the conditions ", b.Status.Conditions))
	case !scheduled(b):
		return nil
	case divides && sum != replicas:
		return broken("they do not sum to its replicas")
	case !divides && (!whole || !chosen.IsSuperset(fit)):
		return broken(fmt.Sprint("each of these should have all of it: ", sets.List(fit)))
	case len(b.Spec.GracefulEvictionTasks) > 0 && !w.blocked(r):
		return broken("an eviction has not ended")
	}
	return nil
}

func scheduled(b *workv1alpha2.ResourceBinding) bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, workv1alpha2.ConditionScheduled)
}

func (w *world) checkDependency() error {
	if w.hub[token] == nil {
		if w.bindings[token] != nil {
			return noOrphans.broken("the binding of %s has outlived its template", token)
		}
		return nil
	}
	needed, idle := sets.New[string](), false
	for _, user := range tokenUsers {
		if b := w.bindings[user]; b != nil {
			needed = needed.Union(sets.KeySet(holdings(b)))
			// Scaled to zero, it keeps its dependencies where they were until it is placed again.
			idle = idle || divided(b) && (b.Spec.Replicas == 0 || !scheduled(b) && len(holdings(b)) == 0)
		}
	}
	if placed := sets.KeySet(holdings(w.bindings[token])); !placed.IsSuperset(needed) || !idle && !placed.Equal(needed) {
		return placement.broken("%s is bound to %v, but its users are in %v", token, sets.List(placed), sets.List(needed))
	}
	return nil
}

func (w *world) checkDelivery() (errs []error) {
	for at, wanted := range w.wanted() {
		switch held := w.held[at]; {
		case w.unmanaged[at] != nil:
		case content(held) != content(wanted):
			errs = append(errs, delivery.broken("%s holds %s, not %s", at, content(held), content(wanted)))
		case !maps.Equal(stampsOf(held), stampsOf(wanted)):
			errs = append(errs, delivery.broken("%s has the overrides %v, not %v", at, stampsOf(held), stampsOf(wanted)))
		}
	}
	return errs
}

func (w *world) checkOrphans() (errs []error) {
	wanted := w.wanted()
	for at, held := range w.held {
		if wanted[at] == nil && w.unmanaged[at] == nil && !slices.Contains(w.abandoned, at) {
			errs = append(errs, noOrphans.broken("%s (%s) is in no binding", at, content(held)))
		}
	}
	for at, works := range w.works {
		if wanted[at] == nil || works > 1 {
			errs = append(errs, noOrphans.broken("there is a Work too many for %s", at))
		}
	}
	return errs
}

func (w *world) checkStatus() (errs []error) {
	for r, b := range w.bindings {
		applied, held := sets.New[string](), sets.New[string]()
		for _, item := range b.Status.AggregatedStatus {
			if item.Applied {
				applied.Insert(item.ClusterName)
			}
		}
		var ready int32
		for member := range holdings(b) {
			if at := (place{member, r}); w.unmanaged[at] == nil {
				held.Insert(member)
				if d, ok := w.held[at].(*appsv1.Deployment); ok {
					ready += d.Status.ReadyReplicas
				}
			}
		}
		if !applied.Equal(held) {
			errs = append(errs, honestStatus.broken("%s is said to be applied in %v, and is in %v", r, sets.List(applied), sets.List(held)))
		}
		if r != token {
			errs = append(errs, w.checkCompletion(r, ready))
		}
	}
	return errs
}

// checkCompletion has a template say that it is done exactly when it is.
func (w *world) checkCompletion(r ref, ready int32) error {
	b := w.bindings[r]
	done := scheduled(b) && !w.blocked(r)
	if said := meta.IsStatusConditionTrue(b.Status.Conditions, workv1alpha2.ConditionFullyApplied); said != done {
		return honestStatus.broken("%s has FullyApplied=%t, with the shares %v", r, said, b.Spec.Clusters)
	}
	switch d, ok := w.hub[r].(*appsv1.Deployment); {
	case !ok:
	case d.Status.ReadyReplicas != ready:
		return honestStatus.broken("%s counts %d ready replicas, and the members have %d", r, d.Status.ReadyReplicas, ready)
	case rolledOut(d) != done:
		return honestStatus.broken("%s has the shares %v and generation %d, but the status %+v", r, b.Spec.Clusters, d.Generation, d.Status)
	}
	return nil
}
