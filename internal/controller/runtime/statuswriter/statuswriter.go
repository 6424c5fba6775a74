// Package statuswriter is the one writer of bindings' status. The three reconcilers on the path of a change each report
// their part to it. It merges that part into the latest status, writes the result if it differs, and records an Event for
// new bad news. So no reconciler overwrites another's part, or has to retry because another has written.
package statuswriter

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/compare"
	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// lockCount is well above the number of workers, so that two bindings seldom share a lock.
const lockCount = 1024

// Writer is safe for concurrent use.
type Writer struct {
	hub   *hubcache.Hub
	locks keymutex.KeyMutex
}

// New returns a writer for the hub's bindings.
func New(h *hubcache.Hub) *Writer { return &Writer{hub: h, locks: keymutex.NewHashed(lockCount)} }

// Create stores a new binding together with its first status, which saves a write.
func (w *Writer) Create(ctx context.Context, b workv1alpha2.Binding, t *template.Template) error {
	if err := w.hub.Bindings.Create(ctx, b); err != nil {
		return err
	}
	w.warn(b, t, nil)
	return nil
}

var schedulingConditions = []string{workv1alpha2.ConditionScheduled, bindingmeta.ConditionEvictionPaused, bindingmeta.ConditionMoveHeld}

// SchedulingChanged reports whether two versions of a binding differ in the conditions that Scheduling writes.
func SchedulingChanged(before, after workv1alpha2.Binding) bool {
	return slices.ContainsFunc(schedulingConditions, func(kind string) bool {
		return !equality.Semantic.DeepEqual(
			meta.FindStatusCondition(before.GetStatus().Conditions, kind), meta.FindStatusCondition(after.GetStatus().Conditions, kind))
	})
}

// Scheduling stores the scheduler's part of planned, which is everything that Rendering, Copies and Aggregation do not write.
// It changes only what the plan has changed in b, because a scheduler other than Skein's may have written since b was read.
func (w *Writer) Scheduling(ctx context.Context, b workv1alpha2.Binding, t *template.Template, planned *workv1alpha2.ResourceBindingStatus) error {
	read := b.GetStatus()
	return w.write(ctx, b, t, func(status *workv1alpha2.ResourceBindingStatus) {
		if !equality.Semantic.DeepEqual(withOthersParts(planned, read), *read) {
			*status = withOthersParts(planned, status)
		}
		for _, kind := range schedulingConditions {
			wanted := meta.FindStatusCondition(planned.Conditions, kind)
			if !equality.Semantic.DeepEqual(wanted, meta.FindStatusCondition(read.Conditions, kind)) {
				setCondition(status, kind, wanted)
			}
		}
	})
}

// withOthersParts returns the scheduler's fields of planned, together with the conditions and all other fields of others.
func withOthersParts(planned, others *workv1alpha2.ResourceBindingStatus) workv1alpha2.ResourceBindingStatus {
	s := *planned
	s.AggregatedStatus, s.RetainedCopies, s.WithheldCopies, s.Conditions = others.AggregatedStatus, others.RetainedCopies, others.WithheldCopies, others.Conditions
	s.TemplateGeneration, s.TemplateRevision = others.TemplateGeneration, others.TemplateRevision
	return s
}

// Rendering stores the withheld copies and the Rendered condition, which it removes if rendered is nil.
func (w *Writer) Rendering(ctx context.Context, b workv1alpha2.Binding, t *template.Template, rendered *metav1.Condition, withheld []workv1alpha2.WithheldCopy) error {
	return w.write(ctx, b, t, func(status *workv1alpha2.ResourceBindingStatus) {
		setCondition(status, bindingmeta.ConditionRendered, rendered)
		status.WithheldCopies = withheld
	})
}

// Copies is what the members report of a template.
type Copies struct {
	Placed       []workv1alpha2.AggregatedStatusItem
	Retained     []workv1alpha2.RetainedCopy
	FullyApplied metav1.Condition
	// Generation and Revision are those of the template that the rest is about.
	Generation int64
	Revision   string
}

