package authored

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Mentioned returns those of fields that a document has: a manifest, a merge patch or a strategic merge patch.
func Mentioned(fields *fieldpath.Set, document any) *fieldpath.Set {
	found := &fieldpath.Set{}
	for step := range fields.Members.All() {
		if len(children(document, step)) > 0 {
			found.Members.Insert(step)
		}
	}
	for step := range fields.Children.All() {
		below, _ := fields.Children.Get(step)
		for _, child := range children(document, step) {
			if inChild := Mentioned(below, child); !inChild.Empty() {
				subset := found.Children.Descend(step)
				*subset = *subset.Union(inChild)
			}
		}
	}
	return found
}

// children returns what a step leads to. An item matches a key of which it omits a part, since that part then has its default.
func children(node any, step fieldpath.PathElement) []any {
	if step.FieldName != nil {
		fields, _ := node.(map[string]any)
		if child := fields[*step.FieldName]; child != nil {
			return []any{child}
		}
		return nil
	}
	items, _ := node.([]any)
	if step.Key == nil {
		return items
	}
	var matches []any
	for _, item := range items {
		fields, _ := item.(map[string]any)
		differs := func(key value.Field) bool {
			given, has := fields[key.Name]
			return has && !value.Equals(key.Value, value.NewValueInterface(given))
		}
		if !slices.ContainsFunc(*step.Key, differs) {
			matches = append(matches, item)
		}
	}
	return matches
}
