package templatecache

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/jsoncodec"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
)

// origin is one server that has templates: the fleet or the host.
type origin struct {
	lifetime context.Context
	cache    *Cache
	allowed  features.HostKinds
	only     metav1.ListOptions
	read     reader
	dynamic  dynamic.Interface
	crds     apiextensions.CustomResourceDefinitionsGetter
	catalog  *apicatalog.Catalog

	mu sync.Mutex
	// kinds has the kinds that were asked for. A key with an empty version stands for the kind's preferred version.
	kinds map[schema.GroupVersionKind]*watched
}

// watched is a kind that has been asked for. Its informer is nil while the server does not serve the kind, and if it is off.
type watched struct {
	resource apicatalog.Resource
	informer *informer.Informer[*unstructured.Unstructured]
	stop     context.CancelFunc
	// off is set if the server has the kind, and Skein may not read it.
	off error
	// present has the UID of each host object whose end the informer has not announced. Its store is ahead of that.
	present sync.Map
}

func newOrigin(ctx context.Context, cache *Cache, config *rest.Config, allowed features.HostKinds, only metav1.ListOptions, read reader) (*origin, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	objects, err1 := jsoncodec.Dynamic(config, client)
	names, err2 := metadata.NewForConfig(config)
	discoverer, err3 := discovery.NewDiscoveryClientForConfig(config)
	crds, err4 := apiextensions.NewForConfig(config)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	return &origin{
		lifetime: ctx, cache: cache, allowed: allowed, only: only, read: read, dynamic: objects, crds: crds,
		catalog: apicatalog.New(discoverer, names), kinds: map[schema.GroupVersionKind]*watched{},
	}, nil
}

// synced returns a kind whose informer has synced, and starts the informer if need be. It returns nil if the server is known not
// to serve the kind, and ErrUnknown until either is the case.
func (o *origin) synced(kind schema.GroupVersionKind) (*watched, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	w := o.kinds[kind]
	if w == nil {
		w = o.watch(kind)
	}
	switch {
	case w.off != nil:
		return nil, w.off
	case w.informer != nil && w.informer.Synced():
		return w, nil
	case w.informer == nil && o.catalog.APIs().Knows(kind.Group):
		return nil, nil
	}
	return nil, ErrUnknown
}

// watch starts to follow a kind in one version.
func (o *origin) watch(kind schema.GroupVersionKind) *watched {
	w := &watched{stop: func() {}}
	o.kinds[kind] = w
	var served bool
	w.resource, served = o.catalog.APIs().Find(kind)
	if !served || !w.resource.Stored || template.IsOwnGroup(kind.Group) {
		return w
	}
	if resource := w.resource.GroupResource(); !o.allowed.Has(resource) {
		w.off = fmt.Errorf("%w: %w", ErrUnknown, features.KindOffError{Resource: resource})
		return w
	}
	feed := informer.From(o.dynamic.Resource(w.resource.GroupVersionResource), &unstructured.Unstructured{}, o.only)
	w.informer = informer.New[*unstructured.Unstructured](informer.Reduced(feed, o.reduce))
	w.informer.Subscribe(func(change informer.Change[*unstructured.Unstructured]) {
		o.noteDeletion(w, change)
		if change.Replay {
			return // The OnKind handlers are called once for the whole first list.
		}
		for handle := range o.cache.onChange.All {
			handle(change)
		}
	})
	ctx, stop := context.WithCancel(o.lifetime)
	w.stop = stop
	go w.informer.Run(ctx)
	go func() {
		if w.informer.AwaitSync(ctx) == nil {
			o.announce(kind.GroupKind())
		}
	}()
	return w
}

// reduce returns a template as it is cached: in the version that it was written in, and with a record of the fields that its
// authors wrote in place of its managed fields.
func (o *origin) reduce(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = o.asWritten(obj)
	if _, managed, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "managedFields"); managed {
		authored.Record(obj, authored.Fields(obj))
		obj.SetManagedFields(nil)
	}
	switch {
	case o != o.cache.host:
		return obj
	case o.cache.dedicatedHost:
		return template.FromDedicatedHost(obj)
	}
	return template.FromHost(obj)
}

