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

// NewPair returns the storage of a namespaced kind, which n names, and of its cluster-scoped form.
// The cluster-scoped names are the same with "cluster" in front, or "c" for a short one.
func NewPair[T Object, Spec, Status any](
	scheme *runtime.Scheme, getter generic.RESTOptionsGetter,
	kind, clusterKind Kind[T], n Names, rules Rules[T, Spec, Status],
) (namespaced, clusterScoped *Resource, err error) {
	clusterNames := Names{Plural: n.Plural, Singular: "cluster" + n.Singular, Categories: n.Categories}
	clusterNames.Plural.Resource = "cluster" + n.Plural.Resource
	for _, short := range n.Short {
		clusterNames.Short = append(clusterNames.Short, "c"+short)
	}
	n.Namespaced = true
	if namespaced, err = New(scheme, getter, kind.Object, kind.List, n, rules); err != nil {
		return nil, nil, err
	}
	clusterScoped, err = New(scheme, getter, clusterKind.Object, clusterKind.List, clusterNames, rules)
	return namespaced, clusterScoped, err
}
