// Package bindingstatus is the last step on the path of a change. It gathers what the members report in the status of Works into
// the status of the binding, and aggregates that into the status of the template. It writes only those two.
package bindingstatus

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/statuswriter"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/drift"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/rollout"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// delay gathers the reports of several members into one write.
	delay = 250 * time.Millisecond
	// stragglerDelay is how much longer a write waits while some members are ahead of others, since the others are likely to
	// follow soon.
	stragglerDelay = 1500 * time.Millisecond
)

// Reconciler is the controller `bindingStatus`.
type Reconciler struct {
	*loop.Loop[template.Key]
	hub          *hubcache.Hub
	interpreters *hubcache.Interpreters
	clock        clock.PassiveClock

	statuses *statuswriter.Writer
	// stragglers delays the status writes of templates whose members have not all made the same progress.
	stragglers *loop.Debouncer[template.Key, struct{}]
	pace       pacer
	// needs has the templates that each workload refers to.
	needs loop.Interests[template.Key, template.Key]
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, interpreters *hubcache.Interpreters, statuses *statuswriter.Writer, clock clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, interpreters: interpreters, statuses: statuses, clock: clock}
	r.stragglers = loop.NewDebouncer[template.Key, struct{}](clock, stragglerDelay)
	r.Loop = loop.New("bindingStatus", 4, r.reconcile)
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if key := bindingmeta.KeyOf(c.Latest()); c.Replay {
			r.AddLowPriority(key)
		} else {
			r.AddAfter(delay, append(r.needs.In(key), key)...)
		}
	})
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		if origin, ok := workmeta.OriginOf(c.Latest()); ok && !c.Replay {
			r.AddAfter(delay, origin.Key)
		}
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if len(c.Versions()) == 2 && whyUntrusted(c.Old) != whyUntrusted(c.New) {
			r.AddLowPriority(h.BoundTo(c.New.Name)...)
		}
	})
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		if key := template.KeyOf(c.Latest()); h.Binding(key) != nil {
			r.AddAfter(delay, key)
		}
	})
	queueKind := func(kind schema.GroupKind) {
		for _, key := range h.BoundOfKind(kind) {
			r.AddLowPriority(append(r.needs.In(key), key)...)
		}
	}
	r.subscribeRollouts()
	h.Templates.OnKind(queueKind)
	interpreters.OnChange(queueKind)
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, key template.Key) error {
	if wait := r.pace.remaining(key, r.clock.Now()); wait > 0 {
		r.AddAfter(wait, key)
		return loop.ErrWaiting
	}
	b, t := r.hub.BoundTemplate(key)
	if t == nil {
		r.stragglers.Forget(key)
		r.needs.Set(key)
		if b, why := r.hub.Unwatched(key); b != nil {
			return r.reportUnwatched(ctx, b, why)
		}
		return r.clear(ctx, key)
	}
	kind := r.interpreters.For(t.GroupVersionKind())
	dependencies, known := r.dependencies(ctx, b, t, kind)
	if !known {
		return nil // The first list of the dependency's kind queues the template again.
	}
	s := gather(input{
		template: t, revision: r.hub.Templates.Revision(t), binding: b, planned: placement.IsCurrent(ctx, b, t, kind),
		works: r.hub.WorksOf(key), dependencies: dependencies, refersTo: refersTo(ctx, kind),
		cluster: r.hub.Cluster, override: r.hub.Overrides.Get, now: r.clock.Now(),
	})
	r.pace.pause(key, len(s.items), false, r.clock.Now())
	if s.noReports || r.awaitStragglers(key, s.mayWait(b.GetStatus().AggregatedStatus)) {
		return nil
	}
	if kind.CRD() != "" && slices.ContainsFunc(s.reports, func(r interpreter.Report) bool { return r.Fresh && r.Status == nil }) {
		r.AddAfter(freshFor, key) // No event comes if a new copy never reports a status.
	}
	bindingErr := r.reportToBinding(ctx, b, t, s)
	r.pace.pause(key, len(s.items), r.hub.Binding(key) != b, r.clock.Now())
	err := r.reportToTemplate(ctx, t, interpreter.Aggregation{
		Template: t.Unstructured, Mode: interpreter.ModeOf(b.GetSpec(), t), Reports: s.reports, Placed: s.placed,
		Stalled: r.rolloutFailure(ctx, t, kind, s.reports), Hook: rollout.IsHook(t),
	})
	return errors.Join(bindingErr, err, r.reportFailure(ctx, b, t, err))
}

