// Package work is the second step on the path of a change. For each cluster in a binding it renders the template, with the
// cluster's share and overrides, into a Work. Package execution then applies the Work to the member.
//
// The decisions are made by plan/dispatch. Only this package creates and deletes the Works of templates, and it handles each
// template serially, so a create never undoes a delete. It also writes the binding's Rendered condition, and finishes a
// template's cascading deletion.
package work

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/statuswriter"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/tenancy"
)

// parallelWrites is how many of one template's Works are written at once.
const parallelWrites = 8

// Reconciler is the controller `binding`.
type Reconciler struct {
	*loop.Loop[template.Key]
	hub          *hubcache.Hub
	interpreters *hubcache.Interpreters
	statuses     *statuswriter.Writer
	waiters      waiters
	turns        turns
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, interpreters *hubcache.Interpreters, statuses *statuswriter.Writer) *Reconciler {
	r := &Reconciler{hub: h, interpreters: interpreters, statuses: statuses}
	r.Loop = loop.New("binding", 8, r.reconcile)
	r.subscribe()
	r.subscribeRollouts()
	return r
}

// reconcile brings one template's Works up to date:
//  1. Retire the Works of a deleted template, and those in clusters that are leaving.
//  2. Plan a step for each cluster, at the revision that a rollout gives it, if it follows a rollout policy.
//  3. Delay the steps whose dependencies have not arrived.
//  4. Write the Works, and report the result in the binding's Rendered condition.
func (r *Reconciler) reconcile(ctx context.Context, key template.Key) error {
	if ended, err := r.retire(ctx, key); err != nil {
		return err
	} else if ended {
		return r.reportUnwatched(ctx, key)
	}
	b, t := r.hub.BoundTemplate(key)
	if t == nil {
		return nil
	}
	kind, works := r.interpreters.For(t.GroupVersionKind()), r.hub.WorksOf(key)
	if !placement.MayRender(ctx, b, t, kind, r.hub.Claims, works) {
		return nil // The scheduler has yet to catch up. Its write of the binding queues the template again.
	}
	in := dispatch.Input{
		Template: t, Kind: kind, Binding: b, Overrides: r.hub.OverridesFor(key.Namespace),
		Cluster: r.hub.Cluster, Limit: r.hub.Limit(tenancy.NamespaceOf(key)), Fleet: r.hub.UID, Works: works,
		BesideWorkload: func(cluster string) bool { return r.besideWorkload(b, cluster) },
	}
	unrecorded := false
	if track := r.track(t); track != nil {
		unrecorded = track.Newest() == nil
		if !unrecorded {
			in.Staged = track.Version
		}
	} else if key.Namespace == "" {
		in.Deferred = func(cluster string) string { return r.deferred(b, t, cluster) }
	}
	if t.Staged && in.Staged == nil && !unrecorded {
		return nil // Its history has just gone, which queues it again.
	}
	plan := dispatch.Plan(ctx, in)
	if unrecorded && len(plan.Awaited) == 0 { // A plan that awaits an override has no steps, and goes on to report that.
		// Nothing is sent until the rollout has stored the template's first snapshot, which queues the template again. Removals
		// are not staged, so they go ahead.
		return r.applySteps(ctx, dispatch.Withdraw(in))
	}
	if errors.Is(plan.Failure, pending.Err) {
		return plan.Failure
	}

	if err := r.awaitDependencies(ctx, in, plan.Steps); err != nil {
		return err
	}
	for _, step := range plan.Steps {
		if step.Decision != nil && step.Decision.Action == removal.Release && t.Staged {
			if err := r.preserveDependencies(ctx, b, step.Current.Namespace); err != nil {
				return err
			}
		}
	}
	err := r.applySteps(ctx, plan.Steps)
	return errors.Join(err, plan.Failure, r.statuses.Rendering(ctx, b, t, plan.Condition(), plan.Withheld()))
}

// reportUnwatched says on a host object's binding that the object's kind has been turned off, if it has.
func (r *Reconciler) reportUnwatched(ctx context.Context, key template.Key) error {
	b, why := r.hub.Unwatched(key)
	if b == nil {
		return nil
	}
	return r.statuses.Rendering(ctx, b, nil, &metav1.Condition{
		Type: bindingmeta.ConditionRendered, Status: metav1.ConditionFalse, Reason: bindingmeta.ReasonHostKindOff, Message: why,
	}, b.GetStatus().WithheldCopies)
}

func (r *Reconciler) applySteps(ctx context.Context, steps []dispatch.Step) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for i := range steps {
		writes.Go(func() error { return r.applyStep(ctx, &steps[i]) })
	}
	return writes.Wait()
}

// applyStep creates, updates or deletes one Work. If the server refuses the Work, that is recorded in the step, to be shown on
// the binding.
func (r *Reconciler) applyStep(ctx context.Context, step *dispatch.Step) error {
	if !step.Writes() {
		return nil
	}
	release, err := r.awaitTurn(ctx, step)
	if err != nil {
		return err
	}
	defer release()
	switch {
	case step.Current == nil:
		err = r.hub.Works.Create(ctx, step.Wanted)
	case step.Wanted == nil:
		err = r.delete(ctx, step)
	default:
		err = r.hub.Works.Update(ctx, step.Wanted)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err) {
		step.Err = fmt.Errorf("its Work was refused as %s", apierrors.ReasonForError(err))
	}
	return err
}
