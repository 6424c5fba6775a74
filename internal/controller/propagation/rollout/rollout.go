// Package rollout stages the changes to the templates that a rollout policy selects. It records each change as a revision, made
// of snapshots, and advances the clusters to that revision stage by stage. It writes only snapshots and the policy's status.
// Package work reads both, and sends each cluster its revision.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/promquery"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// warmUp is how long after a start no timer of a rollout may expire, so that the members have time to report.
const warmUp = 5 * time.Second

// patience is how long a policy's passes may fail before its status says so.
const patience = time.Minute

const rememberedSnapshots = 20_000

// Reconciler reconciles rollout policies. Its key is the ID of a policy's history, which the snapshots of a deleted policy still carry.
type Reconciler struct {
	*loop.Loop[types.UID]
	hub          *hubcache.Hub
	interpreters *hubcache.Interpreters
	clock        clock.PassiveClock
	warmUpEnd    time.Time
	meter        *meter

	// memories has a *memory by key.
	memories sync.Map
	// namedBy has, by a snapshot's UID, the keys of the templates that it refers to.
	namedBy *lru.Cache
	// needs has the templates that each policy's workloads refer to.
	needs loop.Interests[types.UID, template.Key]
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, interpreters *hubcache.Interpreters, clock clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, interpreters: interpreters, clock: clock, namedBy: lru.New(rememberedSnapshots)}
	r.Loop = loop.New("rollout", 4, r.reconcile)
	r.meter = newMeter(promquery.Servers(h.Credentials.Get).Ask, clock, r.Add)
	r.subscribe()
	return r
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	r.warmUpEnd = r.clock.Now().Add(warmUp)
	defer r.meter.close()
	return r.Loop.Run(ctx)
}

func (r *Reconciler) reconcile(ctx context.Context, history types.UID) error {
	policy, snapshots := r.hub.Rollout(history), r.hub.SnapshotsOf(history)
	var err error
	switch {
	case policy == nil:
		r.memories.Delete(history)
		r.needs.Set(history)
		r.meter.forget(history)
		return r.deleteSnapshots(ctx, snapshots)
	case policy.GetDeletionTimestamp() != nil:
		r.meter.forget(history)
		err = r.windDown(ctx, policy, snapshots)
	default:
		err = r.tend(ctx, policy, snapshots)
	}
	switch {
	case errors.Is(err, templatecache.ErrUnknown):
		r.AddAfter(time.Second, history) // A cache is behind.
		return nil
	case err != nil && !errors.Is(err, pending.Err) && !apierrors.IsConflict(err):
		r.hub.Events.Event(policy, corev1.EventTypeWarning, "RolloutStuck", err.Error())
	}
	return err
}

// tend takes the next step of a policy that exists. A step that only stores something queues the policy again.
func (r *Reconciler) tend(ctx context.Context, policy fleetv1alpha1.Rollout, snapshots []fleetv1alpha1.Snapshot) error {
	status := policy.GetStatus()
	uncommitted := slices.DeleteFunc(slices.Clone(snapshots), func(s fleetv1alpha1.Snapshot) bool { return !rollout.Uncommitted(status, s) })
	switch {
	case status.Revision == 0:
		return r.begin(ctx, policy)
	case !controllerutil.ContainsFinalizer(policy, fleetv1alpha1.RolloutFinalizer):
		return r.setFinalizer(ctx, policy, controllerutil.AddFinalizer)
	case status.Undo != nil:
		return r.store(ctx, policy, rollout.Undo(policy, r.clock.Now()), nil)
	case len(uncommitted) > 0: // An interrupted pass left them.
		return r.store(ctx, policy, status, uncommitted)
	}
	err := r.roll(ctx, policy, snapshots)
	if why := r.blockage(policy, err); why != "" {
		return errors.Join(err, r.store(ctx, policy, rollout.Block(policy, why, r.clock.Now()), nil))
	}
	return err
}