// awaitStragglers reports whether the write should wait. If so, it queues the template for the end of the wait.
func (r *Reconciler) awaitStragglers(key template.Key, mayWait bool) bool {
	if mayWait {
		wait := r.stragglers.Put(key, struct{}{})
		if wait > 0 {
			r.AddAfter(wait, key)
			return true
		}
	}
	r.stragglers.Forget(key)
	return false
}

// reportFailure sets a condition on the binding that says why the template's status cannot be written. It removes the condition
// if failure is nil.
func (r *Reconciler) reportFailure(ctx context.Context, b workv1alpha2.Binding, t *template.Template, failure error) error {
	var reason string
	switch {
	case failure == nil:
		return r.statuses.Aggregation(ctx, b, t, nil)
	case errors.Is(failure, interpreter.ErrCustomization):
		reason = bindingmeta.ReasonCustomizationFailed
	case apierrors.IsInvalid(failure):
		reason = "StatusRefused"
	default:
		return nil // The failure is likely to pass, and the write is retried.
	}
	return r.statuses.Aggregation(ctx, b, t, &metav1.Condition{
		Type: bindingmeta.ConditionStatusAggregated, Status: metav1.ConditionFalse, Reason: reason, Message: bindingmeta.Abridge([]string{failure.Error()}),
	})
}

// reportUnwatched takes back the good news on the binding of a host object that can no longer be read, since nothing renews it.
func (r *Reconciler) reportUnwatched(ctx context.Context, b workv1alpha2.Binding, why string) error {
	status := b.GetStatus().DeepCopy()
	for i := range status.AggregatedStatus {
		item := &status.AggregatedStatus[i]
		item.Health, item.HealthReason, item.HealthMessage = workv1alpha2.ResourceUnknown, "", why
	}
	return r.statuses.Copies(ctx, b, nil, statuswriter.Copies{
		Placed: status.AggregatedStatus, Retained: status.RetainedCopies, Generation: status.TemplateGeneration, Revision: status.TemplateRevision,
		FullyApplied: metav1.Condition{
			Type: workv1alpha2.ConditionFullyApplied, Status: metav1.ConditionFalse, ObservedGeneration: b.GetGeneration(),
			Reason: bindingmeta.ReasonHostKindOff, Message: why,
		},
	})
}

// clear resets the counts in the status of a template that has no binding.
func (r *Reconciler) clear(ctx context.Context, key template.Key) error {
	t, _ := r.hub.Templates.Get(key, false)
	if t == nil || r.hub.Binding(key) != nil {
		return nil
	}
	return r.reportToTemplate(ctx, t, interpreter.Aggregation{Template: t.Unstructured, Mode: interpreter.Summed})
}

func (r *Reconciler) reportToBinding(ctx context.Context, b workv1alpha2.Binding, t *template.Template, s summary) error {
	before := b.GetStatus().AggregatedStatus
	setUnhealthySince(s.items, before, r.clock.Now())
	items := abridge(s.items, bindingmeta.PreservationRules(b.GetSpec()), r.interpreters.For(t.GroupVersionKind()).RunFailed)
	copies := statuswriter.Copies{
		Placed: items, Retained: s.retained, FullyApplied: s.fullyApplied, Generation: t.GetGeneration(), Revision: r.hub.Templates.Revision(t),
	}
	if err := r.statuses.Copies(ctx, b, t, copies); err != nil {
		return err
	}
	for _, message := range newDrift(s.items, before) {
		r.hub.Warn(b, t, drift.Reason, message)
	}
	for reason, clusters := range newFailures(s.items, before) {
		r.hub.Warn(b, t, reason, bindingmeta.Abridge(clusters))
	}
	return nil
}

func (r *Reconciler) reportToTemplate(ctx context.Context, t *template.Template, in interpreter.Aggregation) error {
	if t.Deleted || !r.hub.Templates.TakesStatus(t) || in.Unobserved() {
		return nil
	}
	status, err := r.interpreters.For(t.GroupVersionKind()).Aggregate(ctx, in)
	if err != nil || status == nil || reflect.DeepEqual(t.Object["status"], status) {
		return err
	}
	return client.IgnoreNotFound(r.hub.Templates.UpdateStatus(ctx, t, status))
}
