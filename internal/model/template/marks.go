package template

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Mark tells selectors what an object does not say of itself. It is a key in the metadata of an object in memory. No API server
// has such a field, so a mark is never stored, and nobody can write one.
type Mark string

const (
	// HostMark is on a host object.
	HostMark Mark = "onHost"
	// HookMark lists the Helm releases that a hook belongs to, as NAMESPACE/NAME.
	HookMark Mark = "hookOf"
	// CRDsMark lists the CRDs in the crds/ of the Helm release that an object belongs to.
	CRDsMark Mark = "releaseCRDs"
)

// Of returns the mark's values on an object.
func (m Mark) Of(obj *unstructured.Unstructured) []string {
	text, _, _ := unstructured.NestedString(obj.Object, "metadata", string(m))
	return strings.Fields(text)
}

// With returns obj with these values, which have no spaces, as its mark. It does not change obj, and shares its content.
func (m Mark) With(obj *unstructured.Unstructured, values ...string) *unstructured.Unstructured {
	metadata, ok := obj.Object["metadata"].(map[string]any)
	if _, marked := metadata[string(m)]; !ok || !marked && len(values) == 0 {
		return obj
	}
	metadata = maps.Clone(metadata)
	delete(metadata, string(m))
	if len(values) > 0 {
		metadata[string(m)] = strings.Join(values, " ")
	}
	content := maps.Clone(obj.Object)
	content["metadata"] = metadata
	return &unstructured.Unstructured{Object: content}
}

// FromHost returns obj with the HostMark.
func FromHost(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return HostMark.With(obj, "true")
}

// dedicated is the HostMark's value on a host that runs no workloads, and is itself the fleet's control plane.
const dedicated = "dedicated"

// FromDedicatedHost returns obj with the HostMark of a dedicated host.
func FromDedicatedHost(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return HostMark.With(obj, dedicated)
}

// IsFromDedicatedHost reports whether obj has the HostMark of a dedicated host.
func IsFromDedicatedHost(obj *unstructured.Unstructured) bool {
	return slices.Contains(HostMark.Of(obj), dedicated)
}

// IsFromHost reports whether obj has the HostMark.
func IsFromHost(obj *unstructured.Unstructured) bool { return len(HostMark.Of(obj)) > 0 }

// Unmarked returns obj as it may be sent to a server.
func Unmarked(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return HostMark.With(HookMark.With(CRDsMark.With(obj)))
}

// MarkedLike returns obj with the marks that Helm's records gave to another version of it.
func MarkedLike(obj, other *unstructured.Unstructured) *unstructured.Unstructured {
	return HookMark.With(CRDsMark.With(obj, CRDsMark.Of(other)...), HookMark.Of(other)...)
}
