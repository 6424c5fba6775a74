package render

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var errIdentity = errors.New("an override may not change apiVersion, kind, metadata.name or metadata.namespace")

// identity is what no override may change. Comparing it after each overrider catches every way of changing it.
type identity struct{ apiVersion, kind, name, namespace string }

func identityOf(obj *unstructured.Unstructured) identity {
	return identity{obj.GetAPIVersion(), obj.GetKind(), obj.GetName(), obj.GetNamespace()}
}

// check returns an error if obj is no longer this object.
func (id identity) check(obj *unstructured.Unstructured) error {
	if _, _, err := unstructured.NestedString(obj.Object, "metadata", "namespace"); err != nil || identityOf(obj) != id {
		return errIdentity
	}
	// Kubernetes finds an object's type without regard to the case of these two keys.
	for key := range obj.Object {
		if key != "apiVersion" && strings.EqualFold(key, "apiVersion") || key != "kind" && strings.EqualFold(key, "kind") {
			return errIdentity
		}
	}
	return nil
}

// mendMetadata restores the labels or annotations as an empty map if an overrider removed the whole map. It rejects values that
// are not strings, because Unstructured would then read the whole map as empty.
func mendMetadata(obj *unstructured.Unstructured) error {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	for _, name := range []string{"labels", "annotations"} {
		if metadata[name] == nil {
			metadata[name] = map[string]any{}
		}
		entries, ok := metadata[name].(map[string]any)
		if !ok {
			return fmt.Errorf("metadata.%s must be a map", name)
		}
		for _, value := range entries {
			if _, ok := value.(string); !ok {
				return fmt.Errorf("the values of metadata.%s must be strings; quote this one", name)
			}
		}
	}
	return nil
}
