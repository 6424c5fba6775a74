package rollout

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// This file has what stands in for a deleted template, and for a deleted policy, while clusters still run what they were sent.

// StandIn returns a deleted template as its newest snapshot has it. Scaling makes no snapshot, so replicas, unless it is nil, gives
// the template's last count.
func StandIn(ctx context.Context, newest fleetv1alpha1.Snapshot, kind interpreter.Kind, replicas *int32) (*template.Template, error) {
	obj, err := decode(newest)
	if err != nil {
		return nil, err
	}
	obj.SetUID(newest.GetSpec().Source.UID)
	obj.SetGeneration(newest.GetSpec().Template.Generation)
	obj.SetResourceVersion(newest.GetResourceVersion())
	if replicas != nil && !newest.GetSpec().Template.Deleted {
		err = rescale(ctx, kind, obj, *replicas)
	}
	return &template.Template{Unstructured: obj, Staged: true, Deleted: true}, err
}

// Remains returns the snapshot that keeps each cluster at its revision once a policy has gone.
func Remains(p fleetv1alpha1.Rollout) fleetv1alpha1.Snapshot {
	source := fleetv1alpha1.SnapshotSource{APIVersion: fleetv1alpha1.SchemeGroupVersion.String(), Kind: "RolloutPolicy", Name: p.GetName(), UID: p.GetUID()}
	if p.GetNamespace() == "" {
		source.Kind = "ClusterRolloutPolicy"
	}
	status := p.GetStatus().DeepCopy()
	status.InheritedFrom = HistoryID(p)
	return newSnapshot(p, p.GetNamespace(), fleetv1alpha1.SnapshotSpec{Source: source, Rollout: status}, 0, "")
}

// PolicyIn returns the deleted policy whose Remains a snapshot is. It selects nothing, and has no stages.
func PolicyIn(s fleetv1alpha1.Snapshot) fleetv1alpha1.Rollout {
	source := s.GetSpec().Source
	meta := metav1.ObjectMeta{Namespace: s.GetNamespace(), Name: source.Name, UID: source.UID, DeletionTimestamp: new(s.GetCreationTimestamp())}
	if meta.Namespace == "" {
		return &fleetv1alpha1.ClusterRolloutPolicy{ObjectMeta: meta, Status: *s.GetSpec().Rollout}
	}
	return &fleetv1alpha1.RolloutPolicy{ObjectMeta: meta, Status: *s.GetSpec().Rollout}
}

// Inherit returns the status with which a new policy goes on where a deleted one of its name stopped. Approvals lapse.
func Inherit(p, predecessor fleetv1alpha1.Rollout) *fleetv1alpha1.RolloutStatus {
	status := predecessor.GetStatus().DeepCopy()
	status.ObservedGeneration, status.ObservedInputs, status.Approvals, status.Undo = p.GetStatus().ObservedGeneration, "", nil, nil
	status.ObservedRetry = 0
	if retry := p.GetSpec().Retry; retry != nil {
		status.ObservedRetry = *retry
	}
	return status
}
