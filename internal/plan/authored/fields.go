package authored

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// recordKey is the key in an object's metadata under which Record keeps the written fields, as a string. No API server has such a
// field: it exists only in caches and in rollout snapshots. Snapshots are stored, so the name must not change.
const recordKey = "authoredFields"

var (
	lastApplied = fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	notContent  = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"), fieldpath.MakePathOrDie("status"))
)

// Fields returns the fields that a template's authors wrote, apart from its metadata. It returns nil if that is not known, because
// the template has no managed fields.
func Fields(template *unstructured.Unstructured) *fieldpath.Set {
	written := &fieldpath.Set{}
	if record := Recorded(template); record != "" {
		if written.FromJSON(strings.NewReader(record)) != nil {
			return nil
		}
		return written
	}
	entries := template.GetManagedFields()
	if len(entries) == 0 {
		return nil
	}
	for _, entry := range entries {
		if entry.Subresource == "status" || entry.FieldsV1 == nil {
			continue
		}
		fields := &fieldpath.Set{}
		if fields.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
			return nil
		}
		// Client-side apply is also given the defaults, and not a field that it sets to the value which that has already. Its
		// annotation is exact.
		if entry.Operation == metav1.ManagedFieldsOperationUpdate && fields.Has(lastApplied) {
			var manifest map[string]any
			if utiljson.Unmarshal([]byte(template.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &manifest) == nil {
				fields = FieldsIn(manifest)
			}
		}
		written = written.Union(fields)
	}
	return written.RecursiveDifference(notContent)
}

// FieldsIn returns every field of a manifest. An item of a list is identified by its name or, if it has none, by its index.
func FieldsIn(manifest map[string]any) *fieldpath.Set {
	fields := &fieldpath.Set{}
	Add(fields, nil, manifest)
	return fields
}

// Add adds to fields the given path, and all that value has below it.
func Add(fields *fieldpath.Set, path fieldpath.Path, value any) {
	below := false
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			if child != nil { // A server takes a null for an absent field.
				below = true
				Add(fields, append(path, fieldpath.FieldNameElement(name)), child)
			}
		}
	case []any:
		for i, item := range value {
			if _, isMap := item.(map[string]any); isMap {
				below = true
				Add(fields, append(path, Item(i, item)), item)
			}
		}
	}
	if !below && len(path) > 0 {
		fields.Insert(path.Copy())
	}
}

// Item returns the path element for the item at index i of a list.
func Item(i int, item any) fieldpath.PathElement {
	fields, _ := item.(map[string]any)
	if name, named := fields["name"].(string); named {
		return fieldpath.KeyElementByFields("name", name)
	}
	return fieldpath.IndexElement(i)
}

// Record keeps written, which may be nil, in obj's metadata, where Fields finds it. That takes far less memory than managed fields.
func Record(obj *unstructured.Unstructured, written *fieldpath.Set) {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	delete(metadata, recordKey)
	if written == nil || metadata == nil {
		return
	}
	if text, err := written.ToJSON(); err == nil {
		metadata[recordKey] = string(text)
	}
}

// Recorded returns what Record has kept, or "".
func Recorded(obj *unstructured.Unstructured) string {
	record, _, _ := unstructured.NestedString(obj.Object, "metadata", recordKey)
	return record
}
