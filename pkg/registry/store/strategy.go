package store

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/model/compare"
)

// strategy applies a kind's rules to writes of the resource itself.
type strategy[T Object, Spec, Status any] struct {
	runtime.ObjectTyper
	names.NameGenerator
	defaulter  runtime.ObjectDefaulter
	versions   []schema.GroupVersion
	namespaced bool
	rules      Rules[T, Spec, Status]
}

func (s strategy[T, Spec, Status]) NamespaceScoped() bool                       { return s.namespaced }
func (strategy[T, Spec, Status]) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy[T, Spec, Status]) AllowUnconditionalUpdate(context.Context) bool { return false }
func (strategy[T, Spec, Status]) Canonicalize(runtime.Object)                   {}

func (s strategy[T, Spec, Status]) PrepareForCreate(_ context.Context, object runtime.Object) {
	// Defaults ran at decoding too, but a namespace that only the URL gives was not known then.
	s.defaulter.Default(object)
	obj := object.(T)
	obj.SetGeneration(1)
	if s.rules.Complete != nil {
		s.rules.Complete(s.rules.Spec(obj), nil)
	}
	if s.rules.Status != nil && !s.rules.KeepStatusOnCreate {
		*s.rules.Status(obj) = s.rules.FirstStatus
	}
	if s.rules.MachineWritten && !slices.ContainsFunc(obj.GetManagedFields(), isApply) {
		obj.SetManagedFields(nil)
	}
}

func isApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply
}

func (s strategy[T, Spec, Status]) PrepareForUpdate(_ context.Context, object, previous runtime.Object) {
	s.defaulter.Default(object)
	obj, old := object.(T), previous.(T)
	// A server-side apply leaves the kind set on only one of obj and old, which would cause a write even if nothing else
	// changed.
	obj.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
	if s.rules.Status != nil {
		*s.rules.Status(obj) = *s.rules.Status(old)
	}
	if s.rules.Complete != nil {
		s.rules.Complete(s.rules.Spec(obj), s.rules.Spec(old))
	}
	if s.rules.Spec != nil && !compare.Same(s.rules.Spec(obj), s.rules.Spec(old)) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

// specChanged reports whether an update changes the spec. It is valid only after PrepareForUpdate has run.
func specChanged(obj, old Object) bool {
	return obj.GetGeneration() != old.GetGeneration()
}

func (s strategy[T, Spec, Status]) Validate(_ context.Context, object runtime.Object) field.ErrorList {
	obj := object.(T)
	var errs field.ErrorList
	if s.rules.Validate != nil {
		errs = s.rules.Validate(obj)
	}
	if s.rules.KeepStatusOnCreate {
		errs = append(errs, s.rules.ValidateStatus(s.rules.Status(obj))...)
	}
	return errs
}

func (s strategy[T, Spec, Status]) ValidateUpdate(_ context.Context, object, previous runtime.Object) field.ErrorList {
	obj, old := object.(T), previous.(T)
	if !specChanged(obj, old) {
		return nil
	}
	errs := s.rules.Validate(obj)
	if s.rules.ValidateChange != nil {
		errs = append(errs, s.rules.ValidateChange(obj, old)...)
	}
	return errs
}

func (s strategy[T, Spec, Status]) WarningsOnCreate(_ context.Context, obj runtime.Object) []string {
	if s.rules.Warnings == nil {
		return nil
	}
	return s.rules.Warnings(obj.(T))
}

func (s strategy[T, Spec, Status]) WarningsOnUpdate(ctx context.Context, obj, old runtime.Object) []string {
	if !specChanged(obj.(T), old.(T)) {
		return nil
	}
	return s.WarningsOnCreate(ctx, obj)
}

func (s strategy[T, Spec, Status]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.inEveryVersion(fieldpath.MakePathOrDie("status"))
}

func (s strategy[T, Spec, Status]) inEveryVersion(paths ...fieldpath.Path) map[fieldpath.APIVersion]*fieldpath.Set {
	sets := map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, version := range s.versions {
		sets[fieldpath.APIVersion(version.String())] = fieldpath.NewSet(paths...)
	}
	return sets
}
