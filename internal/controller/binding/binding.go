// Package binding keeps a Work for each cluster that a binding names, rendered from the template
// and its overrides. It writes Works, and the binding's Rendered condition.
package binding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/binding"
	"github.com/skein-dev/skein/internal/controller/loop"
	"github.com/skein-dev/skein/internal/dispatch"
	"github.com/skein-dev/skein/internal/kinds"
	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/render"
	"github.com/skein-dev/skein/internal/rollout"
	"github.com/skein-dev/skein/internal/state"
	"github.com/skein-dev/skein/internal/template"
	"github.com/skein-dev/skein/internal/template/source"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// parallelWrites is how many of one template's Works are written at once.
const parallelWrites = 8

// Reconciler is the controller `binding`.
type Reconciler struct {
	*loop.Loop[template.Key]
	hub   *state.Hub
	kinds *state.Kinds
}

// New subscribes a reconciler to the hub.
func New(h *state.Hub, registry *state.Kinds) *Reconciler {
	r := &Reconciler{hub: h, kinds: registry}
	r.Loop = loop.New("binding", 8, r.reconcile)
	h.Bindings.Subscribe(func(c mirror.Change[workv1alpha2.Binding]) {
		if c.SpecChanged() || !maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations()) {
			r.Add(c.Replay, binding.KeyOf(c.Latest()))
		}
	})
	h.Ahead.OnAdd = func(key template.Key) { r.Add(false, key) }
	h.Works.Subscribe(func(c mirror.Change[*workv1alpha1.Work]) {
		if origin, ok := dispatch.OriginOf(c.Latest()); ok && c.Old != nil && c.SpecChanged() {
			r.Add(true, origin.Key)
		}
	})
	h.Templates.OnChange = append(h.Templates.OnChange, func(c mirror.Change[*unstructured.Unstructured]) {
		// An edit arrives by way of the binding, unless it undoes one that never did.
		if key := template.KeyOf(c.Latest()); source.Edited(c) && h.Binding(key) != nil {
			r.Add(true, key)
		}
	})
	h.Overrides.Subscribe(func(c mirror.Change[policyv1alpha1.Overrider]) {
		if !c.Replay {
			r.Add(true, h.Bound(c.Latest().GetNamespace())...)
		}
	})
	h.Clusters.Subscribe(func(c mirror.Change[*clusterv1alpha1.Cluster]) {
		if !c.Replay && state.Redescribed(c) {
			r.Add(true, h.Bound(metav1.NamespaceAll)...)
		}
	})
	r.followRollouts()
	queueKind := func(kind schema.GroupKind) { r.Add(true, h.BoundOfKind(kind)...) }
	h.Templates.OnKind, registry.OnChange = append(h.Templates.OnKind, queueKind), append(registry.OnChange, queueKind)
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, key template.Key) error {
	b, t := r.hub.BoundTemplate(key)
	if t == nil {
		return nil
	}
	if b = r.hub.Ahead.Of(b); binding.RecordOf(b).Revision != render.Revision(t.Unstructured) {
		return nil // the claim has yet to catch up, and will change the binding when it does
	}
	in := dispatch.Input{
		Template: t, Kind: r.kinds.For(t.GroupVersionKind()), Binding: b, Overrides: r.hub.OverridesFor(key.Namespace),
		Cluster: r.hub.Cluster, Fleet: r.hub.UID, Works: r.hub.WorksOf(key),
	}
	unrecorded := false
	if policies := rollout.Selecting(r.hub.RolloutsFor(key.Namespace), t.Unstructured); len(policies) > 0 {
		track := r.hub.Track(policies[0], t, in.Kind)
		if unrecorded = track.Newest() == nil; !unrecorded {
			in.Staged = track.Version
		}
	}
	plan := dispatch.Plan(ctx, in)
	if unrecorded && len(plan.Awaited) == 0 { // a plan that awaits an override has no steps, and only says so
		return nil // its first snapshot, or the status that commits it, queues it again
	}
	if errors.Is(plan.Failure, kinds.ErrPending) {
		return plan.Failure
	}

	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for i := range plan.Steps {
		writes.Go(func() error { return r.carryOut(ctx, &plan.Steps[i]) })
	}
	err := writes.Wait()
	return errors.Join(err, plan.Failure, r.report(ctx, b, t, plan.Condition()))
}

// carryOut takes one step. A Work that the server refuses is noted in it, to be shown on the binding.
func (r *Reconciler) carryOut(ctx context.Context, step *dispatch.Step) (err error) {
	current, wanted := step.Current, step.Wanted
	switch {
	case current == wanted:
	case current == nil:
		err = r.hub.Works.Create(ctx, wanted)
	case wanted == nil:
		err = r.hub.Withdraw(ctx, current)
	case !maps.Equal(current.Annotations, wanted.Annotations) || !slices.Equal(current.Finalizers, wanted.Finalizers) || !reflect.DeepEqual(current.Spec, wanted.Spec):
		err = r.hub.Works.Update(ctx, wanted)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err) {
		step.Err = fmt.Errorf("its Work was refused as %s", apierrors.ReasonForError(err))
	}
	return err
}

func (r *Reconciler) report(ctx context.Context, b workv1alpha2.Binding, t *template.Template, condition *metav1.Condition) error {
	if condition == nil && meta.FindStatusCondition(b.GetStatus().Conditions, dispatch.ConditionRendered) == nil {
		return nil
	}
	updated := b.DeepCopyObject().(workv1alpha2.Binding)
	if conditions := &updated.GetStatus().Conditions; condition == nil {
		meta.RemoveStatusCondition(conditions, dispatch.ConditionRendered)
	} else {
		meta.SetStatusCondition(conditions, *condition)
	}
	if equality.Semantic.DeepEqual(b.GetStatus(), updated.GetStatus()) {
		return nil
	}
	if err := r.hub.Bindings.UpdateStatus(ctx, updated); err != nil {
		return client.IgnoreNotFound(err)
	}
	if condition != nil {
		r.hub.Warn(b, t, condition.Reason, condition.Message)
	}
	return nil
}
