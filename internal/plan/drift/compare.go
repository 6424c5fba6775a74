// Package drift says in which fields a member's object differs from what Skein would make of it, and who
// changed them. It is pure and imports no client. A Secret's values never leave it.
package drift

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Compare returns the fields that manager sets in wanted and that have a different value in found, sorted by path. wanted is
// the member's response to an apply on top of found, so the member's defaults, webhook mutations and additions are in both
// objects. A field that manager still owns in found is attributed to manager.
func Compare(wanted, found *unstructured.Unstructured, manager string) ([]workv1alpha2.DriftedField, error) {
	ours, err := appliedBy(wanted, manager)
	if err != nil {
		return nil, err
	}
	owners, err := ownersOf(found, manager)
	if err != nil {
		return nil, err
	}
	var fields []workv1alpha2.DriftedField
	for path := range ours.Leaves().All() {
		path = trimAtRepeat(found, trimAtRepeat(wanted, trimValueSteps(path)))
		if _, depth := lookUp(wanted, path); depth < len(path) {
			continue // the member does not keep it
		}
		_, depth := lookUp(found, path)
		path = path[:min(depth+1, len(path))] // a missing subtree counts as one difference
		want, _ := lookUp(wanted, path)
		have, _ := lookUp(found, path)
		if value.Equals(value.NewValueInterface(want), value.NewValueInterface(have)) {
			continue
		}
		field := describe(found, path, want, have)
		if i := slices.IndexFunc(owners, func(o owner) bool { return o.fields.Has(path) }); i >= 0 {
			field.Manager, field.ChangedAt = owners[i].Manager, owners[i].Time
		}
		fields = append(fields, field)
	}
	return byPath(fields), nil
}

// Removed returns the fields that found would lose if paths were removed, sorted by path. It ignores kubectl's
// last-applied-configuration annotation.
func Removed(found *unstructured.Unstructured, paths *fieldpath.Set) []workv1alpha2.DriftedField {
	lastApplied := fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	var fields []workv1alpha2.DriftedField
	for path := range paths.All() {
		have, _ := lookUp(found, trimValueSteps(path))
		if inner, isMap := have.(map[string]any); have != nil && (!isMap || len(inner) > 0) && !path.Equals(lastApplied) {
			fields = append(fields, describe(found, trimValueSteps(path), nil, have))
		}
	}
	return byPath(fields)
}

// Within returns those of paths at which obj has a value.
func Within(obj *unstructured.Unstructured, paths *fieldpath.Set) *fieldpath.Set {
	present := &fieldpath.Set{}
	for path := range paths.All() {
		if have, _ := lookUp(obj, trimValueSteps(path)); have != nil {
			present.Insert(path)
		}
	}
	return present
}

// Alike returns those of paths at which a and b have the same value.
func Alike(a, b *unstructured.Unstructured, paths *fieldpath.Set) *fieldpath.Set {
	alike := &fieldpath.Set{}
	for path := range paths.All() {
		x, _ := lookUp(a, trimValueSteps(path))
		y, _ := lookUp(b, trimValueSteps(path))
		if value.Equals(value.NewValueInterface(x), value.NewValueInterface(y)) {
			alike.Insert(path)
		}
	}
	return alike
}

func byPath(fields []workv1alpha2.DriftedField) []workv1alpha2.DriftedField {
	slices.SortFunc(fields, func(a, b workv1alpha2.DriftedField) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(fields, func(a, b workv1alpha2.DriftedField) bool { return a.Path == b.Path })
}

// FieldsOf reads the fields that one manager owns.
func FieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := &fieldpath.Set{}
	return fields, fields.FromJSON(entry.FieldsV1.GetRawReader())
}

type owner struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

// appliedBy returns the fields that manager has applied to obj.
func appliedBy(obj *unstructured.Unstructured, manager string) (*fieldpath.Set, error) {
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply {
			return FieldsOf(entry)
		}
	}
	return &fieldpath.Set{}, nil
}

// ownersOf returns obj's field managers, with the manager named first at the front.
func ownersOf(obj *unstructured.Unstructured, first string) (owners []owner, err error) {
	for _, entry := range obj.GetManagedFields() {
		o, at := owner{ManagedFieldsEntry: entry}, len(owners)
		if o.fields, err = FieldsOf(entry); err != nil {
			return nil, err
		}
		if entry.Manager == first {
			at = 0
		}
		owners = slices.Insert(owners, at, o)
	}
	return owners, nil
}

// trimValueSteps truncates a path before the first list item that has no key, and so is identified by its value. Paths are
// shown to users who may not read values.
func trimValueSteps(path fieldpath.Path) fieldpath.Path {
	if i := slices.IndexFunc(path, func(step fieldpath.PathElement) bool { return step.FieldName == nil && step.Key == nil }); i >= 0 {
		return path[:i]
	}
	return path
}

// trimAtRepeat truncates a path after a key that several of a list's items have, so that those are compared together.
func trimAtRepeat(obj *unstructured.Unstructured, path fieldpath.Path) fieldpath.Path {
	var at any = obj.Object
	for i, step := range path {
		at = child(at, step)
		if _, several := at.([]any); several && step.Key != nil {
			return path[:i+1]
		}
	}
	return path
}

// lookUp returns the value at path, or nil, and how many steps of the path exist. The value of a repeated key is a list of its items.
func lookUp(obj *unstructured.Unstructured, path fieldpath.Path) (at any, depth int) {
	at = obj.Object
	for i, step := range path {
		at = child(at, step)
		if at == nil {
			return nil, i
		}
	}
	return at, len(path)
}

func child(parent any, step fieldpath.PathElement) any {
	if step.FieldName != nil {
		fields, _ := parent.(map[string]any)
		return fields[*step.FieldName]
	}
	items, _ := parent.([]any)
	var matches []any
	for _, item := range items {
		fields, _ := item.(map[string]any)
		if !slices.ContainsFunc(*step.Key, func(key value.Field) bool { return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name])) }) {
			matches = append(matches, item)
		}
	}
	switch len(matches) {
	case 0:
		return nil
	case 1:
		return matches[0]
	}
	return matches
}
