// Package cronhpa runs the rules of CronFederatedHPAs when they are due.
// It writes templates' replicas, FederatedHPAs' bounds and its own objects' status, and never touches a member.
package cronhpa

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/scaletarget"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

// longestSleep bounds how late a run is after the system clock is changed, which a timer does not notice.
const longestSleep = time.Minute

// Reconciler is the controller `cronFederatedHorizontalPodAutoscaler`.
type Reconciler struct {
	*loop.Loop[types.NamespacedName]
	hub          *hubcache.Hub
	interpreters interpreter.Finder
	clock        clock.PassiveClock
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, interpreters interpreter.Finder, now clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, interpreters: interpreters, clock: now}
	r.Loop = loop.New("cronFederatedHorizontalPodAutoscaler", 4, r.reconcile)
	h.CronFederatedHPAs.Subscribe(func(c informer.Change[*autoscalingv1alpha1.CronFederatedHPA]) {
		r.AddWithPriority(c.Priority(), client.ObjectKeyFromObject(c.Latest()))
		if c.New != nil && c.SpecChanged() && !c.Replay {
			r.warnOfOthers(c.New)
		}
	})
	return r
}

func targetOf(cron *autoscalingv1alpha1.CronFederatedHPA) template.Key {
	return hubcache.ScaleTarget(cron.Namespace, cron.Spec.ScaleTargetRef)
}

// warnOfOthers warns if another CronFederatedHPA has the same target. That is no error, since two schedules may be meant to
// interleave.
func (r *Reconciler) warnOfOthers(cron *autoscalingv1alpha1.CronFederatedHPA) {
	for _, other := range r.hub.CronFederatedHPAs.In(cron.Namespace) {
		if other.Name != cron.Name && targetOf(other) == targetOf(cron) {
			r.hub.Events.Eventf(cron, corev1.EventTypeWarning, "AmbiguousTarget",
				"The CronFederatedHPA %s has the same target, and the rule that runs last wins: keep all the rules in one", other.Name)
		}
	}
}

func (r *Reconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	stored := r.hub.CronFederatedHPAs.Get(key.Namespace, key.Name)
	if stored == nil || stored.DeletionTimestamp != nil {
		return nil
	}
	cron, now := stored.DeepCopy(), r.clock.Now()
	runs, err := advance(cron, now)
	if err != nil {
		return err
	}
	// A run is recorded only after it is applied, so none is lost. If the process dies in between, the same numbers are set
	// again.
	for _, run := range runs {
		err = r.apply(ctx, cron, run.rule)
		switch {
		case errors.Is(err, templatecache.ErrUnknown):
			r.AddAfter(time.Second, key)
			return nil
		case errors.Is(err, scaletarget.ErrUnscalable), apierrors.IsInvalid(err), apierrors.IsForbidden(err):
			r.hub.Events.Eventf(cron, corev1.EventTypeWarning, "FailedRule", "Rule %s: %v", run.rule.Name, err)
		case err != nil:
			return err
		}
		run.record(now, err)
	}

	sleep := longestSleep
	for _, history := range cron.Status.ExecutionHistories {
		if next := history.NextExecutionTime; next != nil {
			sleep = min(sleep, next.Sub(r.clock.Now()))
		}
	}
	r.AddAfter(sleep, key)
	if equality.Semantic.DeepEqual(stored.Status, cron.Status) {
		return nil
	}
	return client.IgnoreNotFound(r.hub.CronFederatedHPAs.UpdateStatus(ctx, cron))
}

func (r *Reconciler) apply(ctx context.Context, cron *autoscalingv1alpha1.CronFederatedHPA, rule *autoscalingv1alpha1.CronFederatedHPARule) error {
	key := targetOf(cron)
	if cron.Spec.TargetsFederatedHPA() {
		return r.setBounds(ctx, key, rule)
	}
	target, err := scaletarget.Find(ctx, r.hub, r.interpreters, key)
	if err != nil {
		return err
	}
	replicas := *rule.TargetReplicas
	if target.InMembers != "" {
		return scaletarget.Unscalable(key, target.InMembers)
	}
	// A FederatedHPA is inactive while its target has no replicas, so scaling to or from 0 does not conflict with it.
	if hpa := r.hub.FederatedHPAOf(key); hpa != nil && replicas != 0 && target.Replicas != 0 && replicas != target.Replicas {
		return scaletarget.Unscalable(key, "the FederatedHPA "+hpa.Name+" would undo it; name that in spec.scaleTargetRef, and set its bounds")
	}
	return target.Scale(ctx, replicas)
}

func (r *Reconciler) setBounds(ctx context.Context, key template.Key, rule *autoscalingv1alpha1.CronFederatedHPARule) error {
	stored := r.hub.FederatedHPAs.Get(key.Namespace, key.Name)
	if stored == nil {
		return scaletarget.Unscalable(key, "it does not exist")
	}
	hpa := stored.DeepCopy()
	hpa.Spec.MinReplicas = cmp.Or(rule.TargetMinReplicas, hpa.Spec.MinReplicas)
	hpa.Spec.MaxReplicas = ptr.Deref(rule.TargetMaxReplicas, hpa.Spec.MaxReplicas)
	if equality.Semantic.DeepEqual(stored.Spec, hpa.Spec) {
		return nil
	}
	return r.hub.FederatedHPAs.Update(ctx, hpa)
}
