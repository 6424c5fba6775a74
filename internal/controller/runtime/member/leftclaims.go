package member

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// leftBehindLabel has the fleet's UID, on a volume claim that outlasted the copy of its StatefulSet. It is not the fleet's label,
// since the claim is no copy. The name is stored in members, so it must not change.
const leftBehindLabel = fleetv1alpha1.GroupName + "/left-behind"

// markLeftClaims marks the volume claims that will outlast the deletion of live, if that is a StatefulSet.
func (m *Member) markLeftClaims(ctx context.Context, ref Ref, live *unstructured.Unstructured, cascade metav1.DeletionPropagation) error {
	if ref.GroupVersionKind().GroupKind() != removal.StatefulSetKind {
		return nil
	}
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &set); err != nil || len(set.Spec.VolumeClaimTemplates) == 0 {
		return err
	}
	// The StatefulSet controller gives these labels to the claims that it makes.
	claims := m.typed.CoreV1().PersistentVolumeClaims(ref.Namespace)
	list, err := claims.List(ctx, metav1.ListOptions{LabelSelector: labels.Set(set.Spec.Selector.MatchLabels).String()})
	if err != nil {
		return err
	}
	for _, claim := range list.Items {
		goes := cascade != metav1.DeletePropagationOrphan && slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == set.UID })
		if goes || !isClaimOf(&set, claim.Name) || claim.Labels[leftBehindLabel] == string(m.fleet) || claim.Labels[fleetv1alpha1.FleetLabel] != "" {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:%q},"annotations":{%q:%q}}}`,
			claim.UID, leftBehindLabel, m.fleet, strayreport.StatefulSetAnnotation, set.Name)
		_, err := claims.Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
		switch {
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsInternalError(err):
			// The member's admission must not keep a workload running that was asked to go.
			klog.FromContext(ctx).Error(err, "A volume claim cannot be marked, and will not be listed as a leftover", "claim", klog.KObj(&claim))
		case client.IgnoreNotFound(err) != nil:
			return fmt.Errorf("marking its volume claim %s: %w", claim.Name, err)
		}
	}
	return nil
}

func isClaimOf(set *appsv1.StatefulSet, name string) bool {
	return slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool {
		return regexp.MustCompile("^" + regexp.QuoteMeta(t.Name+"-"+set.Name) + "-[0-9]+$").MatchString(name)
	})
}

// listLeftClaims returns the marked claims whose StatefulSet the member does not have, and that no pod uses. It starts watching the
// marked ones if there are any.
func (m *Member) listLeftClaims(ctx context.Context, claims apicatalog.Resource) (left []strayreport.Copy, _ error) {
	marked := metav1.ListOptions{LabelSelector: leftBehindLabel + "=" + string(m.fleet) + ",!" + fleetv1alpha1.FleetLabel}
	found, err := m.metadata.Resource(claims.GroupVersionResource).List(ctx, marked)
	if err != nil || len(found.Items) == 0 {
		return nil, err
	}
	m.watchLeftClaims.Do(func() { m.startWatch(claims, marked) })
	gone := map[types.NamespacedName]bool{}
	for _, obj := range found.Items {
		claim := strayreport.CopyOf(claims.GroupVersionKind(), &obj)
		if obj.DeletionTimestamp != nil || claim.LeftBy == "" {
			continue
		}
		set := types.NamespacedName{Namespace: claim.Namespace, Name: claim.LeftBy}
		if _, asked := gone[set]; !asked {
			_, err := m.typed.AppsV1().StatefulSets(set.Namespace).Get(ctx, set.Name, metav1.GetOptions{})
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			gone[set] = apierrors.IsNotFound(err)
		}
		if gone[set] {
			left = append(left, claim)
		}
	}
	return m.unmounted(ctx, left, gone)
}

// unmounted leaves out the claims that a pod mounts, which may have been orphaned, or be another workload's. A pod does not count if
// it is ending, or still belongs to one of the StatefulSets that have gone.
func (m *Member) unmounted(ctx context.Context, claims []strayreport.Copy, gone map[types.NamespacedName]bool) ([]strayreport.Copy, error) {
	namespaces, mounted := sets.New[string](), sets.New[types.NamespacedName]()
	for _, claim := range claims {
		namespaces.Insert(claim.Namespace)
	}
	for namespace := range namespaces {
		pods, err := m.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, pod := range pods.Items {
			owner := metav1.GetControllerOfNoCopy(&pod)
			collected := owner != nil && owner.Kind == removal.StatefulSetKind.Kind && gone[types.NamespacedName{Namespace: namespace, Name: owner.Name}]
			if collected || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				continue
			}
			for _, volume := range pod.Spec.Volumes {
				if source := volume.PersistentVolumeClaim; source != nil {
					mounted.Insert(types.NamespacedName{Namespace: namespace, Name: source.ClaimName})
				}
			}
		}
	}
	return slices.DeleteFunc(claims, func(claim strayreport.Copy) bool { return mounted.Has(claim.NamespacedName) }), nil
}
