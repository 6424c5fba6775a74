// Package informer keeps a typed, indexed cache of one resource. It differs from client-go's informer in three ways: a writer
// can wait until the cache shows its own write, an outage is not followed by a long back-off, and it lists again after an
// outage, in case the server was restored to an earlier state. It only lists and watches.
package informer

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// catchUpLimit is the longest that Await waits. After that, a stale read costs only a conflict and a retry.
const catchUpLimit = 2 * time.Second

// Object is what an Informer caches: a pointer to an API type, or an interface of such pointers.
type Object interface {
	comparable
	metav1.Object
}

// Change is one event. Old is nil for an object that was added, and New is nil for one that was deleted.
type Change[T Object] struct {
	Old, New T
	// Replay marks an object of the first list, as opposed to something that just happened.
	Replay bool
	// relisted marks a difference that was found by listing again. The server may have been restored between Old and New, so
	// their generations cannot be compared.
	relisted bool
}

// Versions returns whichever of Old and New exist, in that order.
func (c Change[T]) Versions() []T {
	var none T
	switch none {
	case c.Old:
		return []T{c.New}
	case c.New:
		return []T{c.Old}
	}
	return []T{c.Old, c.New}
}

// Latest returns the object as it is now, or as it last was.
func (c Change[T]) Latest() T {
	versions := c.Versions()
	return versions[len(versions)-1]
}

// Priority orders the keys in a reconciler's queue. A higher one goes first.
type Priority int

// A replay has LowPriority, so that a fresh edit overtakes the work that follows a restart.
const (
	LowPriority    Priority = -100
	NormalPriority Priority = 0
	HighPriority   Priority = 100
)

// Priority returns the priority with which to queue what the change concerns.
func (c Change[T]) Priority() Priority {
	if c.Replay {
		return LowPriority
	}
	return NormalPriority
}

// Watched reports whether the change came from a watch. Only then is a deleted object's Old its final state.
func (c Change[T]) Watched() bool { return !c.Replay && !c.relisted }

// SpecChanged reports whether the object was added, was deleted, began to terminate or may have a new spec.
func (c Change[T]) SpecChanged() bool {
	return len(c.Versions()) == 1 || c.relisted || c.Old.GetGeneration() != c.New.GetGeneration() || c.Old.GetUID() != c.New.GetUID()
}

// Informer is the cache of one resource. The objects that it returns are shared, and must not be changed.
type Informer[T Object] struct {
	feed     Feed
	store    *store
	synced   chan struct{}
	onRelist Handlers[func()]

	// publishing is locked while subscribers are being called.
	publishing  sync.Mutex
	subscribers []func(Change[T])
	published   bool

	mu      sync.Mutex
	seen    string   // the resourceVersion up to which all subscribers have been notified
	waiters []waiter // by version, so that a change wakes only those that it concerns
}

// waiter is a writer whose write has not reached the cache yet.
type waiter struct {
	version string
	shown   chan struct{}
}

// New returns an informer of the objects that feed yields. It is empty until Run is called.
func New[T Object](feed Feed) *Informer[T] {
	return &Informer[T]{feed: feed, store: newStore(feed.transform), synced: make(chan struct{})}
}

// Subscribe registers f to be called for every change, in order. If the informer is already running, f first gets a replay of
// the cache.
func (m *Informer[T]) Subscribe(f func(Change[T])) {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	m.subscribers = append(m.subscribers, f)
	if m.published {
		for _, obj := range m.List(metav1.NamespaceAll) {
			f(Change[T]{New: obj, Replay: true})
		}
	}
}

// OnRelist registers f to be called after each list except the first. If a write was made after the watch broke and a restore
// then lost it, no Change reports that, so f is the only notification.
func (m *Informer[T]) OnRelist(f func()) { m.onRelist.Add(f) }

// Index adds an index for ByIndex. Objects that are already cached are indexed too.
func (m *Informer[T]) Index(name string, values func(T) []string) {
	utilruntime.Must(m.store.indexer.AddIndexers(cache.Indexers{
		name: func(obj any) ([]string, error) { return values(obj.(T)), nil },
	}))
}

