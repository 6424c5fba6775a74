package source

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

	"github.com/skein-dev/skein/internal/catalog"
	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/template"
	"github.com/skein-dev/skein/internal/wire"
)

// origin is one server that holds templates.
type origin struct {
	life    context.Context
	source  *Source
	only    metav1.ListOptions
	read    reader
	dynamic dynamic.Interface
	crds    apiextensions.CustomResourceDefinitionsGetter
	catalog *catalog.Catalog

	mu sync.Mutex
	// kinds has no version in the key of a kind's preferred one.
	kinds map[schema.GroupVersionKind]*watched
}

// watched is a kind that has been asked for. Its mirror is nil while the server does not serve it.
type watched struct {
	resource catalog.Resource
	mirror   *mirror.Mirror[*unstructured.Unstructured]
	stop     context.CancelFunc
}

func newOrigin(ctx context.Context, source *Source, config *rest.Config, only metav1.ListOptions, read reader) (*origin, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	objects, err1 := wire.Dynamic(config, client)
	names, err2 := metadata.NewForConfig(config)
	discoverer, err3 := discovery.NewDiscoveryClientForConfig(config)
	crds, err4 := apiextensions.NewForConfig(config)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	return &origin{
		life: ctx, source: source, only: only, read: read, dynamic: objects, crds: crds,
		catalog: catalog.New(discoverer, names), kinds: map[schema.GroupVersionKind]*watched{},
	}, nil
}

// mirror returns the synced mirror of a kind, or nil if the server is known not to serve it.
func (o *origin) mirror(kind schema.GroupVersionKind) (*watched, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	w := o.kinds[kind]
	if w == nil {
		w = o.watch(kind)
	}
	switch {
	case w.mirror != nil && w.mirror.Synced():
		return w, nil
	case w.mirror == nil && o.catalog.APIs().Knows(kind.Group):
		return nil, nil
	}
	return nil, ErrUnknown
}

// watch starts to follow a kind in one version.
func (o *origin) watch(kind schema.GroupVersionKind) *watched {
	w := &watched{stop: func() {}}
	o.kinds[kind] = w
	var served bool
	if w.resource, served = o.catalog.APIs().Find(kind); !served || !w.resource.Stored || template.IsSkeins(kind.Group) {
		return w
	}
	w.mirror = mirror.New[*unstructured.Unstructured](mirror.From(o.dynamic.Resource(w.resource.GroupVersionResource), &unstructured.Unstructured{}, o.only))
	w.mirror.Subscribe(func(change mirror.Change[*unstructured.Unstructured]) {
		if change.Replay {
			return // OnKind speaks for the whole first list
		}
		for _, handle := range o.source.OnChange {
			handle(change)
		}
	})
	ctx, stop := context.WithCancel(o.life)
	w.stop = stop
	go w.mirror.Run(ctx)
	go func() {
		if w.mirror.AwaitSync(ctx) == nil {
			o.announce(kind.GroupKind())
		}
	}()
	return w
}

func (o *origin) announce(kind schema.GroupKind) {
	for _, handle := range o.source.OnKind {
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
		if w.mirror == nil {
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
	w, err := o.mirror(key.GroupKind().WithVersion(""))
	if w == nil {
		return nil, err
	}
	return w.mirror.Get(key.Namespace, key.Name), nil
}

func (o *origin) list(kind schema.GroupKind, namespace string) []*unstructured.Unstructured {
	w, _ := o.mirror(kind.WithVersion(""))
	if w == nil {
		return nil
	}
	return w.mirror.List(namespace)
}

// fetch reads an object from the server itself. It is nil only if there is certainly none.
func (o *origin) fetch(ctx context.Context, key template.Key) (*unstructured.Unstructured, error) {
	w, err := o.mirror(key.GroupKind().WithVersion(""))
	if err != nil {
		return nil, err
	}
	if w != nil {
		obj, err := o.read(ctx, o.dynamic.Resource(w.resource.GroupVersionResource).Namespace(key.Namespace), key.Name)
		switch {
		case !apierrors.IsNotFound(err):
			return obj, err
		case !apierrors.IsUnexpectedServerError(err):
			return nil, nil // the object was not found, as opposed to its route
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

// byList is for the host, where the right to get every resource would include running commands in pods.
func byList(ctx context.Context, objects dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	list, err := objects.List(ctx, mirror.Named(name))
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return &list.Items[0], nil
}

func (o *origin) updateStatus(ctx context.Context, obj *unstructured.Unstructured) error {
	w, err := o.mirror(o.named(obj.GroupVersionKind()))
	if w == nil {
		return err
	}
	written, err := o.dynamic.Resource(w.resource.GroupVersionResource).Namespace(obj.GetNamespace()).UpdateStatus(ctx, obj, metav1.UpdateOptions{})
	if err == nil {
		w.mirror.Await(ctx, written)
	}
	return err
}
