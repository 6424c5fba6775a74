package simulate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Move puts an object in another namespace, for a dry run that cannot use its own. A policy's selectors go with it.
func Move(obj *unstructured.Unstructured, to string) {
	from := obj.GetNamespace()
	obj.SetNamespace(to)
	if obj.GroupVersionKind().Group != policyv1alpha1.GroupName {
		return
	}
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "resourceSelectors")
	selectors, _ := field.([]any)
	for _, item := range selectors {
		if selector, _ := item.(map[string]any); selector["namespace"] == from {
			selector["namespace"] = to
		}
	}
}
