package store

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Action is a subresource that writes one part of the status, so that RBAC can grant that part alone.
type Action[T Object] struct {
	// Apply keeps the requested change in obj's status, and resets the rest of that status to old's.
	Apply    func(ctx context.Context, obj, old T)
	Validate func(obj, old T) field.ErrorList
	// Restore undoes what a write of the status did to that part.
	Restore func(obj, old T)
}

// AddTo returns the action's storage for r, whose status subresource from then on leaves that part alone.
func (a Action[T]) AddTo(r *Resource) rest.Storage {
	s := new(*r.status)
	s.UpdateStrategy = acting[T]{r.status.UpdateStrategy, a}
	r.status.UpdateStrategy = restoring[T]{r.status.UpdateStrategy, a.Restore}
	return subresource{s}
}

type acting[T Object] struct {
	rest.RESTUpdateStrategy
	action Action[T]
}

func (a acting[T]) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	a.action.Apply(ctx, obj.(T), old.(T))
	a.RESTUpdateStrategy.PrepareForUpdate(ctx, obj, old)
}

func (a acting[T]) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	return a.action.Validate(obj.(T), old.(T))
}

// restoring undoes what an update did to a part of an object.
type restoring[T Object] struct {
	rest.RESTUpdateStrategy
	restore func(obj, old T)
}

func (r restoring[T]) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	r.restore(obj.(T), old.(T))
	r.RESTUpdateStrategy.PrepareForUpdate(ctx, obj, old)
}
