package robustness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

var (
	// gated lasts for a whole history, and its second stage needs an approval.
	gated = ref{"RolloutPolicy", "gated"}
	// ungated comes and goes. It selects one of gated's templates too, and loses that by its name.
	ungated = ref{"RolloutPolicy", "ungated"}
)

const gate = "rest"

// openRollouts puts the guarded release in place, under gated.
func (g *generator) openRollouts() {
	g.open(insist{apply{everywhere(g.plainPolicy(banner))}})
	for _, r := range firstRelease {
		g.open(insist{apply{newTemplate(r, g.version(), 1)}})
	}
	g.open(awaitRelease{})
	g.open(insist{g.rolloutPolicy(gated, pick(g, pushMembers...), append([]ref{web, settings}, guarded...)...)})
	g.open(awaitFirstRevision{})
}

func (g *generator) rolloutWrite() action {
	switch n := g.IntN(14); {
	case n < 3:
		return edit{pick(g, banner, kiosk, theme), g.version()}
	case n < 5:
		return apply{newTemplate(pick(g, flyer, leaflet, kiosk, theme), g.version(), 1)}
	case n < 7:
		return remove{pick(g, flyer, leaflet, kiosk, theme), pick(g, "", "", metav1.DeletePropagationForeground)}
	case n < 10:
		return approve{}
	case n < 11:
		return pause{g.oneIn(2)}
	case n < 13:
		return g.rolloutPolicy(ungated, pick(g, members...), web, api, token)
	default:
		return remove{object: ungated}
	}
}

func (g *generator) rolloutPolicy(r ref, canary string, selected ...ref) action {
	policy := newRolloutPolicy(r, canary, selected...)
	policy.Spec.OnFailure = pick(g, fleetv1alpha1.FailureHalt, fleetv1alpha1.FailureRollback)
	policy.Spec.Stages[1].MaxConcurrent = new(intstr.FromInt32(1 + g.Int32N(2)))
	return apply{policy}
}

func newRolloutPolicy(r ref, canary string, selected ...ref) *fleetv1alpha1.RolloutPolicy {
	policy := r.blank().(*fleetv1alpha1.RolloutPolicy)
	policy.Spec = fleetv1alpha1.RolloutSpec{
		OnFailure: fleetv1alpha1.FailureHalt,
		Stages: []fleetv1alpha1.RolloutStage{
			{Name: "canary", Clusters: &policyv1alpha1.ClusterAffinity{ClusterNames: []string{canary}}},
			{Name: gate, MaxConcurrent: new(intstr.FromInt32(2)), RequireApproval: new(r == gated)},
		},
		// A short history has snapshots pruned while the faults last.
		RevisionHistoryLimit: new(int32(1)),
	}
	for _, template := range selected {
		policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, template.selector())
	}
	return policy
}

// stagers returns the rollout policies that may stage a template, because they select it or a workload that depends on it.
func (p *past) stagers(template ref) (policies []*fleetv1alpha1.RolloutPolicy) {
	for _, w := range slices.Concat(p.writes[gated], p.writes[ungated]) {
		policy, _ := w.object.(*fleetv1alpha1.RolloutPolicy)
		selects := func(r ref) bool {
			return slices.ContainsFunc(policy.Spec.ResourceSelectors, func(s policyv1alpha1.ResourceSelector) bool { return r == ref{s.Kind, s.Name} })
		}
		if policy != nil && (selects(template) || slices.ContainsFunc(users[template], selects)) {
			policies = append(policies, policy)
		}
	}
	return policies
}

// staged reports whether a template may follow a rollout policy. One that was deleted counts, since it keeps its clusters where they are.
func (p *past) staged(template ref) bool { return len(p.stagers(template)) > 0 }

// mayBeTakenBack reports whether a rollback may have removed a copy, by returning its cluster to a revision without its template.
// Every rollout is complete at a rest, so no rollback goes back further than that.
func (p *past) mayBeTakenBack(l life) bool {
	rollsBack := func(policy *fleetv1alpha1.RolloutPolicy) bool {
		return policy.Spec.OnFailure == fleetv1alpha1.FailureRollback
	}
	return slices.ContainsFunc(p.stagers(l.ref), rollsBack) && p.lastRest(l.ended).Before(l.seen()) && p.mayBeAdded(l.ref)
}

// mayBeAdded reports whether a template may have been missing from a revision: it was deleted, was unclaimed, or came after gated.
func (p *past) mayBeAdded(template ref) bool {
	return p.everDeleted(template) || p.everDeleted(template.policy()) || slices.ContainsFunc(users[template], p.mayBeAdded) ||
		p.writes[template][0].step > p.writes[gated][0].step
}

// insist repeats a write until it is acknowledged, since a check rests on it.
type insist struct{ action }

func (i insist) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		before := p.acknowledged
		if err := i.action.play(ctx, p); err != nil || p.acknowledged > before {
			return err
		}
		return recovery.broken("%s is not acknowledged", i.action)
	})
}

// awaitRelease lets what is stored before gated arrive.
type awaitRelease struct{}

func (awaitRelease) String() string { return "wait for the release" }

func (awaitRelease) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		for _, r := range firstRelease {
			if peek(ctx, p.members[pullMember], r) == nil {
				return delivery.broken("%s has not arrived", place{pullMember, r})
			}
		}
		return nil
	})
}

// awaitFirstRevision waits until gated has recorded what runs. Until then it has nothing that it could keep in a cluster.
type awaitFirstRevision struct{}

func (awaitFirstRevision) String() string { return "wait for the first revision of " + gated.String() }

