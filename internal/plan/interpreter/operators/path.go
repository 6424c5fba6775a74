package operators

import (
	"maps"
	"slices"
	"strings"
)

// path names fields, with dots between them. "*" stands for every item of a list or value of a map, and "**" for any number of
// such steps.
type path string

// in returns the values at the path, in a fixed order.
func (p path) in(value any) []any { return descend(value, strings.Split(string(p), ".")) }

func descend(value any, steps []string) (found []any) {
	switch {
	case value == nil:
		return nil
	case len(steps) == 0:
		return []any{value}
	case steps[0] == "**":
		found = descend(value, steps[1:])
		for _, child := range children(value) {
			found = append(found, descend(child, steps)...)
		}
	case steps[0] == "*":
		for _, child := range children(value) {
			found = append(found, descend(child, steps[1:])...)
		}
	default:
		fields, _ := value.(map[string]any)
		found = descend(fields[steps[0]], steps[1:])
	}
	return found
}

func children(value any) []any {
	items, _ := value.([]any)
	if fields, isMap := value.(map[string]any); isMap {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			items = append(items, fields[name])
		}
	}
	return items
}

// valuesAt returns the values of one type at any of the paths.
func valuesAt[T any](obj map[string]any, paths ...path) (found []T) {
	for _, p := range paths {
		for _, value := range p.in(obj) {
			if typed, ok := value.(T); ok {
				found = append(found, typed)
			}
		}
	}
	return found
}
