package teams

import (
	"context"
	"fmt"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/skein-dev/skein/internal/apiserver/view"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

// refreshInterval is how often a team's watch looks at its rights, its Tenants and its Clusters again.
const refreshInterval = 2 * time.Second

// narrowed is the storage of a resource of which a team sees its own part.
type narrowed struct {
	*store.Resource
	teams *Teams
}

// objects returns the team's part of a resource.
func (t *team) objects(resource schema.GroupResource) (objects []store.Object) {
	switch resource {
	case clusters:
		for _, cluster := range t.clusters {
			objects = append(objects, cluster)
		}
	case tenants:
		for _, tenant := range t.tenants {
			objects = append(objects, tenant)
		}
	}
	return objects
}

func (t *team) find(resource schema.GroupResource, name string) store.Object {
	for _, obj := range t.objects(resource) {
		if obj.GetName() == name {
			return obj
		}
	}
	return nil
}

// team reads anew the team of a request that is Narrowed.
func (n narrowed) team(ctx context.Context) (*team, error) {
	return n.teams.require(ctx, ctx.Value(teamKey{}).(authorizer.Attributes))
}

func (n narrowed) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	if !Narrowed(ctx) {
		return n.Resource.Get(ctx, name, options)
	}
	own, err := n.team(ctx)
	if err != nil {
		return nil, err
	}
	return own.find(n.DefaultQualifiedResource, name).DeepCopyObject(), nil
}

func (n narrowed) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	if !Narrowed(ctx) {
		return n.Resource.List(ctx, options)
	}
	cache := view.NewCache()
	if err := n.fill(ctx, cache); err != nil {
		return nil, err
	}
	return n.reader(cache).List(ctx, options)
}

// Watch ends a team's watch once the team may no longer make it.
func (n narrowed) Watch(ctx context.Context, options *metainternalversion.ListOptions) (watch.Interface, error) {
	if !Narrowed(ctx) {
		return n.Resource.Watch(ctx, options)
	}
	cache := view.NewCache()
	if err := n.fill(ctx, cache); err != nil {
		return nil, err
	}
	events, err := n.reader(cache).Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	go func() {
		defer events.Stop()
		// The watch's end says all: the client's next request gets the error.
		_ = wait.PollUntilContextCancel(ctx, refreshInterval, false, func(ctx context.Context) (bool, error) { return false, n.fill(ctx, cache) })
	}()
	return events, nil
}

func (n narrowed) fill(ctx context.Context, cache *view.Cache) error {
	own, err := n.team(ctx)
	if err != nil {
		return err
	}
	var entries []view.Entry
	for _, obj := range own.objects(n.DefaultQualifiedResource) {
		entry := view.Entry{Name: obj.GetName(), UID: obj.GetUID(), Version: obj.GetResourceVersion(), Build: obj.DeepCopyObject}
		if tenant, ok := obj.(*fleetv1alpha1.Tenant); ok {
			entry.Version += fmt.Sprint(tenant.Spec.Namespaces)
		}
		entries = append(entries, entry)
	}
	cache.Replace(ctx, "", metav1.NamespaceAll, entries)
	return ctx.Err()
}

func (n narrowed) reader(cache *view.Cache) view.Reader {
	return view.Reader{
		Look:      func(context.Context, string) (view.Sight, error) { return view.Sight{Cache: cache}, nil },
		Predicate: n.PredicateFunc, NewObject: n.NewFunc, NewItems: n.NewListFunc,
	}
}
