// Package scheduler is the first step on the path of a change. It finds the policy that claims a template, chooses the clusters
// and their shares of the replicas, and stores the result in the template's binding. Package work then turns the binding into
// Works.
//
// Claiming and scheduling are one pass, so a new binding already has its clusters. The decisions are made by plan/placement. This
// package writes the spec of bindings, the scheduler's part of their status, and its own settings in the Fleet's status.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/monitor"
	"github.com/skein-dev/skein/internal/controller/runtime/statuswriter"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Reconciler creates, updates and deletes the binding of each template.
type Reconciler struct {
	queue        *loop.Loop[template.Key]
	hub          *hubcache.Hub
	interpreters *hubcache.Interpreters
	statuses     *statuswriter.Writer
	clock        clock.WithDelayedExecution
	options      Options

	// These three fields are all the state that the scheduler has outside the caches.
	reservations *reservations
	contention   *contention
	evictions    *evictionLimiter
}

// New subscribes a reconciler to the hub.
func New(ctx context.Context, h *hubcache.Hub, interpreters *hubcache.Interpreters, statuses *statuswriter.Writer, clock clock.WithDelayedExecution, options Options) *Reconciler {
	r := &Reconciler{hub: h, interpreters: interpreters, statuses: statuses, clock: clock, options: options}
	r.queue = loop.New("placement", 8, r.reconcile)
	r.reservations = newReservations(clock, r.retryWaiting)
	r.contention = newContention(func(key template.Key) { r.queue.AddWithPriority(informer.HighPriority, key) })
	r.evictions = newEvictionLimiter(options.EvictionRate)
	r.subscribe(ctx)
	return r
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	if r.options.Namespaces {
		r.queueKind(template.NamespaceKind)
	}
	publisher := loop.New("schedulerSettings", 1, func(ctx context.Context, _ string) error {
		return r.hub.PublishSettings(ctx, r.options.Published())
	})
	publisher.Add(fleetv1alpha1.DefaultFleet)

	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return r.queue.Run(ctx) })
	loops.Go(func() error { return publisher.Run(ctx) })
	return loops.Wait()
}

// errContended means that a plan was not stored, because it competes with other plans and its template did not have the turn. See
// contention.
var errContended = errors.New("the plan needs the turn")

// reconcile plans most templates in parallel. A plan that competes with others for capacity, quota or an affinity group
// is made again while the template has the turn, so that nothing is given out twice.
func (r *Reconciler) reconcile(ctx context.Context, key template.Key) error {
	if !r.contention.hasTurn(key) {
		priority, err := r.schedule(ctx, key, false)
		if !errors.Is(err, errContended) {
			return err
		}
		if !r.contention.request(key, priority) {
			return loop.ErrWaiting
		}
	}
	defer r.contention.endTurn()
	_, err := r.schedule(ctx, key, true)
	return err
}

// schedule plans a template's binding and stores the difference. The priority is set only together with errContended.
func (r *Reconciler) schedule(ctx context.Context, key template.Key, hasTurn bool) (priority int, err error) {
	t, err := r.templateToPlan(ctx, key)
	if errors.Is(err, templatecache.ErrUnknown) {
		return 0, nil // The kind's first list queues the template again.
	}
	if t == nil || err != nil {
		return 0, err
	}
	in := placement.NewInput(r.newFleet(), t, r.options.Settings, r.clock.Now())
	plan, err := r.plan(ctx, in)
	switch {
	case err != nil, plan.Binding == nil && in.Current == nil:
		return 0, err
	case plan.Binding == nil:
		return 0, r.hub.Bindings.Delete(ctx, in.Current)
	case !hasTurn && (plan.UsesQuota || plan.Contended && changesShares(in.Current, plan)):
		return bindingmeta.Priority(plan.Binding), errContended
	}
	if len(bindingmeta.Targets(in.Current)) == 0 {
		if err := r.hub.ConfirmLimit(ctx, tenancy.NamespaceOf(key), bindingmeta.Targets(plan.Binding)); err != nil {
			return 0, err
		}
	}
	if err := r.store(ctx, t, in.Current, plan); err != nil {
		return 0, err
	}

	for _, task := range plan.Evicted {
		r.evictions.forget(key, r.clock.Now())
		monitor.Evicted(task.Reason)
		r.hub.Warn(plan.Binding, t, "Evicted", fmt.Sprintf("Evicted from %s: %s", task.FromCluster, task.Message))
	}
	if !plan.Next.IsZero() {
		r.queue.AddAfter(plan.Next.Sub(r.clock.Now()), key)
	}
	return 0, plan.Failure
}

