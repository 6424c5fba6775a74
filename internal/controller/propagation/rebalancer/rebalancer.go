// Package rebalancer asks for the workloads of a WorkloadRebalancer to be scheduled afresh. It sets
// their bindings' rescheduleTriggeredAt, writes the rebalancer's status, and deletes it after its TTL.
package rebalancer

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Reconciler is the controller `workloadRebalancer`.
type Reconciler struct {
	*loop.Loop[string]
	hub   *hubcache.Hub
	clock clock.PassiveClock
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, clock clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, clock: clock}
	r.Loop = loop.New("workloadRebalancer", 1, r.reconcile)
	h.Rebalancers.Subscribe(func(c informer.Change[*appsv1alpha1.WorkloadRebalancer]) {
		r.AddWithPriority(c.Priority(), c.Latest().Name)
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	rebalancer := r.hub.Rebalancers.Get("", name)
	switch {
	case rebalancer == nil:
		return nil
	case rebalancer.Status.ObservedGeneration != rebalancer.Generation || rebalancer.Status.FinishTime == nil:
		return r.rebalance(ctx, rebalancer.DeepCopy())
	case rebalancer.Spec.TTLSecondsAfterFinished == nil:
		return nil
	}
	ttl := time.Duration(*rebalancer.Spec.TTLSecondsAfterFinished) * time.Second
	if left := ttl - r.clock.Since(rebalancer.Status.FinishTime.Time); left > 0 {
		r.AddAfter(left, name)
		return nil
	}
	return r.hub.Rebalancers.Delete(ctx, rebalancer)
}

// rebalance triggers the rescheduling of each workload that has no result yet. It stores the results even after an error, so that
// the next pass does not move the same workloads again.
func (r *Reconciler) rebalance(ctx context.Context, rebalancer *appsv1alpha1.WorkloadRebalancer) error {
	status := &rebalancer.Status
	wanted, done := sets.New(rebalancer.Spec.Workloads...), sets.New[appsv1alpha1.ObjectReference]()
	status.ObservedWorkloads = slices.DeleteFunc(status.ObservedWorkloads, func(o appsv1alpha1.ObservedWorkload) bool {
		done.Insert(o.Workload)
		return o.Result != appsv1alpha1.RebalanceSuccessful && !wanted.Has(o.Workload)
	})
	var errs []error
	for _, workload := range rebalancer.Spec.Workloads {
		if done.Has(workload) {
			continue
		}
		done.Insert(workload)
		status.FinishTime = nil
		if observed, err := r.trigger(ctx, workload); err != nil {
			errs = append(errs, err)
		} else {
			status.ObservedWorkloads = append(status.ObservedWorkloads, observed)
		}
	}
	status.ObservedGeneration = rebalancer.Generation
	if len(errs) == 0 && status.FinishTime == nil {
		status.FinishTime = new(metav1.NewTime(r.clock.Now()))
	}
	return errors.Join(append(errs, client.IgnoreNotFound(r.hub.Rebalancers.UpdateStatus(ctx, rebalancer)))...)
}

func (r *Reconciler) trigger(ctx context.Context, workload appsv1alpha1.ObjectReference) (appsv1alpha1.ObservedWorkload, error) {
	b := r.hub.Binding(template.NewKey(workload.APIVersion, workload.Kind, workload.Namespace, workload.Name))
	if b == nil {
		return appsv1alpha1.ObservedWorkload{Workload: workload, Result: appsv1alpha1.RebalanceFailed, Reason: appsv1alpha1.ReasonBindingNotFound}, nil
	}
	// Times are stored to the second, and the trigger counts only if it is later than the last scheduling.
	at := metav1.NewTime(r.clock.Now()).Rfc3339Copy()
	if last := b.GetStatus().LastScheduledTime; last != nil && !last.Before(&at) {
		at.Time = last.Add(time.Second)
	}
	b = b.DeepCopyObject().(workv1alpha2.Binding)
	b.GetSpec().RescheduleTriggeredAt = &at
	return appsv1alpha1.ObservedWorkload{Workload: workload, Result: appsv1alpha1.RebalanceSuccessful}, r.hub.Bindings.Update(ctx, b)
}
