package bindingmeta

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change.
const (
	// MigratingAnnotation is on each object that `skein migrate` has created but not finished with.
	// A template that has it is not placed.
	MigratingAnnotation = fleetv1alpha1.GroupName + "/migrating"
	// SuspendedAnnotation stops the scheduler from changing a binding. If the binding was imported by `skein migrate`, no Works
	// are rendered from it either until the suspension ends.
	SuspendedAnnotation = fleetv1alpha1.GroupName + "/suspended"
	// UntilReady is the value of SuspendedAnnotation for a suspension that ends by itself, once the binding's policy and
	// overrides exist and its clusters are ready.
	UntilReady = "until-ready"
	// UntilResumed is the value of SuspendedAnnotation for a suspension that lasts until someone removes the annotation.
	UntilResumed = "until-resumed"
	// ImportedRevision is the Record.Revision of a binding that `skein migrate` imported. It matches no template, so nothing is
	// rendered until the scheduler has planned the binding.
	ImportedRevision = "carried"
)

// MarkImported writes r to b, and marks b as a binding whose shares were chosen by another control plane.
func MarkImported(b workv1alpha2.Binding, r Record) {
	r.Revision = ImportedRevision
	r.WriteTo(b)
}

// Migrating reports whether an object has MigratingAnnotation.
func Migrating(obj *unstructured.Unstructured) bool {
	_, has, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations", MigratingAnnotation)
	return has
}
