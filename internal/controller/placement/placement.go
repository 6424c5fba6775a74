// Package placement claims templates and schedules them in one step, so that a binding is born
// scheduled. It writes bindings, and deletes the Works of a template that belongs nowhere.
package placement

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/binding"
	"github.com/skein-dev/skein/internal/claim"
	"github.com/skein-dev/skein/internal/controller/loop"
	"github.com/skein-dev/skein/internal/controller/monitor"
	"github.com/skein-dev/skein/internal/dispatch"
	"github.com/skein-dev/skein/internal/render"
	"github.com/skein-dev/skein/internal/state"
	"github.com/skein-dev/skein/internal/template"
	"github.com/skein-dev/skein/internal/template/source"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Reconciler keeps each template's binding.
type Reconciler struct {
	hub      *state.Hub
	kinds    *state.Kinds
	policies *claim.Index
	flights  *flights
	clock    clock.WithDelayedExecution
	turns    *turns
	options  Options

	// Most placements are independent, and are made in parallel. Those that take room, or keep to
	// or from other workloads, are made one at a time and by priority, so nothing is spent twice.
	parallel, serial *loop.Loop[template.Key]
}

// New subscribes a reconciler to the hub, and keeps policies current.
func New(ctx context.Context, h *state.Hub, registry *state.Kinds, policies *claim.Index, clock clock.WithDelayedExecution, options Options) *Reconciler {
	r := &Reconciler{hub: h, kinds: registry, policies: policies, clock: clock, turns: newTurns(options.EvictionRate), options: options}
	r.flights = newFlights(clock, r.retryWaiting)
	r.parallel = loop.New("placement", 8, func(ctx context.Context, key template.Key) error { return r.reconcile(ctx, key, false) })
	r.serial = loop.New("contendedPlacement", 1, func(ctx context.Context, key template.Key) error { return r.reconcile(ctx, key, true) })
	r.subscribe(ctx)
	return r
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	if r.options.Namespaces {
		r.queueKind(template.NamespaceKind)
	}
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return r.parallel.Run(ctx) })
	loops.Go(func() error { return r.serial.Run(ctx) })
	return loops.Wait()
}

func (r *Reconciler) reconcile(ctx context.Context, key template.Key, alone bool) error {
	err := r.place(ctx, key, alone)
	if errors.Is(err, source.ErrUnknown) {
		return nil // the kind's first list queues the template again
	}
	return err
}

func (r *Reconciler) place(ctx context.Context, key template.Key, alone bool) error {
	current, works := r.hub.Binding(key), r.hub.WorksOf(key)
	onHost := wasOnHost(current, works)
	t, err := r.hub.Templates.Get(key, onHost)
	if err != nil {
		return err
	}
	if t == nil {
		r.turns.leave(key, r.clock.Now())
		return r.bury(ctx, key, onHost, current, works)
	}
	if namespace := r.hub.Namespaces.Get("", key.Namespace); namespace != nil && namespace.DeletionTimestamp != nil {
		// Its policy and binding are being swept up, but a template that is protected keeps its copies.
		r.parallel.AddAfter(10*time.Second, key)
		return nil
	}
	if superseded, err := r.dropSuperseded(ctx, t, current, works); superseded || err != nil {
		return err // the old binding's deletion frees its name, and queues the template again
	}

	if r.kinds.For(t.GroupVersionKind()).CRD() != "" {
		if t, err = r.hub.Templates.In(binding.Version(t, current, r.policies), t); err != nil {
			return err
		}
	}

	plan, err := r.plan(ctx, binding.Input{
		Template: t, Kind: r.kinds.For(t.GroupVersionKind()), Current: current,
		Lagging:  dispatch.Lagging(works, render.Revision(t.Unstructured)),
		Policies: r.policies, Fleet: fleet{r.hub, r.flights}, Namespaces: r.options.Namespaces, Exposures: r.options.Exposures,
		Failover: r.options.Failover, Now: r.clock.Now(),
	})
	switch {
	case err != nil:
		return err
	case plan.Binding == nil:
		return r.withdraw(ctx, current, works)
	case !alone && (plan.Spends || plan.Contended && moves(current, plan)):
		r.serial.AddRanked(binding.Priority(plan.Binding), key)
		return nil
	}
	if err := r.store(ctx, t, current, plan); err != nil {
		return err
	}
	for _, task := range plan.Evicted {
		r.turns.leave(key, r.clock.Now())
		monitor.Evicted(task.Reason)
		r.hub.Warn(plan.Binding, t, "Evicted", fmt.Sprintf("Evicted from %s: %s", task.FromCluster, task.Message))
	}
	if !plan.Next.IsZero() {
		r.parallel.AddAfter(plan.Next.Sub(r.clock.Now()), key)
	}
	return plan.Failure
}

