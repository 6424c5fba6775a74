package member

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/pending"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// disownClaims makes sure that deleting a StatefulSet deletes none of its volume claims. With whenDeleted: Delete, the claims
// have an owner reference to the StatefulSet. The policy is changed first, or the StatefulSet controller would restore that
// reference.
func (m *Member) disownClaims(ctx context.Context, ref Ref, uid types.UID) error {
	sets := m.typed.AppsV1().StatefulSets(ref.Namespace)
	set, err := sets.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil || set.UID != uid || len(set.Spec.VolumeClaimTemplates) == 0 {
		return client.IgnoreNotFound(err)
	}
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"true"}},"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain"}}}`, uid, retainingAnnotation)
		if set, err = sets.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager}); err != nil {
			return err
		}
	}
	if set.Annotations[retainingAnnotation] == "true" && set.Status.ObservedGeneration < set.Generation {
		return fmt.Errorf("%w: the StatefulSet controller of %s has yet to see that %s retains its claims", pending.Err, m.name, ref)
	}

	// The controller removes the reference only from the claims of current pods, and not from claims that a scale-down left.
	claims := m.typed.CoreV1().PersistentVolumeClaims(ref.Namespace)
	list, err := claims.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, claim := range list.Items {
		if slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == uid }) {
			patch := fmt.Appendf(nil, `{"metadata":{"ownerReferences":[{"$patch":"delete","uid":%q}]}}`, uid)
			_, err := claims.Patch(ctx, claim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// retainingAnnotation is on a StatefulSet whose whenDeleted Skein has changed in order to delete it.
const retainingAnnotation = fleetv1alpha1.GroupName + "/retaining-claims"