// Copies stores what the members report.
func (w *Writer) Copies(ctx context.Context, b workv1alpha2.Binding, t *template.Template, copies Copies) error {
	return w.write(ctx, b, t, func(status *workv1alpha2.ResourceBindingStatus) {
		status.AggregatedStatus, status.RetainedCopies = copies.Placed, copies.Retained
		status.TemplateGeneration, status.TemplateRevision = copies.Generation, copies.Revision
		setCondition(status, workv1alpha2.ConditionFullyApplied, &copies.FullyApplied)
	})
}

// Aggregation stores the StatusAggregated condition, or removes it if failure is nil.
func (w *Writer) Aggregation(ctx context.Context, b workv1alpha2.Binding, t *template.Template, failure *metav1.Condition) error {
	return w.write(ctx, b, t, func(status *workv1alpha2.ResourceBindingStatus) {
		setCondition(status, bindingmeta.ConditionStatusAggregated, failure)
	})
}

// write applies change to the latest status of b. It fails with a conflict if b's spec has changed since the caller read it.
// Change may edit the conditions, and must replace any other list.
func (w *Writer) write(ctx context.Context, b workv1alpha2.Binding, t *template.Template, change func(*workv1alpha2.ResourceBindingStatus)) error {
	w.locks.LockKey(string(b.GetUID()))
	defer func() { _ = w.locks.UnlockKey(string(b.GetUID())) }() // It always returns nil.

	latest := w.latest(b)
	status := *latest.GetStatus()
	status.Conditions = slices.Clone(status.Conditions)
	change(&status)
	if sameStatus(*latest.GetStatus(), status) {
		return nil
	}
	if latest.GetGeneration() != b.GetGeneration() {
		return apierrors.NewConflict(workv1alpha2.Resource("resourcebindings"), b.GetName(), errors.New("its spec has changed"))
	}
	updated := latest.DeepCopyObject().(workv1alpha2.Binding)
	status.DeepCopyInto(updated.GetStatus())
	if err := w.hub.Bindings.UpdateStatus(ctx, updated); err != nil {
		return client.IgnoreNotFound(err)
	}
	w.warn(updated, t, latest.GetStatus().Conditions)
	return nil
}

// sameStatus compares each cluster's item by itself, so that only those that differ cost a semantic comparison.
func sameStatus(a, b workv1alpha2.ResourceBindingStatus) bool {
	if !slices.EqualFunc(a.AggregatedStatus, b.AggregatedStatus, compare.Same) {
		return false
	}
	a.AggregatedStatus, b.AggregatedStatus = nil, nil
	return equality.Semantic.DeepEqual(a, b)
}

// latest returns the cache's version of b, unless the cache is behind the caller's own write.
func (w *Writer) latest(b workv1alpha2.Binding) workv1alpha2.Binding {
	cached := w.hub.Bindings.Get(b.GetNamespace(), b.GetName())
	if cached == nil || cached.GetUID() != b.GetUID() || !informer.Newer(cached.GetResourceVersion(), b.GetResourceVersion()) {
		return b
	}
	return cached
}

func setCondition(status *workv1alpha2.ResourceBindingStatus, kind string, c *metav1.Condition) {
	if c == nil {
		meta.RemoveStatusCondition(&status.Conditions, kind)
	} else {
		meta.SetStatusCondition(&status.Conditions, *c)
	}
}

// warn records an Event for each of b's conditions that is bad news, and was not among those before.
func (w *Writer) warn(b workv1alpha2.Binding, t *template.Template, before []metav1.Condition) {
	for _, c := range b.GetStatus().Conditions {
		if isBadNews(c, meta.FindStatusCondition(before, c.Type)) {
			w.hub.Warn(b, t, c.Reason, c.Message)
		}
	}
}

// isBadNews compares a condition with its earlier value, which may be nil.
func isBadNews(c metav1.Condition, before *metav1.Condition) bool {
	newReason := before == nil || before.Status != c.Status || before.Reason != c.Reason
	changed := newReason || before.Message != c.Message
	switch c.Type {
	case workv1alpha2.ConditionScheduled:
		return newReason && c.Status == metav1.ConditionFalse // Its message changes with every cluster's capacity.
	case workv1alpha2.ConditionFullyApplied:
		return changed && c.Reason == bindingmeta.ReasonApplyFailed
	case bindingmeta.ConditionRendered, bindingmeta.ConditionStatusAggregated:
		return changed
	}
	return false
}