// Run keeps the cache current until ctx ends.
func (m *Informer[T]) Run(ctx context.Context) {
	if m.feed.check != nil {
		m.store.admit = func() error { return m.feed.check(ctx) }
	}
	var publishing sync.WaitGroup
	publishing.Go(func() { m.store.drain(ctx, m.publish) })
	m.feed.Fill(ctx, m.store)
	publishing.Wait()
}

// Synced reports whether the first list has arrived. Until then, an object that is not in the cache may still exist.
func (m *Informer[T]) Synced() bool {
	select {
	case <-m.synced:
		return true
	default:
		return false
	}
}

// Failing reports whether the last request to the server failed. It is false while a request is merely slow.
func (m *Informer[T]) Failing() bool { return m.feed.failing.Load() }

// AwaitSync returns once Synced is true, or ctx ends.
func (m *Informer[T]) AwaitSync(ctx context.Context) error {
	select {
	case <-m.synced:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for the first list: %w", ctx.Err())
	}
}

// Get returns the named object, or nil.
func (m *Informer[T]) Get(namespace, name string) T {
	obj, _, _ := m.store.indexer.GetByKey(cache.NewObjectName(namespace, name).String())
	typed, _ := obj.(T)
	return typed
}

// List returns the objects of one namespace, or all of them if namespace is empty.
func (m *Informer[T]) List(namespace string) []T {
	if namespace != metav1.NamespaceAll {
		return m.ByIndex(cache.NamespaceIndex, namespace)
	}
	return allAs[T](m.store.indexer.List())
}

// ByIndex returns the objects for which the named index gave value.
func (m *Informer[T]) ByIndex(name, value string) []T {
	found, err := m.store.indexer.ByIndex(name, value)
	utilruntime.Must(err) // only for an index that was never added
	return allAs[T](found)
}

func allAs[T Object](objects []any) []T {
	typed := make([]T, len(objects))
	for i, obj := range objects {
		typed[i] = obj.(T)
	}
	return typed
}

// Await waits, for at most catchUpLimit, until the cache and its subscribers have seen the write that returned written. The
// writer's next reconcile then does not act on the object that it has just replaced.
func (m *Informer[T]) Await(ctx context.Context, written metav1.Object) {
	w := waiter{written.GetResourceVersion(), make(chan struct{})}
	m.mu.Lock()
	if !Newer(w.version, m.seen) {
		m.mu.Unlock()
		return
	}
	place := sort.Search(len(m.waiters), func(i int) bool { return Newer(m.waiters[i].version, w.version) })
	m.waiters = slices.Insert(m.waiters, place, w)
	m.mu.Unlock()

	select {
	case <-w.shown:
		return
	case <-time.After(catchUpLimit):
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiters = slices.DeleteFunc(m.waiters, func(other waiter) bool { return other == w })
}

func (m *Informer[T]) publish(u update) {
	m.notify(u)
	switch {
	case u.list && m.Synced():
		for relisted := range m.onRelist.All {
			relisted()
		}
	case u.list:
		close(m.synced)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if u.list || Newer(u.version, m.seen) { // a restored server's list is older than what was seen
		m.seen = u.version
	}
	for len(m.waiters) > 0 && !Newer(m.waiters[0].version, m.seen) {
		close(m.waiters[0].shown)
		m.waiters = m.waiters[1:]
	}
}

func (m *Informer[T]) notify(u update) {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	m.published = true
	for _, c := range u.changes {
		change := Change[T]{Replay: c.Replay, relisted: c.relisted}
		change.Old, _ = c.Old.(T)
		change.New, _ = c.New.(T)
		for _, subscriber := range m.subscribers {
			subscriber(change)
		}
	}
}

// Newer reports whether a resourceVersion comes after seen. The empty one comes first. Versions that are not numbers have no order.
func Newer(version, seen string) bool {
	if seen == "" {
		return version != ""
	}
	order, err := resourceversion.CompareResourceVersion(version, seen)
	return err == nil && order > 0
}
