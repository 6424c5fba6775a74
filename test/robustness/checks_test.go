package robustness

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

type promise struct {
	name string
	// always marks a promise that holds at every moment. The others hold once the fleet is at rest.
	always bool
}

var (
	durability    = promise{"durability", true}
	untouched     = promise{"untouched", true}
	noPanic       = promise{"no panic", true}
	staging       = promise{"staging", true}
	deletionAsked = promise{"deletion asked for", true}
	dataStays     = promise{"data stays", true}
	claimsStay    = promise{"claims stay", true}
	order         = promise{"order", true}
	cascade       = promise{"cascade", true}
	runsOnce      = promise{"runs once", true}
	suspension    = promise{"suspension", true}
	hold          = promise{"hold", true}
	falseGreen    = promise{"no false green", true}
	recovery      = promise{"recovery", false}
	placement     = promise{"placement", false}
	delivery      = promise{"delivery", false}
	noOrphans     = promise{"no orphans", false}
	honestStatus  = promise{"honest status", false}
	quiet         = promise{"quiet", false}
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
		w.checkDurability, w.checkUntouched, w.checkLives, w.checkRecovery, w.checkDeleted, w.checkResumed, w.checkPlacement, w.checkRollouts,
		w.checkDelivery, w.checkOrphans, w.checkSnapshots, w.checkStatus,
	} {
		if errs := slices.DeleteFunc(check(), func(err error) bool { return err == nil }); len(errs) > 0 {
			slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
			return errors.Join(errs...)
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

// checkLives judges all that has happened in the members so far.
func (w *world) checkLives() []error {
	if err := errors.Join(append(w.past.judge(w.lives), w.past.judgeStaging(w.lives))...); err != nil {
		return []error{err}
	}
	watched := sets.New[types.UID]()
	for _, l := range w.lives {
		if l.alive() {
			watched.Insert(l.object.GetUID())
		}
	}
	if !watched.Equal(w.listed) {
		return []error{quiet.broken("objects are still coming or going in the members")}
	}
	return w.past.judgeOrder(w.lives)
}

// checkDeleted needs no suspension to have ended, since none holds back a deletion. One can hold up a rollout, though, so
// the copies of a staged template are left to checkOrphans. One can also hold up an unjoin, which is left to checkRecovery.
func (w *world) checkDeleted() (errs []error) {
	for r, obj := range w.hub {
		if cluster, ok := obj.(*clusterv1alpha1.Cluster); ok && clustermeta.WhyNotClearing(cluster) != "" {
			continue
		}
		if obj.GetDeletionTimestamp() != nil {
			errs = append(errs, recovery.broken("the deletion of %s has not ended: it has the finalizers %v", r, obj.GetFinalizers()))
		}
	}
	for at, held := range w.held {
		if w.hub[at.ref] == nil && !w.disowned(at) && !w.past.staged(at.ref) {
			errs = append(errs, noOrphans.broken("%s (%s) has outlived its template", at, content(held)))
		}
	}
	return errs
}

func (w *world) checkResumed() (errs []error) {
	for _, policy := range all[*policyv1alpha1.PropagationPolicy](w) {
		if policy.Spec.Suspension != nil {
			errs = append(errs, recovery.broken("%s has yet to be resumed", refOf(policy)))
		}
	}
	return errs
}

func (w *world) checkRecovery() (errs []error) {
	if w.hostNamespaceMissing {
		errs = append(errs, recovery.broken("the host's namespace has not been made again"))
	}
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
	for _, r := range claimable {
		switch claimed, b := w.hub[r] != nil && w.policyOf(r) != nil, w.bindings[r]; {
		case claimed && (b == nil || b.Spec.Resource.UID != w.hub[r].GetUID()):
			errs = append(errs, placement.broken("%s has a policy, but no binding", r))
		case claimed && r == once: // it keeps the clusters in which it ran
		case claimed:
			errs = append(errs, w.checkShares(r))
		case b != nil && (len(holdings(b)) > 0 || !w.retains(r)):
			errs = append(errs, noOrphans.broken("the binding of %s has outlived its template or its policy", r))
		}
	}
	for dependency := range users {
		errs = append(errs, w.checkDependency(dependency))
	}
	return errs
}

func (w *world) retains(template ref) bool {
	return slices.ContainsFunc(members, func(name string) bool { return w.retained(place{name, template}) })
}

// checkShares allows every placement that the manual does, since which it is depends on the order of events.
func (w *world) checkShares(r ref) error {
	b, policy, replicas := w.bindings[r], w.policyOf(r), replicasOf(w.hub[r])
	may, keep, fit := w.eligible(r)
	chosen, sum, kept, whole := sets.New[string](), int32(0), int32(0), true
	for _, share := range b.Spec.Clusters {
		chosen.Insert(share.Name)
		sum, whole = sum+share.Replicas, whole && share.Replicas == replicas
		if keep.Has(share.Name) {
			kept += share.Replicas
		}
	}
	broken := func(why string) error {
		return placement.broken("%s (%s; %s) has the shares %v and holdings %v: %s", r, content(w.hub[r]), content(policy), b.Spec.Clusters, holdings(b), why)
	}
	dividing := policy.Spec.Placement.ReplicaScheduling != nil
	divides := dividing && hasReplicas(r)
	// A tainted cluster keeps a divided share, and gains no replica.
	schedulable := len(fit) > 0 || chosen.HasAny(keep.UnsortedList()...) && (!divides || kept >= replicas)
	switch {
	case b.Spec.Replicas != replicas || divided(b) != dividing:
		return broken("its binding is out of date")
	case !may.IsSuperset(chosen):
		return broken(fmt.Sprint("only these may have one: ", sets.List(may)))
	case !scheduled(b) && schedulable:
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

func (w *world) checkDependency(r ref) error {
	if w.hub[r] == nil {
		if w.bindings[r] != nil {
			return noOrphans.broken("the binding of %s has outlived its template", r)
		}
		return nil
	}
	needed, idle := sets.New[string](), false
	for _, user := range users[r] {
		if b := w.bindings[user]; b != nil {
			needed = needed.Union(sets.KeySet(holdings(b)))
			idle = idle || divided(b) && b.Spec.Replicas == 0 // it keeps its dependencies where they were
		}
	}
	if placed := sets.KeySet(holdings(w.bindings[r])); !placed.IsSuperset(needed) || !idle && !placed.Equal(needed) {
		return placement.broken("%s is bound to %v, but its users are in %v", r, sets.List(placed), sets.List(needed))
	}
	return nil
}

func (w *world) checkDelivery() (errs []error) {
	for at, wanted := range w.wanted() {
		switch held := w.held[at]; {
		case w.unmanaged[at] != nil:
		case at.ref == once: // it is made once, and the witnesses see to the rest
		case held != nil && !marked(held):
			errs = append(errs, delivery.broken("%s has not been taken back", at))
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
		switch {
		case wanted[at] != nil || w.disowned(at):
		case !w.retained(at):
			errs = append(errs, noOrphans.broken("%s (%s) is in no binding, and has no reason to stay", at, content(held)))
		case w.works[at] == 0 || w.bindings[at.ref] == nil:
			errs = append(errs, noOrphans.broken("%s (%s) is rightly retained, but no longer tracked", at, content(held)))
		}
	}
	for at, works := range w.works {
		if wanted[at] == nil && !w.retained(at) || works > 1 {
			errs = append(errs, noOrphans.broken("there is a Work too many for %s", at))
		}
	}
	return errs
}

func (w *world) checkStatus() (errs []error) {
	for r, b := range w.bindings {
		if r == once {
			errs = append(errs, w.checkFinished())
			continue
		}
		errs = append(errs, w.checkRetainedCopies(r))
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
		if users[r] == nil && w.policyOf(r) != nil {
			errs = append(errs, w.checkCompletion(r, ready))
		}
	}
	return errs
}

func (w *world) checkFinished() error {
	job := w.hub[once].(*batchv1.Job)
	complete := func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(job.Status.Conditions, complete) {
		return honestStatus.broken("%s is not Complete: %+v", once, job.Status)
	}
	return nil
}

func (w *world) checkRetainedCopies(r ref) error {
	said, retained := sets.New[string](), sets.New[string]()
	for _, item := range w.bindings[r].Status.RetainedCopies {
		said.Insert(item.ClusterName)
	}
	for _, name := range members {
		_, placed := holdings(w.bindings[r])[name]
		if at := (place{name, r}); !placed && w.held[at] != nil && w.works[at] > 0 {
			retained.Insert(name)
		}
	}
	if !said.Equal(retained) {
		return honestStatus.broken("%s is said to be retained in %v, and is in %v", r, sets.List(said), sets.List(retained))
	}
	return nil
}

// checkCompletion has a template say that it is done exactly when it is.
func (w *world) checkCompletion(r ref, ready int32) error {
	b := w.bindings[r]
	// Shares that a typo left in place are applied like any others, if they still add up. Whether their rollout counts as ended, the manual leaves open.
	kept := !scheduled(b) && len(b.Spec.Clusters) > 0
	var placed int32
	for _, share := range b.Spec.Clusters {
		placed += share.Replicas
	}
	done := (scheduled(b) || kept && (!divided(b) || placed == replicasOf(w.hub[r]))) && !w.blocked(r)
	if said := meta.IsStatusConditionTrue(b.Status.Conditions, workv1alpha2.ConditionFullyApplied); said != done {
		return honestStatus.broken("%s has FullyApplied=%t, with the shares %v", r, said, b.Spec.Clusters)
	}
	switch d, ok := w.hub[r].(*appsv1.Deployment); {
	case !ok:
	case d.Status.ReadyReplicas != ready:
		return honestStatus.broken("%s counts %d ready replicas, and the members have %d", r, d.Status.ReadyReplicas, ready)
	case rolledOut(d) && !done, !rolledOut(d) && done && !kept:
		return honestStatus.broken("%s has the shares %v and generation %d, but the status %+v", r, b.Spec.Clusters, d.Generation, d.Status)
	}
	return nil
}
