// Package helm says which Helm release an object belongs to. It is pure, and imports no client.
//
// Helm annotates a release's ordinary objects with its name. It puts nothing of the kind on hooks or on the CRDs in crds/: only
// the release's records list those.
package helm

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
)

const (
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
	hookAnnotation      = "helm.sh/hook"
)

// Release names a release.
type Release struct{ Namespace, Name string }

// String returns NAMESPACE/NAME.
func (r Release) String() string { return r.Namespace + "/" + r.Name }

// Owner returns the release that Helm has annotated an object with.
func Owner(obj *unstructured.Unstructured) (Release, bool) {
	r := Release{annotation(obj, namespaceAnnotation), annotation(obj, nameAnnotation)}
	return r, r.Name != ""
}

// OwnerAnnotations returns those of an object's annotations that Owner reads, or nil.
func OwnerAnnotations(all map[string]string) map[string]string {
	if all[nameAnnotation] == "" {
		return nil
	}
	return map[string]string{nameAnnotation: all[nameAnnotation], namespaceAnnotation: all[namespaceAnnotation]}
}

// IsHook reports whether an object is a hook of some chart.
func IsHook(obj *unstructured.Unstructured) bool { return annotation(obj, hookAnnotation) != "" }

// HookOf returns the releases that Mark has found a hook to belong to.
func HookOf(obj *unstructured.Unstructured) (releases []Release) {
	for _, text := range template.HookMark.Of(obj) {
		namespace, name, _ := strings.Cut(text, "/")
		releases = append(releases, Release{namespace, name})
	}
	return releases
}

// Concerns reports whether Mark can have anything to say of an object.
func Concerns(obj *unstructured.Unstructured) bool {
	_, owned := Owner(obj)
	return (owned || IsHook(obj)) && !template.IsFromHost(obj)
}

// Mark returns obj with what the records say of it. Known has the releases that a hook was found to belong to earlier, as its
// binding records them, so that the hook stays in them when Helm prunes the record that listed it.
//
// Whoever may write a Secret can write a record, so one says nothing of the objects of another namespace.
func Mark(obj *unstructured.Unstructured, records []*Record, known []string) *unstructured.Unstructured {
	if !Concerns(obj) {
		return obj
	}
	var releases, crds []string
	if IsHook(obj) {
		hook := HookKey(template.KeyOf(obj))
		for _, r := range records {
			if (obj.GetNamespace() == "" || obj.GetNamespace() == r.Namespace) && slices.Contains(r.Hooks, hook) {
				releases = append(releases, r.Release().String())
			}
		}
		slices.Sort(releases)
		releases = slices.DeleteFunc(slices.Compact(releases), func(r string) bool { return slices.Contains(known, r) })
		releases = slices.Concat(known, releases)
	}
	owner, _ := Owner(obj)
	for _, r := range records {
		if r.Namespace == obj.GetNamespace() && (r.Release() == owner || slices.Contains(releases, r.Release().String())) {
			crds = append(crds, r.CRDs...)
		}
	}
	slices.Sort(crds)
	crds = slices.Compact(crds)
	return template.CRDsMark.With(template.HookMark.With(obj, releases...), crds[:min(len(crds), maxCRDs)]...)
}

// HookKey returns how a Record lists a hook: without its namespace, since a manifest does not show whether its kind has one.
func HookKey(key template.Key) template.Key {
	key.Namespace = ""
	return key
}

func annotation(obj *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", key)
	return value
}
