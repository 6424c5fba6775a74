// Package federatedhpa scales templates by the metrics of their pods in every member.
// It reads pods and metrics from members as it needs them, and writes templates' replicas and FederatedHPAs' status.
package federatedhpa

import (
	"context"
	"errors"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/scaletarget"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/autoscale"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

// workers spend their time waiting for members.
const workers = 16

// Reconciler is the controller `federatedHorizontalPodAutoscaler`.
type Reconciler struct {
	*loop.Loop[types.NamespacedName]
	hub          *hubcache.Hub
	interpreters interpreter.Finder
	members      *members
	clock        clock.PassiveClock
	period       time.Duration

	mu        sync.Mutex
	histories map[types.NamespacedName]*targetHistory
}

// targetHistory is the history of one autoscaler with one target.
type targetHistory struct {
	autoscale.History
	autoscaler, target types.UID
}

// New subscribes a reconciler to the hub. It reads each autoscaler's metrics once in a period.
func New(h *hubcache.Hub, fleet *rest.Config, interpreters interpreter.Finder, now clock.PassiveClock, period time.Duration) *Reconciler {
	r := &Reconciler{hub: h, interpreters: interpreters, members: newMembers(h, fleet), clock: now, period: period, histories: map[types.NamespacedName]*targetHistory{}}
	r.Loop = loop.New("federatedHorizontalPodAutoscaler", workers, r.reconcile)
	h.FederatedHPAs.Subscribe(func(c informer.Change[*autoscalingv1alpha1.FederatedHPA]) {
		if c.SpecChanged() {
			r.AddWithPriority(c.Priority(), client.ObjectKeyFromObject(c.Latest()))
		}
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	stored := r.hub.FederatedHPAs.Get(key.Namespace, key.Name)
	if stored == nil || stored.DeletionTimestamp != nil {
		r.forget(key)
		return nil
	}
	defer r.AddAfter(r.period, key)

	hpa := stored.DeepCopy()
	err := r.scale(ctx, hpa)
	switch {
	case errors.Is(err, templatecache.ErrUnknown):
		r.AddAfter(time.Second, key)
		return nil
	case err != nil || equality.Semantic.DeepEqual(stored.Status, hpa.Status):
		return err
	}
	if err := r.hub.FederatedHPAs.UpdateStatus(ctx, hpa); err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, c := range newFailures(stored.Status, hpa.Status) {
		r.hub.Events.Event(hpa, corev1.EventTypeWarning, c.Reason, c.Message)
	}
	return nil
}

// scale reads the metrics once, scales the target, and records the result in hpa's status. It returns only transient errors.
func (r *Reconciler) scale(ctx context.Context, hpa *autoscalingv1alpha1.FederatedHPA) error {
	key, report := hubcache.ScaleTarget(hpa.Namespace, hpa.Spec.ScaleTargetRef), newReport(hpa, r.clock.Now())
	target, err := scaletarget.Find(ctx, r.hub, r.interpreters, key)
	if errors.Is(err, templatecache.ErrUnknown) {
		return err
	} else if err != nil {
		report.set(autoscalingv2.AbleToScale, false, "FailedGetScale", err.Error())
		return nil
	}
	report.found(target.Replicas)
	if reason, message := r.reasonToSkip(hpa, key, target); reason != "" {
		r.forget(client.ObjectKeyFromObject(hpa))
		report.set(autoscalingv2.AbleToScale, true, "SucceededGetScale", "The target's replicas can be read")
		report.set(autoscalingv2.ScalingActive, false, reason, message)
		return nil
	}

	in := autoscale.Input{Spec: &hpa.Spec, Replicas: target.Replicas}
	in.Members, in.Duplicated = r.members.readAll(ctx, target.Template, hpa.Spec.Metrics)
	in.Now = r.clock.Now()
	recommendation, history := autoscale.Recommend(in), r.history(hpa, target)
	decision := history.Decide(&hpa.Spec, target.Replicas, recommendation.Replicas, in.Now)
	report.measured(recommendation)

	// If the template changed while the members answered, the reading is taken again.
	if err = target.Scale(ctx, decision.Replicas); apierrors.IsConflict(err) {
		return err
	}
	report.decided(decision, err)
	if err == nil && decision.Replicas != target.Replicas {
		history.Scaled(target.Replicas, decision.Replicas, in.Now)
		r.hub.Events.Eventf(hpa, corev1.EventTypeNormal, "SuccessfulRescale", "Scaled %s from %d to %d", key.Title(), target.Replicas, decision.Replicas)
	}
	return nil
}

// reasonToSkip returns why an autoscaler must leave its target alone, or empty strings if it need not.
func (r *Reconciler) reasonToSkip(hpa *autoscalingv1alpha1.FederatedHPA, key template.Key, target *scaletarget.Target) (reason, message string) {
	switch first := r.hub.FederatedHPAOf(key); {
	case first != nil && first.Name != hpa.Name:
		return reasonAmbiguousTarget, key.Title() + ": the older FederatedHPA " + first.Name + " scales it; delete one of the two autoscalers"
	case target.InMembers != "":
		return reasonAmbiguousTarget, key.Title() + ": " + target.InMembers
	case target.Replicas == 0:
		return "ScalingDisabled", key.Title() + " has 0 replicas; autoscaling resumes when it has more"
	}
	return "", ""
}

func (r *Reconciler) history(hpa *autoscalingv1alpha1.FederatedHPA, target *scaletarget.Target) *autoscale.History {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(hpa)
	if p := r.histories[key]; p == nil || p.autoscaler != hpa.UID || p.target != target.GetUID() {
		r.histories[key] = &targetHistory{autoscaler: hpa.UID, target: target.GetUID()}
	}
	return &r.histories[key].History
}

func (r *Reconciler) forget(key types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.histories, key)
}
