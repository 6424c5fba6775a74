// Package housekeeping runs Kubernetes' own namespace, garbage-collector and TTL controllers against the fleet endpoint, so that
// deleted namespaces, deleted owners and finished Jobs are cleaned up there as in any cluster.
package housekeeping

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/namespace"
	"k8s.io/kubernetes/pkg/controller/ttlafterfinished"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/template"
)

const (
	workers         = 10
	namespaceResync = 5 * time.Minute
	// discoveryInterval is how soon the collector learns of a new CRD.
	discoveryInterval = 10 * time.Second
)

// An Observer is given the metadata of each template that comes, changes or goes. The garbage collector watches every kind, while
// Skein's own caches watch only those that some policy or binding names.
type Observer func(kind schema.GroupVersionKind, obj metav1.Object, gone bool)

// Run runs the controllers until ctx ends.
func Run(ctx context.Context, fleet *rest.Config, observe Observer) error {
	typed, err1 := kubernetes.NewForConfig(fleet)
	untyped, err2 := metadata.NewForConfig(fleet)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	apis, err := apicatalog.Discover(ctx, typed.DiscoveryClient)
	if err != nil {
		return err
	}

	factory := informers.NewSharedInformerFactory(typed, 0)
	namespaces := namespace.NewNamespaceController(ctx, typed, untyped, typed.Discovery().ServerPreferredNamespacedResources,
		factory.Core().V1().Namespaces(), namespaceResync, corev1.FinalizerKubernetes)
	jobs := ttlafterfinished.New(ctx, factory.Batch().V1().Jobs(), typed)
	factory.StartWithContext(ctx)

	// Skein deletes its own kinds itself.
	ignored := map[schema.GroupResource]struct{}{{Resource: "events"}: {}, {Group: "events.k8s.io", Resource: "events"}: {}}
	for _, resource := range apis.All() {
		if template.IsOwnGroup(resource.Group) {
			ignored[resource.GroupResource()] = struct{}{}
		}
	}
	started := make(chan struct{})
	close(started)
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(typed.Discovery()))
	collector, err := garbagecollector.NewGarbageCollector(ctx, typed, untyped, mapper, ignored,
		metadataOnly{metadatainformer.NewSharedInformerFactoryWithOptions(untyped, 0, metadatainformer.WithTransform(dropManagedFields)), mapper, observe}, started)
	if err != nil {
		return err
	}

	var running sync.WaitGroup
	running.Go(func() { namespaces.Run(ctx, workers) })
	running.Go(func() { jobs.Run(ctx, workers) })
	running.Go(func() { collector.Run(ctx, workers, discoveryInterval) })
	running.Go(func() { collector.Sync(ctx, typed.Discovery(), discoveryInterval) })
	running.Wait()
	return nil
}

func dropManagedFields(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return obj, nil
}

// metadataOnly makes the garbage collector watch only metadata, so that it does not cache every template a second time.
type metadataOnly struct {
	metadatainformer.SharedInformerFactory
	mapper  meta.RESTMapper
	observe Observer
}

var _ informerfactory.InformerFactory = metadataOnly{}

func (f metadataOnly) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	kind, err := f.mapper.KindFor(resource)
	if err != nil {
		return nil, err
	}
	informer := f.SharedInformerFactory.ForResource(resource)
	_, err = informer.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { f.observe(kind, obj.(metav1.Object), false) },
		UpdateFunc: func(_, obj any) { f.observe(kind, obj.(metav1.Object), false) },
		DeleteFunc: func(obj any) {
			if last, missed := obj.(cache.DeletedFinalStateUnknown); missed {
				obj = last.Obj
			}
			f.observe(kind, obj.(metav1.Object), true)
		},
	})
	return informer, err
}