func (awaitFirstRevision) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		if policy, _ := peek(ctx, p.hub, gated).(*fleetv1alpha1.RolloutPolicy); policy == nil || policy.Status.ObservedInputs == "" {
			return recovery.broken("%s has not recorded its templates", gated)
		}
		return nil
	})
}

// awaitGate waits until gated needs an approval.
type awaitGate struct{}

func (awaitGate) String() string { return "wait until " + gated.String() + " needs an approval" }

func (awaitGate) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		if policy, _ := peek(ctx, p.hub, gated).(*fleetv1alpha1.RolloutPolicy); policy == nil || policy.Status.Phase != fleetv1alpha1.RolloutAwaitingApproval {
			return recovery.broken("%s asks for no approval", gated)
		}
		return nil
	})
}

type pause struct{ paused bool }

func (s pause) String() string { return fmt.Sprintf("pause %s: %t", gated, s.paused) }

func (s pause) play(ctx context.Context, p *player) error {
	return p.update(ctx, gated, func(obj client.Object) { obj.(*fleetv1alpha1.RolloutPolicy).Spec.Paused = new(s.paused) })
}

// approve opens the gate to the newest revision.
type approve struct{}

func (approve) String() string { return "approve " + gated.String() }

func (approve) play(ctx context.Context, p *player) error {
	return p.write(ctx, gated, func(ctx context.Context, current client.Object) error {
		policy, exists := current.(*fleetv1alpha1.RolloutPolicy)
		if !exists {
			return nil
		}
		policy.Status.Approvals = []fleetv1alpha1.RolloutApproval{{Revision: policy.Status.Revision, Stage: gate}}
		given := approvalOf(policy, time.Now())
		err := p.send(ctx, gated, write{object: policy}, func(ctx context.Context) error { return p.hub.SubResource("approval").Update(ctx, policy) })
		if err == nil {
			p.past.approvals = append(p.past.approvals, given)
		}
		return err
	})
}

// shepherd does what a rollout needs a person for. Moves and unjoins can fail one, by taking a cluster away before it is healthy.
func (p *player) shepherd(ctx context.Context, policy *fleetv1alpha1.RolloutPolicy) error {
	switch phase := policy.Status.Phase; {
	case ptr.Deref(policy.Spec.Paused, false):
		return pause{false}.play(ctx, p)
	case policy.Status.ObservedGeneration != policy.Generation:
	case phase == fleetv1alpha1.RolloutAwaitingApproval:
		return approve{}.play(ctx, p)
	case phase == fleetv1alpha1.RolloutHalted, phase == fleetv1alpha1.RolloutRolledBack:
		p.note("     retry after: " + policy.Status.Message)
		return p.update(ctx, refOf(policy), func(obj client.Object) {
			spec := &obj.(*fleetv1alpha1.RolloutPolicy).Spec
			spec.Retry = new(ptr.Deref(spec.Retry, 0) + 1)
		})
	}
	return nil
}

// unpin makes ungated anew if it was deleted in the middle of a rollout, since its clusters then keep what they run.
func (p *player) unpin(ctx context.Context, w *world) error {
	if w.hub[ungated] != nil || w.hub[gated] == nil || !slices.ContainsFunc(w.snapshots, w.pins) {
		return nil
	}
	for _, last := range slices.Backward(p.past.writes[ungated]) {
		if !last.deletes() {
			p.note("     make " + ungated.String() + " anew")
			policy := ungated.blank().(*fleetv1alpha1.RolloutPolicy)
			policy.Spec = last.object.(*fleetv1alpha1.RolloutPolicy).Spec
			return apply{policy}.play(ctx, p)
		}
	}
	return nil
}

// pins reports whether a snapshot is the remains of a policy that had not completed, or had just recorded a cluster's own copy.
func (w *world) pins(remains *fleetv1alpha1.RolloutSnapshot) bool {
	ownCopy := func(s *fleetv1alpha1.RolloutSnapshot) bool {
		return s.Labels[fleetv1alpha1.RolloutLabel] == remains.Labels[fleetv1alpha1.RolloutLabel] && s.Spec.Template != nil && s.Spec.Template.Cluster != ""
	}
	status := remains.Spec.Rollout
	return status != nil && (status.Phase != fleetv1alpha1.RolloutComplete || slices.ContainsFunc(w.snapshots, ownCopy))
}

func (w *world) checkRollouts() (errs []error) {
	for _, policy := range all[*fleetv1alpha1.RolloutPolicy](w) {
		if status := policy.Status; status.Phase != fleetv1alpha1.RolloutComplete || status.ObservedGeneration != policy.Generation {
			errs = append(errs, recovery.broken("%s has not completed: %s: %s", refOf(policy), status.Phase, status.Message))
		}
	}
	return errs
}

// checkSnapshots allows no remains of a deleted policy: they go when they hold nothing back, or when a successor has their history.
func (w *world) checkSnapshots() (errs []error) {
	for _, snapshot := range w.snapshots {
		keeps := func(policy *fleetv1alpha1.RolloutPolicy) bool {
			return string(cmp.Or(policy.Status.InheritedFrom, policy.UID)) == snapshot.Labels[fleetv1alpha1.RolloutLabel]
		}
		if snapshot.Spec.Rollout != nil || !slices.ContainsFunc(all[*fleetv1alpha1.RolloutPolicy](w), keeps) {
			errs = append(errs, noOrphans.broken("the snapshot %s has outlived its policy", snapshot.Name))
		}
	}
	return errs
}
