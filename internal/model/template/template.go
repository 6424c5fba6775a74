// Package template says what a template is and how one is named: by group, kind, namespace and
// name, whatever its version. It is pure, and imports no client.
package template

import (
	"cmp"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// NamespaceKind is the only kind that is propagated without a policy.
var NamespaceKind = schema.GroupKind{Kind: "Namespace"}

// CRDKind is the kind of CustomResourceDefinitions.
var CRDKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// IsOwnGroup reports whether an API group is Skein's own, whose objects are never templates.
func IsOwnGroup(group string) bool {
	return strings.HasSuffix(group, ".karmada.io") || group == fleetv1alpha1.GroupName
}

// Template is an object that policies can place. It is shared with a cache, and must not be changed.
type Template struct {
	*unstructured.Unstructured
	// OnHost marks a host object, as opposed to one stored in the fleet.
	OnHost bool
	// Staged marks a template that has a history under a rollout policy. Its copies then outlast its deletion, and its replacement
	// by another of the same name, until their clusters are due.
	Staged bool
	// Deleted marks a stand-in, made from a snapshot, for a deleted template that some cluster's revision still has.
	Deleted bool
}

// Key returns the template's key.
func (t *Template) Key() Key { return KeyOf(t.Unstructured) }

// Key identifies a template. Look up a template's binding and Works by its key, never by computing their names.
type Key struct {
	Group, Kind, Namespace, Name string
}

// NewKey returns the key of the object that a reference points at.
func NewKey(apiVersion, kind, namespace, name string) Key {
	return Key{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Kind: kind, Namespace: namespace, Name: name}
}

// KeyOf returns the key of an object.
func KeyOf(obj *unstructured.Unstructured) Key {
	return NewKey(obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName())
}

// GroupKind returns the template's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// String returns Kind.group/namespace/name, which is also how a key is stored. No part can contain a slash.
func (k Key) String() string { return k.GroupKind().String() + "/" + k.Namespace + "/" + k.Name }

// Title names the template for people, as "Deployment shop/web".
func (k Key) Title() string { return k.Kind + " " + path.Join(k.Namespace, k.Name) }

// Compare orders keys by namespace, kind and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Group, other.Group), cmp.Compare(k.Name, other.Name))
}

// ParseKey undoes String.
func ParseKey(text string) (Key, bool) {
	parts := strings.Split(text, "/")
	if len(parts) != 3 {
		return Key{}, false
	}
	kind := schema.ParseGroupKind(parts[0])
	return Key{Group: kind.Group, Kind: kind.Kind, Namespace: parts[1], Name: parts[2]}, true
}
