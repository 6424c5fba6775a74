package template

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// The API server adds one of these finalizers to a template that is deleted with a cascade other than background. Kubernetes'
// own finalizer for that cascade is not enough: the fleet's garbage collector knows nothing of the members, and removes it as
// soon as its own work is done. These are stored, so their names must not change.
const (
	// ForegroundFinalizer blocks a template's deletion until its copies are gone.
	ForegroundFinalizer = fleetv1alpha1.GroupName + "/foreground"
	// OrphanFinalizer blocks a template's deletion until each of its Works has the instruction to orphan the copy's dependents.
	OrphanFinalizer = fleetv1alpha1.GroupName + "/orphan"
)

// CascadeOf returns the cascade with which an object is being deleted, or background if it is not being deleted.
func CascadeOf(obj metav1.Object) metav1.DeletionPropagation {
	if obj.GetDeletionTimestamp() == nil {
		return metav1.DeletePropagationBackground
	}
	switch finalizers := sets.New(obj.GetFinalizers()...); {
	case finalizers.HasAny(OrphanFinalizer, metav1.FinalizerOrphanDependents):
		return metav1.DeletePropagationOrphan
	case finalizers.HasAny(ForegroundFinalizer, metav1.FinalizerDeleteDependents):
		return metav1.DeletePropagationForeground
	}
	return metav1.DeletePropagationBackground
}
