package rollout

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// begin gives a new policy its first status. It goes on from a deleted policy of its name, if that still holds clusters back.
func (r *Reconciler) begin(ctx context.Context, policy fleetv1alpha1.Rollout) error {
	if predecessor := r.hub.Predecessor(policy); predecessor != nil {
		return r.store(ctx, policy, rollout.Inherit(policy, predecessor), nil)
	}
	status := rollout.Begin(policy.GetStatus(), "", r.clock.Now())
	status.Baseline = policy.GetResourceVersion()
	// It is not Complete, for those who wait on that, until it has recorded what runs.
	status.Phase = fleetv1alpha1.RolloutProgressing
	return r.store(ctx, policy, status, nil)
}

// windDown handles a policy that is being deleted, or has been. Clusters keep what they run until its templates are next edited.
func (r *Reconciler) windDown(ctx context.Context, policy fleetv1alpha1.Rollout, snapshots []fleetv1alpha1.Snapshot) error {
	found, err := r.findRelease(ctx, policy)
	if err != nil {
		return err
	}
	if err := r.releaseDeselected(ctx, found, policy.GetStatus()); err != nil {
		return err
	}
	r.releaseRemoved(policy, found, r.memoryOf(policy))
	garbage, remains := found.unneeded(policy.GetStatus(), snapshots), rollout.Remains(policy)
	if len(found.workloads)+len(found.passed) > 0 {
		garbage = slices.DeleteFunc(garbage, func(s fleetv1alpha1.Snapshot) bool { return s.GetName() == remains.GetName() })
		if r.hub.Snapshots.Get(remains.GetNamespace(), remains.GetName()) == nil {
			// Nothing can be created in a namespace that is being deleted, and nothing is held there either.
			if err := r.hub.Snapshots.Create(ctx, remains); client.IgnoreAlreadyExists(err) != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
				return err
			}
		}
	}
	if err := r.deleteSnapshots(ctx, garbage); err != nil {
		return err
	}
	return r.setFinalizer(ctx, policy, controllerutil.RemoveFinalizer)
}

func (r *Reconciler) setFinalizer(ctx context.Context, policy fleetv1alpha1.Rollout, set func(client.Object, string) bool) error {
	policy = policy.DeepCopyObject().(fleetv1alpha1.Rollout)
	if !set(policy, fleetv1alpha1.RolloutFinalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.hub.Rollouts.Update(ctx, policy))
}
