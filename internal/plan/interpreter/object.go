package interpreter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Objects are read through their Go types but edited in place, since a round trip through a type
// would drop the fields that only a newer member knows.

// decode reads the part of obj at path as a T. An absent part reads as T's zero value.
func decode[T any](obj *unstructured.Unstructured, path ...string) (*T, error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(mapAt(obj.Object, path...), &typed); err != nil {
		return nil, fmt.Errorf("reading %s .%s: %w", obj.GetKind(), strings.Join(path, "."), err)
	}
	return &typed, nil
}

// decodeWithoutPod decodes a workload as a T, without its pod template and most of its metadata. Those make up most of the
// object, and do not affect its status.
func decodeWithoutPod[T any](obj *unstructured.Unstructured) (*T, error) {
	spec := maps.Clone(mapAt(obj.Object, "spec"))
	delete(spec, "template")
	return decode[T](&unstructured.Unstructured{Object: map[string]any{
		"kind": obj.GetKind(), "metadata": map[string]any{"name": obj.GetName(), "generation": obj.GetGeneration()},
		"spec": spec, "status": obj.Object["status"],
	}})
}

// mapAt returns the map at path, not a copy of it, or nil.
func mapAt(obj map[string]any, path ...string) map[string]any {
	for _, key := range path {
		obj, _ = obj[key].(map[string]any)
	}
	return obj
}

// listAt returns the list at path, not a copy of it, or nil.
func listAt(obj map[string]any, path ...string) []any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
	list, _ := value.([]any)
	return list
}

// textAt returns the string under key in an item of a list, or "".
func textAt(item any, key string) string {
	fields, _ := item.(map[string]any)
	text, _ := fields[key].(string)
	return text
}

// drop removes keys from the map at path.
func drop(obj *unstructured.Unstructured, path []string, keys ...string) {
	fields := mapAt(obj.Object, path...)
	for _, key := range keys {
		delete(fields, key)
	}
}

var (
	inSpec        = []string{"spec"}
	inLabels      = []string{"metadata", "labels"}
	inAnnotations = []string{"metadata", "annotations"}
)

// keep gives desired the live value at path, if there is one.
func keep(desired, live *unstructured.Unstructured, path ...string) error {
	value, found, err := unstructured.NestedFieldNoCopy(live.Object, path...)
	if !found {
		return err
	}
	return unstructured.SetNestedField(desired.Object, value, path...)
}

func toRaw(status map[string]any) (*runtime.RawExtension, error) {
	if len(status) == 0 {
		return nil, nil
	}
	raw, err := json.Marshal(status)
	if err != nil {
		return nil, fmt.Errorf("encoding status: %w", err)
	}
	return &runtime.RawExtension{Raw: raw}, nil
}

// fromRaw reads a reflected status as a T. No status reads as T's zero value.
func fromRaw[T any](status *runtime.RawExtension) (T, error) {
	var typed T
	if status == nil || len(status.Raw) == 0 {
		return typed, nil
	}
	if err := json.Unmarshal(status.Raw, &typed); err != nil {
		return typed, fmt.Errorf("reading reflected status: %w", err)
	}
	return typed, nil
}

// sortedSet sorts items in place, and keeps the first of those that compare equal.
func sortedSet[T any](items []T, compare func(a, b T) int) []T {
	slices.SortStableFunc(items, compare)
	return slices.CompactFunc(items, func(a, b T) bool { return compare(a, b) == 0 })
}