// blockage returns why a policy is blocked by the outcome of a pass, or "". Only a script's failure is reported at once.
func (r *Reconciler) blockage(policy fleetv1alpha1.Rollout, err error) string {
	m, now := r.memoryOf(policy), r.clock.Now()
	if err == nil || apierrors.IsConflict(err) {
		m.failingSince = time.Time{}
		return ""
	}
	if errors.Is(err, pending.Err) && !errors.Is(err, interpreter.ErrCustomization) {
		return "" // The pass has neither failed nor succeeded.
	}
	if m.failingSince.IsZero() {
		m.failingSince = now
	}
	var off features.KindOffError
	switch left := m.failingSince.Add(patience).Sub(now); {
	case left > 0 && !errors.Is(err, interpreter.ErrCustomization):
		r.AddAfter(left, rollout.HistoryID(policy))
		return ""
	case errors.As(err, &off):
		return "it has a host object, and " + off.Error()
	case errors.Is(err, templatecache.ErrUnknown):
		return "a kind that the policy may select cannot be listed; skein doctor and the controller's log may say why"
	}
	return fmt.Sprintf("%.1000s", err)
}

func (r *Reconciler) roll(ctx context.Context, policy fleetv1alpha1.Rollout, snapshots []fleetv1alpha1.Snapshot) error {
	id, now := rollout.HistoryID(policy), r.clock.Now()
	readings := r.meter.follow(policy)
	found, err := r.findRelease(ctx, policy)
	if err != nil {
		return err
	}
	if err := r.releaseDeselected(ctx, found, policy.GetStatus()); err != nil {
		return err
	}
	status, settled, err := r.record(ctx, policy, found)
	if err != nil {
		return err
	}
	if !settled {
		rollout.Unsettle(status, policy.GetGeneration(), now)
		return r.store(ctx, policy, status, nil)
	}
	in, err := r.observeClusters(ctx, status, found.workloads)
	if err != nil {
		return err
	}
	if settling := rollout.Settling(status, now); settling > 0 {
		in.Incomplete = true
		r.AddAfter(settling, id)
	}
	in.Incomplete = in.Incomplete || found.awaited
	// A template that has passed to another policy may come back, and would bring the revision with it.
	in.Unproven = in.Unproven || slices.ContainsFunc(found.passed, func(h rollout.History) bool { return h.HoldsBack(status) })
	in.Spec, in.Generation, in.Overlaps, in.Now, in.Informed = policy.GetSpec(), policy.GetGeneration(), found.overlaps, now, r.warmUpEnd
	in.Policy = types.NamespacedName{Namespace: policy.GetNamespace(), Name: policy.GetName()}
	in.Readings = readings
	status, wake := rollout.Next(in)
	status.ObservedInputs = found.inputs
	if !wake.IsZero() {
		r.AddAfter(wake.Sub(in.Now), id)
	}
	return r.store(ctx, policy, status, found.unneeded(status, snapshots))
}

// store writes the status, and then deletes the snapshots in garbage. If there are any, it writes even an unchanged status: the
// write conflicts if the cached policy is stale, so no snapshot is deleted on the basis of a stale status.
func (r *Reconciler) store(ctx context.Context, policy fleetv1alpha1.Rollout, status *fleetv1alpha1.RolloutStatus, garbage []fleetv1alpha1.Snapshot) error {
	if len(garbage) == 0 && equality.Semantic.DeepEqual(policy.GetStatus(), status) {
		return nil
	}
	updated := policy.DeepCopyObject().(fleetv1alpha1.Rollout)
	status.DeepCopyInto(updated.GetStatus())
	if err := r.hub.Rollouts.UpdateStatus(ctx, updated); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.recordEvents(updated, policy.GetStatus())
	return r.deleteSnapshots(ctx, garbage)
}

func (r *Reconciler) deleteSnapshots(ctx context.Context, snapshots []fleetv1alpha1.Snapshot) error {
	for _, s := range snapshots {
		if err := r.hub.Snapshots.Delete(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// recordEvents records an Event for each transition, and for each new warning.
func (r *Reconciler) recordEvents(policy fleetv1alpha1.Rollout, before *fleetv1alpha1.RolloutStatus) {
	status := policy.GetStatus()
	if status.Phase != before.Phase || status.Stage != before.Stage || status.Revision != before.Revision {
		severity := corev1.EventTypeNormal
		if rollout.Failed(status.Phase) || status.Phase == fleetv1alpha1.RolloutBlocked {
			severity = corev1.EventTypeWarning
		}
		r.hub.Events.Event(policy, severity, string(status.Phase), status.Message)
	}
	for _, c := range status.Conditions {
		if c.Type != fleetv1alpha1.RolloutConditionReady && c.Type != fleetv1alpha1.RolloutConditionStalled && meta.FindStatusCondition(before.Conditions, c.Type) == nil {
			r.hub.Events.Event(policy, corev1.EventTypeWarning, c.Type, c.Message)
		}
	}
}
