package template

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A custom resource whose CRD has a conversion webhook is stored in the version that it was written in, because the webhook runs
// in the members and not in the fleet. Any other version serves a view of it: its metadata, and the rest in an annotation.

// WrittenAsAnnotation has, on a view, the resource's apiVersion, managed fields and content as JSON. It is never stored.
const WrittenAsAnnotation = fleetv1alpha1.GroupName + "/written-as"

// View returns a view of obj in another version, without managed fields.
func View(obj *unstructured.Unstructured, version schema.GroupVersion) *unstructured.Unstructured {
	written := obj.DeepCopy()
	view := &unstructured.Unstructured{Object: map[string]any{"apiVersion": version.String(), "kind": obj.GetKind(), "metadata": written.Object["metadata"]}}
	managers, _, _ := unstructured.NestedFieldNoCopy(view.Object, "metadata", "managedFields")
	view.SetManagedFields(nil)
	written.Object["metadata"] = map[string]any{"managedFields": managers}
	text, _ := json.Marshal(written.Object) // What was decoded from JSON always encodes.
	_ = unstructured.SetNestedField(view.Object, string(text), "metadata", "annotations", WrittenAsAnnotation)
	return view
}

// IsView reports whether an object has the annotation of a view.
func IsView(obj *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations", WrittenAsAnnotation)
	return found
}

// AsWritten returns the resource that a view shows, with the view's metadata. It returns any other object as it is. Call it only
// for what the fleet has served, which lets nobody write the annotation.
func AsWritten(obj *unstructured.Unstructured) *unstructured.Unstructured {
	text, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", WrittenAsAnnotation)
	written := &unstructured.Unstructured{}
	if text == "" || utiljson.Unmarshal([]byte(text), &written.Object) != nil || KeyOf(written).GroupKind() != KeyOf(obj).GroupKind() {
		return obj
	}
	managers := written.GetManagedFields()
	written.Object["metadata"] = obj.DeepCopy().Object["metadata"]
	written.SetManagedFields(managers)
	annotations := written.GetAnnotations()
	delete(annotations, WrittenAsAnnotation)
	if len(annotations) == 0 {
		annotations = nil
	}
	written.SetAnnotations(annotations)
	return written
}
