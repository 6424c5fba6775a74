// Package podview decides which of a member's pods the fleet shows, and how. It is pure, and imports no client.
package podview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/workmeta"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// ReasonUnreachable is the reason of a pod whose cluster does not answer.
const ReasonUnreachable = "ClusterUnreachable"

// Name returns the name of a pod, or of its Event, in the fleet. No cluster has a dot in its name, so no two are the same.
func Name(name, cluster string) string { return name + "." + cluster }

// ParseName undoes Name.
func ParseName(view string) (name, cluster string, ok bool) {
	dot := strings.LastIndexByte(view, '.')
	if dot <= 0 {
		return "", "", false
	}
	return view[:dot], view[dot+1:], true
}

// A Copy is a template's copy in one member, of a kind that may own pods.
type Copy struct {
	Cluster, Namespace string
	// UID is the copy's own, in the member.
	UID types.UID
	// Template refers to the template, as a controller.
	Template metav1.OwnerReference
}

// IsPod reports whether the copy is itself a pod.
func (c Copy) IsPod() bool { return c.Template.APIVersion == "v1" && c.Template.Kind == "Pod" }

// IsDeployment reports whether the copy's pods are shown under a ReplicaSet.
func (c Copy) IsDeployment() bool {
	return c.Template.APIVersion == appsv1.SchemeGroupVersion.String() && c.Template.Kind == "Deployment"
}

// CopyOf returns the copy of a template that a Work has in its member, if that may own pods. A copy in another namespace than its
// template's is left out, since the rights to a pod are those of its namespace.
func CopyOf(work *workv1alpha1.Work) (Copy, bool) {
	origin, ok := workmeta.OriginOf(work)
	if !ok || origin.Key.Namespace == "" || !MayOwnPods(origin.Key.GroupKind()) || workmeta.Removed(work) {
		return Copy{}, false
	}
	for _, status := range work.Status.ManifestStatuses {
		if id := status.Identifier; status.UID != "" && id.Kind == origin.Key.Kind && id.Namespace == origin.Key.Namespace {
			template := &metav1.ObjectMeta{Name: origin.Key.Name, UID: origin.UID}
			return Copy{workmeta.ClusterOf(work), id.Namespace, status.UID, *metav1.NewControllerRef(template, origin.Key.GroupKind().WithVersion(id.Version))}, true
		}
	}
	return Copy{}, false
}

// MayOwnPods reports whether a kind may have pods. That spares a member a watch for its ConfigMaps, Services and the like.
// Any custom resource may have an operator.
func MayOwnPods(kind schema.GroupKind) bool {
	switch kind.Group {
	case corev1.GroupName:
		return kind.Kind == "Pod" || kind.Kind == "ReplicationController"
	case appsv1.GroupName, batchv1.GroupName:
		return true
	case "rbac.authorization.k8s.io", "networking.k8s.io", "discovery.k8s.io", "resource.k8s.io":
		return false
	}
	return strings.Contains(kind.Group, ".")
}

// OwnerOf returns an object's controller, or else its first owner, or nil.
func OwnerOf(obj metav1.Object) *metav1.OwnerReference {
	if owners := obj.GetOwnerReferences(); len(owners) > 0 {
		return cmp.Or(metav1.GetControllerOfNoCopy(obj), &owners[0])
	}
	return nil
}

// A ReplicaSet is one that the fleet shows for a Deployment's template.
type ReplicaSet struct {
	Reference metav1.OwnerReference
	Hash      string
}

// A Lineage is what a pod descends from.
type Lineage struct {
	Copy Copy
	// ReplicaSet is set for a Deployment's pod, unless the template is not in the fleet.
	ReplicaSet *ReplicaSet
}

// Owner returns the owner that the pod has in the fleet.
func (l Lineage) Owner() metav1.OwnerReference {
	if l.ReplicaSet != nil {
		return l.ReplicaSet.Reference
	}
	return l.Copy.Template
}

// jobLabels have the UID of a pod's Job, by which the Job's selector finds it.
var jobLabels = []string{batchv1.ControllerUidLabel, "controller-uid"}

// View returns a member's pod as the fleet shows it. If the member is unreachable, the pod is as it last was, and is not shown as
// running or ready.
func View(pod *corev1.Pod, l Lineage, unreachable bool) *corev1.Pod {
	view := pod.DeepCopy()
	view.Name, view.ManagedFields, view.OwnerReferences = Name(pod.Name, l.Copy.Cluster), nil, []metav1.OwnerReference{l.Owner()}
	view.Labels = labels.Merge(pod.Labels, labels.Set{fleetv1alpha1.ClusterLabel: l.Copy.Cluster})
	delete(view.Annotations, corev1.LastAppliedConfigAnnotation) // `kubectl apply --prune` deletes what has it.
	if l.ReplicaSet != nil {
		view.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = l.ReplicaSet.Hash
	}
	for _, label := range jobLabels {
		if view.Labels[label] == string(l.Copy.UID) {
			view.Labels[label] = string(l.Copy.Template.UID)
		}
	}
	if status := &view.Status; unreachable && status.Phase != corev1.PodSucceeded && status.Phase != corev1.PodFailed {
		status.Phase, status.Reason, status.Message = corev1.PodUnknown, ReasonUnreachable, "The hub cannot reach cluster "+l.Copy.Cluster
		for i := range status.Conditions {
			if c := &status.Conditions[i]; c.Type == corev1.PodReady || c.Type == corev1.ContainersReady {
				c.Status, c.Reason, c.Message = corev1.ConditionUnknown, status.Reason, status.Message
			}
		}
		for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
			for i := range containers {
				containers[i].Ready = false
			}
		}
	}
	return view
}

// Speaker returns the one of a Pod template's copies, by cluster, whose logs are the template's: a failed one if there is any, since
// that one decides the template's phase.
func Speaker(copies map[string]*corev1.Pod) (cluster string) {
	order := []corev1.PodPhase{corev1.PodSucceeded, corev1.PodRunning, corev1.PodFailed}
	return slices.MinFunc(slices.Collect(maps.Keys(copies)), func(a, b string) int {
		return cmp.Or(cmp.Compare(slices.Index(order, copies[b].Status.Phase), slices.Index(order, copies[a].Status.Phase)), cmp.Compare(a, b))
	})
}
