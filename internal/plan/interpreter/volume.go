package interpreter

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	storagehelper "k8s.io/component-helpers/storage/volume"
)

// boundByController reports whether a controller bound this claim or volume, as happens to an object on the host. Each member
// binds its own claims and volumes, so such a binding is not propagated. A binding that the user wrote is propagated.

func boundByController(obj *unstructured.Unstructured) bool {
	_, ok := mapAt(obj.Object, inAnnotations...)[storagehelper.AnnBoundByController]
	return ok
}

type volume struct{ defaultKind }

func (volume) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	if boundByController(obj) {
		drop(obj, inSpec, "claimRef")
	}
	drop(obj, []string{"spec", "claimRef"}, "uid", "resourceVersion")
	drop(obj, inAnnotations, storagehelper.AnnBoundByController)
	return nil
}

func (volume) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	if textAt(mapAt(live.Object, "spec", "claimRef"), "uid") == "" { // Not bound, at most reserved.
		return nil
	}
	return keep(desired, live, "spec", "claimRef")
}

type volumeClaim struct{ defaultKind }

func (volumeClaim) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	if boundByController(obj) {
		drop(obj, inSpec, "volumeName")
	}
	drop(obj, inAnnotations, storagehelper.AnnSelectedNode, storagehelper.AnnBindCompleted, storagehelper.AnnBoundByController,
		storagehelper.AnnStorageProvisioner, storagehelper.AnnBetaStorageProvisioner)
	return nil
}

func (volumeClaim) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	err := keep(desired, live, "spec", "volumeName")
	if _, chosen := mapAt(desired.Object, "spec")["storageClassName"]; chosen {
		return err
	}
	return errors.Join(err, keep(desired, live, "spec", "storageClassName")) // The member's default.
}

func (volumeClaim) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return toRaw(pickWithConditions(live, "phase", "accessModes", "capacity"))
}

func (volumeClaim) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type claimMember = member[corev1.PersistentVolumeClaimStatus]
	s, err := newStatusSet[corev1.PersistentVolumeClaimStatus](in)
	if err != nil {
		return nil, err
	}
	status := corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
	switch {
	case slices.ContainsFunc(s.members, func(m claimMember) bool { return m.status.Phase == corev1.ClaimLost }):
		status.Phase = corev1.ClaimLost
	case s.everywhere(func(m claimMember) bool { return m.status.Phase == corev1.ClaimBound }):
		smallest := slices.MinFunc(s.members, func(a, b claimMember) int {
			return a.status.Capacity.Storage().Cmp(*b.status.Capacity.Storage())
		}).status
		status.Phase, status.Capacity, status.AccessModes = corev1.ClaimBound, smallest.Capacity, smallest.AccessModes
	}
	return encode(&status, s.reconciling())
}