// plan computes a binding. Until it is the template's turn it is not evicted, and follows edits as ever.
func (r *Reconciler) plan(ctx context.Context, in binding.Input) (binding.Outcome, error) {
	key := in.Template.Key()
	plan, err := binding.Plan(ctx, in)
	if len(plan.Evicted) == 0 {
		r.turns.leave(key, in.Now)
	} else if wait := r.turns.wait(key, in.Now); wait > 0 {
		r.parallel.AddAfter(wait, key)
		in.Failover.IgnoreTaints, in.Failover.IgnoreHealth = true, true
		return binding.Plan(ctx, in)
	}
	return plan, err
}

// moves reports whether a plan gives a template other shares than it has, or would like to.
func moves(current workv1alpha2.Binding, plan binding.Outcome) bool {
	return current == nil || plan.Schedule.Failure != nil || !equality.Semantic.DeepEqual(current.GetSpec().Clusters, plan.Schedule.Shares)
}

// store writes what differs of the binding: its spec and record, then its status.
func (r *Reconciler) store(ctx context.Context, t *template.Template, current workv1alpha2.Binding, plan binding.Outcome) error {
	b := plan.Binding
	status := b.GetStatus().DeepCopy()
	var before *metav1.Condition
	var err error
	if current == nil {
		if plan.Schedule != nil {
			b.GetStatus().SchedulerObservedGeneration = 1
		}
		err = r.hub.Bindings.Create(ctx, b)
	} else {
		before = unscheduled(current)
		err = r.update(ctx, current, plan)
		if plan.Schedule != nil {
			status.SchedulerObservedGeneration = b.GetGeneration()
		}
		if *b.GetStatus() = *status; err == nil && !equality.Semantic.DeepEqual(current.GetStatus(), status) {
			err = r.hub.Bindings.UpdateStatus(ctx, b)
		}
	}
	if err == nil && plan.Spends {
		err = r.awaitSpending(ctx, b)
	}
	if now := unscheduled(b); err == nil && now != nil && (before == nil || before.Reason != now.Reason) {
		r.hub.Warn(b, t, now.Reason, now.Message)
	}
	return err
}

// update writes a binding's spec and record, if they differ.
func (r *Reconciler) update(ctx context.Context, current workv1alpha2.Binding, plan binding.Outcome) error {
	b := plan.Binding
	if equality.Semantic.DeepEqual(current.GetSpec(), b.GetSpec()) && maps.Equal(current.GetAnnotations(), b.GetAnnotations()) {
		return nil
	}
	if plan.MayGoAhead(current) {
		defer r.hub.Ahead.Add(b)()
	}
	return r.hub.Bindings.Update(ctx, b)
}

// unscheduled returns a binding's Scheduled condition if that is False, and otherwise nil.
func unscheduled(b workv1alpha2.Binding) *metav1.Condition {
	if c := meta.FindStatusCondition(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled); c != nil && c.Status == metav1.ConditionFalse {
		return c
	}
	return nil
}

func wasOnHost(b workv1alpha2.Binding, works []*workv1alpha1.Work) bool {
	if b != nil {
		return binding.RecordOf(b).OnHost
	}
	if len(works) > 0 {
		origin, _ := dispatch.OriginOf(works[0])
		return origin.OnHost
	}
	return false
}
