package store

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// statusStrategy lets a write change the status and nothing else.
type statusStrategy[T Object, Spec, Status any] struct {
	strategy[T, Spec, Status]
}

func (s statusStrategy[T, Spec, Status]) PrepareForUpdate(_ context.Context, object, previous runtime.Object) {
	obj, old := object.(T), previous.(T)
	*s.rules.Spec(obj) = *s.rules.Spec(old)
	metav1.ResetObjectMetaForStatus(obj, old)
}

func (s statusStrategy[T, Spec, Status]) ValidateUpdate(_ context.Context, obj, _ runtime.Object) field.ErrorList {
	return s.rules.ValidateStatus(s.rules.Status(obj.(T)))
}

func (s statusStrategy[T, Spec, Status]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.inEveryVersion(fieldpath.MakePathOrDie("metadata"), fieldpath.MakePathOrDie("spec"))
}

// subresource serves get, update and patch from a store that its resource owns.
type subresource struct {
	store *genericregistry.Store
}

func (s subresource) New() runtime.Object { return s.store.New() }

func (subresource) Destroy() {}

func (s subresource) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return s.store.Get(ctx, name, options)
}

// Update never creates, not even for server-side apply.
func (s subresource) Update(
	ctx context.Context, name string, info rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc,
	_ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.store.Update(ctx, name, info, validateCreate, validateUpdate, false, options)
}

func (s subresource) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.store.GetResetFields()
}

func (s subresource) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return s.store.ConvertToTable(ctx, obj, options)
}

// Unobserved is the observedGeneration of an object that no controller has seen. Helm and Flux take one without that field for ready.
const Unobserved = -1
