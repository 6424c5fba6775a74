package fleetendpoint

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/skein-dev/skein/internal/model/template"
)

// Cascading returns a store that adds Skein's finalizer to a template in the write that begins its orphaning or foreground
// deletion. Admission cannot do this: it may not change an object that is being deleted, nor add a finalizer afterwards.
func Cascading(store Store) Store { return cascadingOptions{store} }

type cascadingOptions struct{ Store }

func (s cascadingOptions) Options(codec runtime.Codec) generic.RESTOptionsGetter {
	return cascading{s.Store.Options(codec)}
}

type cascading struct{ generic.RESTOptionsGetter }

func (c cascading) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := c.RESTOptionsGetter.GetRESTOptions(resource, example)
	if resource.Resource != "events" { // They are never templates.
		wrapStore(&options, func(store storage.Interface) storage.Interface { return cascadingStore{store} })
	}
	return options, err
}

// wrapStore has wrap applied to the store that options open.
func wrapStore(options *generic.RESTOptions, wrap func(storage.Interface) storage.Interface) {
	open := options.Decorator
	options.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := open(config, prefix, key, newObject, newList, attributes, triggers, indexers)
		return wrap(store), destroy, err
	}
}

var cascadeFinalizers = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationForeground: template.ForegroundFinalizer,
	metav1.DeletePropagationOrphan:     template.OrphanFinalizer,
}

type cascadingStore struct{ storage.Interface }

func (s cascadingStore) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, func(old runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		before := template.CascadeOf(old.(metav1.Object)) // A deletion changes old in place.
		updated, ttl, err := update(old, stored)
		if err != nil {
			return nil, nil, err
		}
		obj := updated.(metav1.Object)
		cascade := template.CascadeOf(obj)
		if finalizer, cascades := cascadeFinalizers[cascade]; cascades && cascade != before && !slices.Contains(obj.GetFinalizers(), finalizer) {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
		return updated, ttl, nil
	}, cached)
}
