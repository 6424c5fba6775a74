package search

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/searchscope"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

const (
	// linger is how long a resource stays cached after the last request for it.
	linger = 10 * time.Minute
	// scopeInterval is how often a cache that only has watchers looks for changes of registries and Clusters.
	scopeInterval = 2 * time.Second
)

// A resourceCache has one resource's objects from all the members that registries name.
type resourceCache struct {
	search   *Search
	lifetime context.Context
	resource schema.GroupVersionResource
	cache    *view.Cache

	// rescoping orders the changes of members.
	rescoping sync.Mutex
	members   map[string]*memberCache
}

// A memberCache is one member's part.
type memberCache struct {
	refresher *view.Refresher
	lifetime  context.Context
	stop      context.CancelFunc

	mu sync.Mutex
	// followers are by namespace.
	followers map[string]follower
}

type follower struct {
	*members.Follower[*unstructured.Unstructured]
	stop context.CancelFunc
}

// scopes reads the registries anew, so that one which has been deleted gives no more access.
func (s *Search) scopes(ctx context.Context) (map[schema.GroupVersionResource]searchscope.Scope, error) {
	registries, err1 := s.registries.List(request.WithNamespace(ctx, metav1.NamespaceNone), &metainternalversion.ListOptions{})
	clusters, err2 := s.pool.Clusters(ctx)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return searchscope.Of(registries.(*searchv1alpha1.ResourceRegistryList).Items, clusters), nil
}

// cached returns a resource's objects, or nil if no registry names it. It waits for the members as a list of pods does.
func (s *Search) cached(ctx context.Context, resource schema.GroupVersionResource) (*objects, error) {
	scopes, err := s.scopes(ctx)
	if _, named := scopes[resource]; !named {
		return nil, err
	}
	r := s.caches.Hold(ctx, resource)
	followed, err := r.rescope(ctx)
	if err != nil {
		return nil, err
	}
	_, failures := members.Ask(ctx, members.Patience, slices.Collect(maps.Keys(followed)), func(ctx context.Context, cluster string) (_ struct{}, stale error) {
		m := followed[cluster]
		for _, f := range m.following() {
			stale = cmp.Or(stale, f.Confirm(ctx))
		}
		return struct{}{}, cmp.Or(stale, m.refresher.Await(ctx, request.NamespaceValue(ctx)))
	})
	failures.Warn(ctx, resource.Resource)
	found := &objects{kind: scopes[resource].Kind, cache: r.cache, failures: failures}
	for cluster := range failures {
		if slices.ContainsFunc(followed[cluster].following(), func(f follower) bool { return f.IsNew() || f.Now().Cache == nil }) {
			found.unread = append(found.unread, cluster)
		}
	}
	return found, nil
}

func (s *Search) startCache(ctx context.Context, resource schema.GroupVersionResource) *resourceCache {
	r := &resourceCache{search: s, lifetime: ctx, resource: resource, cache: view.NewCache(), members: map[string]*memberCache{}}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := r.rescope(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot read the ResourceRegistries, and will try again")
		}
	}, scopeInterval)
	return r
}

// rescope follows what the registries now name, and drops the rest. It returns the members by name.
func (r *resourceCache) rescope(ctx context.Context) (map[string]*memberCache, error) {
	r.rescoping.Lock()
	defer r.rescoping.Unlock()
	scopes, err := r.search.scopes(ctx)
	if err != nil {
		return nil, err
	}
	scope := scopes[r.resource]
	for cluster, m := range r.members {
		if scope.Namespaces[cluster] == nil {
			m.stop()
			delete(r.members, cluster)
			r.cache.Replace(r.lifetime, cluster, metav1.NamespaceAll, nil)
		}
	}
	for cluster, namespaces := range scope.Namespaces {
		if r.members[cluster] == nil {
			r.members[cluster] = r.startMember(cluster)
		}
		r.follow(cluster, scope.Kind, namespaces)
	}
	return maps.Clone(r.members), nil
}

func (r *resourceCache) startMember(cluster string) *memberCache {
	m := &memberCache{refresher: view.NewRefresher(), followers: map[string]follower{}}
	m.lifetime, m.stop = context.WithCancel(r.lifetime)
	go m.refresher.Run(m.lifetime, func(ctx context.Context, namespace string) error {
		// Followers of several namespaces have the same objects if the kind turns out to be cluster-scoped.
		entries := map[types.UID]view.Entry{}
		for _, f := range m.following() {
			if following := f.Now(); following.Cache != nil {
				for _, obj := range following.Cache.List(namespace) {
					entries[obj.GetUID()] = entryOf(cluster, obj)
				}
			}
		}
		r.cache.Replace(ctx, cluster, namespace, slices.Collect(maps.Values(entries)))
		return ctx.Err() // Then nothing was replaced.
	})
	return m
}

// follow gives a member one follower for each of namespaces, and no other.
func (r *resourceCache) follow(cluster string, kind schema.GroupVersionKind, namespaces sets.Set[string]) {
	m := r.members[cluster]
	m.mu.Lock()
	defer m.mu.Unlock()
	for namespace, f := range m.followers {
		if !namespaces.Has(namespace) {
			f.stop()
			delete(m.followers, namespace)
			m.refresher.Mark(metav1.NamespaceAll)
		}
	}
	for namespace := range namespaces.Difference(sets.KeySet(m.followers)) {
		ctx, stop := context.WithCancel(m.lifetime)
		f := members.NewFollower[*unstructured.Unstructured](r.search.pool, cluster, func(ctx context.Context, connection *members.Connection) (informer.Feed, error) {
			served, err := connection.Resource(ctx, kind)
			all := dynamic.NewForConfigOrDie(connection.Config()).Resource(r.resource)
			objects := dynamic.ResourceInterface(all)
			if served.Namespaced {
				objects = all.Namespace(namespace)
			}
			return informer.From(objects, &unstructured.Unstructured{}, metav1.ListOptions{}), err
		}, m.refresher.Mark)
		m.followers[namespace] = follower{f, stop}
		go f.Run(ctx)
	}
}

func (m *memberCache) following() []follower {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.followers))
}
