// Package repeats handles the lists in which Kubernetes accepts several items with one key, such as an environment variable that is
// named twice. Server-side apply refuses such a list. The package is pure, and imports no client.
package repeats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// keyOf returns the key of an item of the list with that field name, or "" if the list is not one that may repeat a key. Kubernetes'
// own validation refuses a repeat in its other keyed lists, and in those of custom resources.
func keyOf(list string, item any) string {
	fields, _ := item.(map[string]any)
	text := func(name string) string {
		value, _ := fields[name].(string)
		return value
	}
	switch list {
	case "env", "imagePullSecrets", "secrets":
		return "name=" + text("name")
	case "hostAliases":
		return "ip=" + text("ip")
	case "ports":
		if port, ofContainer := fields["containerPort"]; ofContainer {
			return fmt.Sprintf("%v/%s", port, cmp.Or(text("protocol"), "TCP"))
		}
	}
	return ""
}

// count returns how often each key occurs in a list, and whether any does so more than once.
func count(list string, items []any) (occurs map[string]int, repeated bool) {
	if len(items) < 2 || keyOf(list, items[0]) == "" {
		return nil, false
	}
	occurs = make(map[string]int, len(items))
	for _, item := range items {
		occurs[keyOf(list, item)]++
	}
	return occurs, len(occurs) < len(items)
}

// Has reports whether an object of a built-in workload kind, or a ServiceAccount, has a list that repeats a key.
func Has(obj *unstructured.Unstructured) bool {
	return !strings.Contains(obj.GroupVersionKind().Group, ".") && has("", obj.Object)
}

func has(name string, node any) bool {
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			if has(name, child) {
				return true
			}
		}
	case []any:
		_, repeated := count(name, node)
		return repeated || slices.ContainsFunc(node, func(item any) bool { return has("", item) })
	}
	return false
}

// Without returns a deep copy of obj that has only the last item of each key, which is the one that takes effect for a variable.
//
// A Job or a Pod loses each such list whole. Its lists are immutable, so a member would refuse even a dry run that shortens one.
// Skein thus never owns them, and an apply leaves them as they are.
func Without(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	without("", obj.Object, obj.GetKind() == "Job" || obj.GetKind() == "Pod")
	return obj
}

func without(name string, node any, whole bool) any {
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			items, _ := child.([]any)
			if _, repeated := count(name, items); repeated && whole {
				delete(node, name)
			} else {
				node[name] = without(name, child, whole)
			}
		}
	case []any:
		for _, item := range node {
			without("", item, whole)
		}
		if occurs, repeated := count(name, node); repeated {
			var last []any
			for _, item := range node {
				key := keyOf(name, item)
				if occurs[key]--; occurs[key] == 0 {
					last = append(last, item)
				}
			}
			return last
		}
	}
	return node
}

// Restore returns a deep copy of merged, which is the result of applying Without(obj), with obj's repeats put back.
func Restore(merged, obj *unstructured.Unstructured) *unstructured.Unstructured {
	merged = merged.DeepCopy()
	restore("", merged.Object, obj.Object)
	return merged
}

func restore(name string, merged, wanted any) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, _ := merged.(map[string]any)
		for name, child := range wanted {
			items, _ := child.([]any)
			_, repeated := count(name, items)
			if _, present := fields[name]; present || repeated && fields != nil {
				fields[name] = restore(name, fields[name], child)
			}
		}
	case []any:
		items, _ := merged.([]any)
		if occurs, repeated := count(name, wanted); repeated {
			return restoreList(name, items, wanted, occurs)
		}
		for _, item := range wanted { // The lists are in containers, which have names.
			if i := slices.IndexFunc(items, func(other any) bool { return nameOf(other) == nameOf(item) }); i >= 0 && nameOf(item) != "" {
				restore("", items[i], item)
			}
		}
	}
	return merged
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// restoreList returns the wanted items in their order, with those that the member has added before or after them. An item that is
// not repeated is taken from merged, where it may have fields of the member's.
func restoreList(name string, merged, wanted []any, occurs map[string]int) []any {
	var before, after []any
	ours := map[string]any{}
	for _, item := range merged {
		switch key := keyOf(name, item); {
		case occurs[key] > 0:
			ours[key] = item
		case len(ours) == 0:
			before = append(before, item)
		default:
			after = append(after, item)
		}
	}
	for _, item := range wanted {
		if key := keyOf(name, item); occurs[key] == 1 && ours[key] != nil {
			item = ours[key]
		}
		before = append(before, item)
	}
	return append(before, after...)
}