// templateToPlan returns a template in the API version that is sent to members, or nil if there is nothing to plan yet. It
// deletes the binding if the template is gone, or has been replaced by a new template of the same name.
func (r *Reconciler) templateToPlan(ctx context.Context, key template.Key) (*template.Template, error) {
	current, works := r.hub.Binding(key), r.hub.WorksOf(key)
	t, onHost, err := r.hub.Template(key)
	namespace := r.hub.Namespaces.Get("", key.Namespace)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		r.evictions.forget(key, r.clock.Now())
		return nil, r.unbind(ctx, current, onHost, works)
	case namespace != nil && namespace.DeletionTimestamp != nil:
		// The namespace's policies and bindings are being deleted. A deletion-protected template outlasts them, and must keep its copies.
		r.queue.AddAfter(10*time.Second, key)
		return nil, nil
	case current != nil && bindingmeta.Supersedes(t, current):
		return nil, r.unbindPredecessor(ctx, current, t, works) // The old binding's deletion queues the template again.
	case current == nil:
		if t, err = r.hub.Templates.Confirmed(ctx, t); err != nil {
			return nil, err
		}
	}
	if r.interpreters.For(t.GroupVersionKind()).CRD() != "" {
		return r.hub.Templates.In(placement.Version(t, current, r.hub.Claims), t)
	}
	return t, nil
}

// plan computes a binding. If the eviction rate limit delays the template's eviction, the binding is planned again without
// evictions, so that edits still reach the members.
func (r *Reconciler) plan(ctx context.Context, in placement.Input) (placement.Outcome, error) {
	key := in.Template.Key()
	plan, err := placement.Plan(ctx, in)
	if len(plan.Evicted) == 0 {
		r.evictions.forget(key, in.Now)
		return plan, err
	}
	wait := r.evictions.delay(key, in.Now)
	if wait <= 0 {
		return plan, err
	}
	r.queue.AddAfter(wait, key)
	in.Failover.IgnoreTaints, in.Failover.IgnoreHealth = true, true
	return placement.Plan(ctx, in)
}

// changesShares reports whether a plan changes a template's shares, or has failed to find any.
func changesShares(current workv1alpha2.Binding, plan placement.Outcome) bool {
	return current == nil || plan.Schedule.Failure != nil || !equality.Semantic.DeepEqual(current.GetSpec().Clusters, plan.Schedule.Shares)
}

// store writes what differs of the binding: first its spec and annotations, and then the scheduler's part of its status.
func (r *Reconciler) store(ctx context.Context, t *template.Template, current workv1alpha2.Binding, plan placement.Outcome) error {
	b := plan.Binding
	if current == nil {
		if plan.Schedule != nil {
			b.GetStatus().SchedulerObservedGeneration = 1
		}
		return r.assumeAndStore(ctx, current, plan, func() error { return r.statuses.Create(ctx, b, t) })
	}

	planned := b.GetStatus().DeepCopy()
	if !equality.Semantic.DeepEqual(current.GetSpec(), b.GetSpec()) || !maps.Equal(current.GetAnnotations(), b.GetAnnotations()) {
		if err := r.assumeAndStore(ctx, current, plan, func() error { return r.hub.Bindings.Update(ctx, b) }); err != nil {
			return err
		}
	}
	current.GetStatus().DeepCopyInto(b.GetStatus()) // From here on, b is the binding as it is stored.
	if plan.Schedule != nil {
		planned.SchedulerObservedGeneration = b.GetGeneration()
	}
	return r.statuses.Scheduling(ctx, b, t, planned)
}
