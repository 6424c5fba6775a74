// Package store turns the description of a resource into its REST storage: strategy, status subresource, field
// selectors and table. It knows no kind in particular, and reaches etcd only through the options it is given.
package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
)

// Category makes `kubectl get karmada-io` list a resource.
const Category = "karmada-io"

// Object is an API object with metadata.
type Object interface {
	metav1.Object
	runtime.Object
}

// None stands for the spec or the status of a kind that has none.
type None struct{}

// Names is what discovery says of a resource.
type Names struct {
	Plural     schema.GroupResource
	Singular   string
	Short      []string
	Categories []string
	Namespaced bool
}

// Rules is how a kind behaves. For a namespaced kind and its cluster-scoped form, T is the interface that they share.
// A kind with a Spec needs Validate, and one with a Status needs ValidateStatus. The rest may be left out.
type Rules[T Object, Spec, Status any] struct {
	// Spec is the part whose changes advance the generation.
	Spec func(T) *Spec
	// Status, if set, is served as a subresource and can be written only there.
	Status func(T) *Status
	// KeepStatusOnCreate keeps the status given at create.
	KeepStatusOnCreate bool
	// FirstStatus is what a new object gets otherwise. It must contain no pointer, map or slice.
	FirstStatus Status
	// MachineWritten tracks field managers only from an object's first server-side apply. Nobody applies most
	// bindings and Works, and tracking would cost each of their many writes.
	MachineWritten bool

	// Complete fills in what only the server knows. On create, old is nil.
	Complete func(spec, old *Spec)

	// Upgrade brings a spec that was read from etcd to the present storage format. It leaves one in that format unchanged.
	Upgrade func(*Spec)
	// Compact makes an object that was read from etcd take less memory in the watch cache. It changes no value.
	Compact func(T)

	// Validate and Warnings run on create, and on an update that changes the spec. So an object that a later
	// release would refuse can still be relabelled, and lose its finalizers.
	Validate func(T) field.ErrorList
	Warnings func(T) []string
	// ValidateChange checks what may not change.
	ValidateChange func(obj, old T) field.ErrorList
	ValidateStatus func(*Status) field.ErrorList

	// Fields are the field selectors, besides name and namespace.
	Fields map[string]func(T) string
	// Columns follow NAME.
	Columns []Column[T]
}

// Resource is the storage of one resource. Its methods come from the store that it embeds.
type Resource struct {
	*genericregistry.Store
	names  Names
	status *genericregistry.Store
}

// New returns the storage for the kind of the empty object and list, and registers its field selectors in scheme.
func New[T Object, Spec, Status any](
	scheme *runtime.Scheme, getter generic.RESTOptionsGetter,
	object T, list runtime.Object, n Names, rules Rules[T, Spec, Status],
) (*Resource, error) {
	kinds, _, err := scheme.ObjectKinds(object)
	if err != nil {
		return nil, err
	}
	versions := scheme.PrioritizedVersionsForGroup(n.Plural.Group)
	for _, version := range versions {
		if err := scheme.AddFieldLabelConversionFunc(version.WithKind(kinds[0].Kind), rules.checkField); err != nil {
			return nil, err
		}
	}

	main := strategy[T, Spec, Status]{
		ObjectTyper:   scheme,
		NameGenerator: names.SimpleNameGenerator,
		defaulter:     scheme,
		versions:      versions,
		namespaced:    n.Namespaced,
		rules:         rules,
	}
	r := &Resource{names: n, Store: &genericregistry.Store{
		NewFunc:                   object.DeepCopyObject,
		NewListFunc:               list.DeepCopyObject,
		DefaultQualifiedResource:  n.Plural,
		SingularQualifiedResource: schema.GroupResource{Group: n.Plural.Group, Resource: n.Singular},
		CreateStrategy:            main,
		UpdateStrategy:            main,
		DeleteStrategy:            main,
		ResetFieldsStrategy:       main,
		TableConvertor:            table[T](rules.Columns),
	}}
	encoding := stored{getter: getter, scheme: scheme, version: kinds[0].GroupVersion()}
	if rules.Upgrade != nil {
		encoding.afterDecode = append(encoding.afterDecode, func(obj runtime.Object) { rules.Upgrade(rules.Spec(obj.(T))) })
	}
	if rules.Compact != nil {
		encoding.afterDecode = append(encoding.afterDecode, func(obj runtime.Object) { rules.Compact(obj.(T)) })
	}
	options := &generic.StoreOptions{
		RESTOptions: encoding,
		AttrFunc: func(obj runtime.Object) (labels.Set, fields.Set, error) {
			return obj.(T).GetLabels(), rules.fieldSet(obj.(T)), nil
		},
	}
	if err := r.CompleteWithOptions(options); err != nil {
		return nil, fmt.Errorf("storing %s: %w", n.Plural, err)
	}

	if rules.Status != nil {
		status := statusStrategy[T, Spec, Status]{main}
		r.status = new(*r.Store)
		r.status.UpdateStrategy = status
		r.status.ResetFieldsStrategy = status
	}
	return r, nil
}

// ShortNames implements rest.ShortNamesProvider.
func (r *Resource) ShortNames() []string { return r.names.Short }

// Categories implements rest.CategoriesProvider.
func (r *Resource) Categories() []string { return r.names.Categories }

// Paths maps the path of each resource, and of its status subresource, to its storage.
func Paths(resources ...*Resource) map[string]rest.Storage {
	paths := map[string]rest.Storage{}
	for _, r := range resources {
		paths[r.names.Plural.Resource] = r
		if r.status != nil {
			paths[r.names.Plural.Resource+"/status"] = subresource{r.status}
		}
	}
	return paths
}

func (r Rules[T, Spec, Status]) fieldSet(obj T) fields.Set {
	set := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	for name, value := range r.Fields {
		set[name] = value(obj)
	}
	return set
}

func (r Rules[T, Spec, Status]) checkField(name, value string) (string, string, error) {
	known := append([]string{"metadata.name", "metadata.namespace"}, slices.Sorted(maps.Keys(r.Fields))...)
	if !slices.Contains(known, name) {
		return "", "", fmt.Errorf("%q is not a field selector of this resource: use %s", name, strings.Join(known, ", "))
	}
	return name, value, nil
}
