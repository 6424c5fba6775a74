package store

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
)

// Kind is an empty object and an empty list.
type Kind[T Object] struct {
	Object T
	List   runtime.Object
}

// NewTwins returns the storage of a namespaced kind, which n names, and of its cluster-scoped twin.
// The twin's names are the same with "cluster" in front, or "c" for a short one.
func NewTwins[T Object, Spec, Status any](
	scheme *runtime.Scheme, getter generic.RESTOptionsGetter,
	kind, twin Kind[T], n Names, rules Rules[T, Spec, Status],
) (namespaced, clusterScoped *Resource, err error) {
	twinNames := Names{Plural: n.Plural, Singular: "cluster" + n.Singular, Categories: n.Categories}
	twinNames.Plural.Resource = "cluster" + n.Plural.Resource
	for _, short := range n.Short {
		twinNames.Short = append(twinNames.Short, "c"+short)
	}
	n.Namespaced = true
	if namespaced, err = New(scheme, getter, kind.Object, kind.List, n, rules); err != nil {
		return nil, nil, err
	}
	clusterScoped, err = New(scheme, getter, twin.Object, twin.List, twinNames, rules)
	return namespaced, clusterScoped, err
}
