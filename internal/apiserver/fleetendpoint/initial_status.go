package fleetendpoint

import (
	"context"

	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// initialStatusOptions gives a new custom resource the status of one that is not yet placed. kstatus finds
// an object without a status Current, so `helm --wait` would pass before the controller wrote any.
// Admission cannot do this: a create drops the status after admission has run.
type initialStatusOptions struct {
	generic.RESTOptionsGetter
	// crds is set once the server that has them exists.
	crds listers.CustomResourceDefinitionLister
}

func (b *initialStatusOptions) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := b.RESTOptionsGetter.GetRESTOptions(resource, example)
	wrapStore(&options, func(store storage.Interface) storage.Interface { return initialStatusStore{store, b.crds, resource} })
	return options, err
}

type initialStatusStore struct {
	storage.Interface
	crds     listers.CustomResourceDefinitionLister
	resource schema.GroupResource
}

func (s initialStatusStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if err := s.setStatus(ctx, obj); err != nil {
		return err
	}
	return s.Interface.Create(ctx, key, obj, out, ttl)
}

// GuaranteedUpdate is how a server-side apply creates.
func (s initialStatusStore) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, func(old runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		obj, ttl, err := update(old, stored)
		if err == nil && stored.ResourceVersion == 0 {
			err = s.setStatus(ctx, obj)
		}
		return obj, ttl, err
	}, cached)
}

func (s initialStatusStore) setStatus(ctx context.Context, obj runtime.Object) error {
	crd, err := s.crds.Get(s.resource.String())
	if err != nil {
		return err
	}
	template := obj.(*unstructured.Unstructured)
	for _, kind := range interpreter.Define(crd, true) {
		if kind.GroupVersionKind != template.GroupVersionKind() {
			continue
		}
		status, err := kind.Aggregate(ctx, interpreter.Aggregation{Template: template})
		if err != nil {
			return err
		}
		if len(status) > 0 {
			template.Object["status"] = status
		}
	}
	return nil
}