// asWritten undoes the fleet's view of a custom resource. The host makes none, and lets anyone write a view's annotation.
func (o *origin) asWritten(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj == nil || o != o.cache.fleet {
		return obj
	}
	return template.AsWritten(obj)
}

func (o *origin) announce(kind schema.GroupKind) {
	for handle := range o.cache.onKind.All {
		handle(kind)
	}
}

// apisChanged follows kinds that have come, gone or changed their preferred version.
func (o *origin) apisChanged() {
	apis := o.catalog.APIs()
	var unserved []schema.GroupKind
	o.mu.Lock()
	for kind, w := range o.kinds {
		if resource, _ := apis.Find(kind); resource != w.resource && apis.Knows(kind.Group) {
			w.stop()
			w = o.watch(kind)
		}
		if w.informer == nil {
			unserved = append(unserved, kind.GroupKind())
		}
	}
	o.mu.Unlock()
	for _, kind := range unserved {
		o.announce(kind)
	}
}

// named returns the key under which a version is watched.
func (o *origin) named(kind schema.GroupVersionKind) schema.GroupVersionKind {
	preferred := kind.GroupKind().WithVersion("")
	if resource, _ := o.catalog.APIs().Find(preferred); resource.Version == kind.Version {
		return preferred
	}
	return kind
}

func (o *origin) get(key template.Key) (*unstructured.Unstructured, error) {
	w, err := o.synced(key.GroupKind().WithVersion(""))
	if w == nil {
		return nil, err
	}
	return w.informer.Get(key.Namespace, key.Name), nil
}

func (o *origin) list(kind schema.GroupKind, namespace string) []*unstructured.Unstructured {
	w, _ := o.synced(kind.WithVersion(""))
	if w == nil {
		return nil
	}
	return w.informer.List(namespace)
}

// fetch reads an object from the server itself. It is nil only if there is certainly none.
func (o *origin) fetch(ctx context.Context, key template.Key) (*unstructured.Unstructured, error) {
	w, err := o.synced(key.GroupKind().WithVersion(""))
	if err != nil {
		return nil, err
	}
	if w != nil {
		obj, err := o.read(ctx, o.dynamic.Resource(w.resource.GroupVersionResource).Namespace(key.Namespace), key.Name)
		switch {
		case !apierrors.IsNotFound(err):
			return o.asWritten(obj), err
		case !apierrors.IsUnexpectedServerError(err):
			return nil, nil // The 404 is for the object, and not for its resource's URL.
		}
	}
	// A kind that is not served still has its objects while its CRD exists.
	crds, err := o.crds.CustomResourceDefinitions().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, crd := range crds.Items {
		if crd.Spec.Group == key.Group && crd.Spec.Names.Kind == key.Kind {
			return nil, fmt.Errorf("the CRD %s exists but is not served, so %s may exist too", crd.Name, key)
		}
	}
	return nil, nil
}

// A reader fetches one object.
type reader func(ctx context.Context, objects dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error)

func byGet(ctx context.Context, objects dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	return objects.Get(ctx, name, metav1.GetOptions{})
}

// byList is the reader for the host. Skein may only list there, because the right to get every resource would include running
// commands in pods.
func byList(ctx context.Context, objects dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	list, err := objects.List(ctx, informer.Named(name))
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return &list.Items[0], nil
}

func (o *origin) updateStatus(ctx context.Context, obj *unstructured.Unstructured) error {
	w, err := o.synced(o.named(obj.GroupVersionKind()))
	if w == nil {
		return err
	}
	written, err := o.dynamic.Resource(w.resource.GroupVersionResource).Namespace(obj.GetNamespace()).UpdateStatus(ctx, obj, metav1.UpdateOptions{})
	if err == nil {
		w.informer.Await(ctx, written)
	}
	return err
}
