package authored

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// A Defaulter returns an object with the defaults that the fleet would give it. It does not change its argument.
type Defaulter func(map[string]any) (map[string]any, error)

// Only returns whole without the fields that are not in written, and that withDefaults gives back unchanged. It returns whole itself
// if written is nil, or if whole cannot be defaulted. The result shares memory with whole.
func Only(whole map[string]any, written *fieldpath.Set, withDefaults Defaulter) map[string]any {
	if written == nil {
		return whole
	}
	kept := map[string]any{"apiVersion": whole["apiVersion"], "kind": whole["kind"], "metadata": whole["metadata"]}
	// A member may have its own CRD, with other defaults, and managed fields do not say what was written inside an atomic list.
	group := (&unstructured.Unstructured{Object: whole}).GroupVersionKind().Group
	seed(kept, whole, written, strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io"))
	// A default may depend on a field that a round restores, so repeat until a round restores nothing.
	for !reflect.DeepEqual(kept, whole) {
		defaulted, err := withDefaults(kept)
		if err != nil {
			return whole
		}
		if restore(kept, whole, defaulted) {
			continue
		}
		if sameContent(defaulted, whole) {
			return kept
		}
		// Leaving a field out must not bring on another default either, as a Job without parallelism gets completions.
		if wanted, err := withDefaults(whole); err == nil && sameContent(defaulted, wanted) {
			return kept
		}
		break
	}
	return whole
}

// Essence returns obj without the values that withDefaults gives back, at any depth. Two objects that differ only in which
// defaults they spell out have the same essence.
func Essence(obj map[string]any, withDefaults Defaulter) map[string]any {
	whole, shape := Completed(obj, withDefaults), &fieldpath.Set{}
	addShape(shape, nil, whole)
	return Only(whole, shape, withDefaults)
}

// addShape adds the path of each map that has fields. Only tells a default inside such a map only if the map counts as written.
func addShape(shape *fieldpath.Set, path fieldpath.Path, node any) {
	switch node := node.(type) {
	case map[string]any:
		if len(node) > 0 && len(path) > 0 {
			shape.Insert(path.Copy())
		}
		for name, child := range node {
			addShape(shape, append(path, fieldpath.FieldNameElement(name)), child)
		}
	case []any:
		for i, item := range node {
			addShape(shape, append(path, fieldpath.IndexElement(i)), item)
		}
	}
}

// Completed undoes Only: it returns a deep copy of obj with the defaults added. No field of obj is changed or lost, even one that
// withDefaults does not know.
func Completed(obj map[string]any, withDefaults Defaulter) map[string]any {
	completed := runtime.DeepCopyJSON(obj)
	if defaulted, err := withDefaults(obj); err == nil {
		for name, child := range defaulted {
			if name != "metadata" && name != "status" {
				complete(completed, map[string]any{name: child})
			}
		}
	}
	return completed
}

func complete(node, defaulted any) {
	switch node := node.(type) {
	case map[string]any:
		defaulted, _ := defaulted.(map[string]any)
		for name, child := range defaulted {
			if _, has := node[name]; has {
				complete(node[name], child)
			} else {
				node[name] = runtime.DeepCopyJSONValue(child)
			}
		}
	case []any:
		if defaulted, _ := defaulted.([]any); len(defaulted) == len(node) {
			for i, item := range node {
				complete(item, defaulted[i])
			}
		}
	}
}

func sameContent(a, b map[string]any) bool {
	a, b = maps.Clone(a), maps.Clone(b)
	for _, key := range []string{"metadata", "status"} {
		delete(a, key)
		delete(b, key)
	}
	return reflect.DeepEqual(a, b)
}

// outline returns a value without the fields of its maps. A list keeps its length.
func outline(whole any) any {
	switch whole := whole.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		items := make([]any, len(whole))
		for i, item := range whole {
			items[i] = outline(item)
		}
		return items
	}
	return whole
}

// seed copies the written fields from whole to kept, which is its outline or more. With wholeLists, it copies all of a list
// that is written as one value.
func seed(kept, whole any, written *fieldpath.Set, wholeLists bool) {
	switch whole := whole.(type) {
	case map[string]any:
		kept := kept.(map[string]any)
		for name, child := range whole {
			step := fieldpath.FieldNameElement(name)
			below, hasBelow := written.Children.Get(step)
			if _, has := kept[name]; !has && (hasBelow || written.Members.Has(step)) {
				kept[name] = outline(child)
			}
			if _, isList := child.([]any); hasBelow {
				seed(kept[name], child, below, wholeLists)
			} else if isList && wholeLists && written.Members.Has(step) {
				kept[name] = child
			}
		}
	case []any:
		keys := keyNames(written)
		for i, item := range whole {
			steps := []fieldpath.PathElement{fieldpath.IndexElement(i)}
			for _, names := range keys {
				steps = append(steps, keyOf(item, names))
			}
			for _, step := range steps {
				if below, found := written.Children.Get(step); found {
					seed(kept.([]any)[i], item, below, wholeLists)
				}
			}
		}
	}
}

// keyNames returns each combination of fields by which a set identifies the items of a list.
func keyNames(items *fieldpath.Set) (keys [][]string) {
	for step := range items.Children.All() {
		if step.Key == nil {
			continue
		}
		var names []string
		for _, field := range *step.Key {
			names = append(names, field.Name)
		}
		if !slices.ContainsFunc(keys, func(known []string) bool { return slices.Equal(known, names) }) {
			keys = append(keys, names)
		}
	}
	return keys
}

func keyOf(item any, names []string) fieldpath.PathElement {
	fields, _ := item.(map[string]any)
	key := make(value.FieldList, len(names))
	for i, name := range names {
		key[i] = value.Field{Name: name, Value: value.NewValueInterface(fields[name])}
	}
	return fieldpath.PathElement{Key: &key}
}

// derived names the defaults that only restate other fields. They are sent, or a member would keep them after an edit of those fields:
// it would bring back a removed serviceAccountName from its alias.
var derived = sets.New("serviceAccount", "serviceAccountName", "policyTypes")

// restore copies to kept the fields of whole that defaulted lacks or has with another value, and reports whether there were any.
func restore(kept, whole, defaulted any) (restored bool) {
	switch whole := whole.(type) {
	case map[string]any:
		kept := kept.(map[string]any)
		defaulted, _ := defaulted.(map[string]any)
		for name, child := range whole {
			given, isGiven := defaulted[name]
			if _, has := kept[name]; !has {
				_, rolls := kept["rollingUpdate"] // It implies the strategy's type, which a member may have changed.
				if isGiven && !derived.Has(name) && (!rolls || name != "type") && reflect.DeepEqual(given, child) {
					continue
				}
				restored, kept[name] = true, outline(child)
			}
			restored = restore(kept[name], child, given) || restored
		}
	case []any:
		defaulted, _ := defaulted.([]any)
		for i, item := range whole {
			var given any
			if len(defaulted) == len(whole) {
				given = defaulted[i]
			}
			restored = restore(kept.([]any)[i], item, given) || restored
		}
	}
	return restored
}
