package render

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// everyItem, in a pointer, stands for each item of a list.
const everyItem = "*"

// LeaveToMember gives desired the live copy's value at each of the JSON pointers, or no value where that has none. It sends the
// value, and does not leave the field out, because server-side apply would reset a field that Skein set when it created the copy.
func LeaveToMember(desired, live *unstructured.Unstructured, pointers []string) {
	for _, pointer := range pointers {
		if path := tokens(pointer); len(path) > 0 {
			leave(desired.Object, live.Object, path)
		}
	}
}

// leave returns desired, which it may have changed in place, with what live has at path. Nil stands for an absent value.
func leave(desired, live any, path []string) any {
	if len(path) == 0 {
		return runtime.DeepCopyJSONValue(live)
	}
	if items, isList := desired.([]any); isList {
		liveItems, _ := live.([]any)
		for i, item := range items {
			at, valid := index(path[0], len(items))
			// An item that the copy lacks is being created, and so is sent whole.
			if own := counterpart(items, i, liveItems); own != nil && (path[0] == everyItem || valid && at == i) {
				items[i] = leave(item, own, path[1:])
			}
		}
		return items
	}
	fields, isMap := desired.(map[string]any)
	if desired != nil && !isMap {
		return desired
	}
	liveFields, _ := live.(map[string]any)
	switch value := leave(fields[path[0]], liveFields[path[0]], path[1:]); {
	case value == nil:
		delete(fields, path[0])
	case desired == nil:
		return map[string]any{path[0]: value}
	default:
		fields[path[0]] = value
	}
	return desired
}

// counterpart returns the live item for items[i], or nil. The n-th item of a name has the n-th live item of that name, and the n-th
// without a name has the n-th without one.
func counterpart(items []any, i int, live []any) any {
	sameName := func(list []any) []any {
		return slices.DeleteFunc(slices.Clone(list), func(other any) bool { return nameOf(other) != nameOf(items[i]) })
	}
	if n, candidates := len(sameName(items[:i])), sameName(live); n < len(candidates) {
		return candidates[n]
	}
	return nil
}

func nameOf(item any) string {
	value, _ := child(item, "name")
	name, _ := value.(string)
	return name
}
