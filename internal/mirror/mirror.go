// Package mirror keeps a typed, indexed copy of one resource in memory. It adds two things to an
// informer: a writer can wait for its own write to show, and an outage is not followed by a long
// back-off. It only ever lists and watches.
package mirror

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// catchUpLimit bounds Await. Past it a stale read costs a conflict and a retry, nothing worse.
const catchUpLimit = 2 * time.Second

// Object is what a Mirror holds: a pointer to an API type, or an interface of such pointers.
type Object interface {
	comparable
	metav1.Object
}

// Change is one event. Old is nil for an object that appeared, and New for one that went.
type Change[T Object] struct {
	Old, New T
	// Replay marks an object of the first list, as opposed to something that just happened.
	Replay bool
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

// SpecChanged reports whether the object appeared, went, began to terminate or got a new spec.
func (c Change[T]) SpecChanged() bool {
	return len(c.Versions()) == 1 || c.Old.GetGeneration() != c.New.GetGeneration() || c.Old.GetUID() != c.New.GetUID()
}

// Mirror is the copy. What it returns is shared, and must not be changed.
type Mirror[T Object] struct {
	informer    cache.TypedSharedIndexInformer[T]
	synced      cache.DoneChecker
	failing     *atomic.Bool
	subscribers []func(Change[T])

	mu      sync.Mutex
	seen    string   // the newest resourceVersion that all subscribers have been told of
	waiters []waiter // by version, so that a change wakes only those that it concerns
}

// waiter is a writer whose write has yet to show.
type waiter struct {
	version string
	shown   chan struct{}
}

// New returns a mirror of the objects that feed yields. It is empty until Run is called.
func New[T Object](feed Feed) *Mirror[T] {
	informer := cache.NewSharedIndexInformer(feed.listWatch, feed.example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	m := &Mirror[T]{informer: cache.NewTypedSharedIndexInformer[T](informer), failing: feed.failing}

	// These calls fail only on an informer that has started.
	utilruntime.Must(informer.SetTransform(feed.transform))
	registration, err := m.informer.AddTypedEventHandler(cache.TypedResourceEventHandlerDetailedFuncs[T]{
		AddFunc:    func(obj T, replay bool) { m.publish(Change[T]{New: obj, Replay: replay}) },
		UpdateFunc: func(old, obj T) { m.publish(Change[T]{Old: old, New: obj}) },
		DeleteFunc: func(gone cache.DeletedObject[T]) {
			var none T
			if gone.OptionalObj != none {
				m.publish(Change[T]{Old: gone.OptionalObj})
			}
		},
	})
	utilruntime.Must(err)
	m.synced = registration.HasSyncedChecker()
	return m
}

// Subscribe has f told of every change, in order. Call it before Run.
func (m *Mirror[T]) Subscribe(f func(Change[T])) { m.subscribers = append(m.subscribers, f) }

// Index adds an index for ByIndex. Call it before Run.
func (m *Mirror[T]) Index(name string, values func(T) []string) {
	utilruntime.Must(m.informer.AddTypedIndexers(cache.TypedIndexers[T]{
		name: func(obj T) ([]string, error) { return values(obj), nil },
	}))
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror[T]) Run(ctx context.Context) { m.informer.RunWithContext(ctx) }

// Synced reports whether the first list has arrived. Until then, absence means nothing.
func (m *Mirror[T]) Synced() bool { return cache.IsDone(m.synced) }

// Failing reports that the server has failed the last request, as opposed to taking its time over it.
func (m *Mirror[T]) Failing() bool { return m.failing.Load() }

// AwaitSync returns once Synced is true, or ctx ends.
func (m *Mirror[T]) AwaitSync(ctx context.Context) error {
	select {
	case <-m.synced.Done():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for the first list: %w", ctx.Err())
	}
}

// Get returns the named object, or nil.
func (m *Mirror[T]) Get(namespace, name string) T {
	obj, _, _ := m.informer.GetIndexer().GetByKey(cache.NewObjectName(namespace, name).String())
	typed, _ := obj.(T)
	return typed
}

// List returns the objects of one namespace, or all of them if namespace is empty.
func (m *Mirror[T]) List(namespace string) []T {
	if namespace != metav1.NamespaceAll {
		return m.ByIndex(cache.NamespaceIndex, namespace)
	}
	all := m.informer.GetIndexer().List()
	typed := make([]T, len(all))
	for i, obj := range all {
		typed[i] = obj.(T)
	}
	return typed
}

// ByIndex returns the objects for which the named index gave value.
func (m *Mirror[T]) ByIndex(name, value string) []T {
	found, err := m.informer.GetTypedIndexer().ByTypedIndex(name, value)
	utilruntime.Must(err) // only for an index that was never added
	return found
}

// Await returns when the mirror and its subscribers have seen the write that returned written, so
// that the writer's next pass does not act on what it has just replaced.
func (m *Mirror[T]) Await(ctx context.Context, written metav1.Object) {
	w := waiter{written.GetResourceVersion(), make(chan struct{})}
	m.mu.Lock()
	if !newer(w.version, m.seen) {
		m.mu.Unlock()
		return
	}
	place := sort.Search(len(m.waiters), func(i int) bool { return newer(m.waiters[i].version, w.version) })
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

func (m *Mirror[T]) publish(change Change[T]) {
	for _, subscriber := range m.subscribers {
		subscriber(change)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if version := change.Latest().GetResourceVersion(); newer(version, m.seen) {
		m.seen = version
	}
	for len(m.waiters) > 0 && !newer(m.waiters[0].version, m.seen) {
		close(m.waiters[0].shown)
		m.waiters = m.waiters[1:]
	}
}

// newer reports whether version comes after seen. Versions that are not numbers have no order.
func newer(version, seen string) bool {
	if seen == "" {
		return version != ""
	}
	order, err := resourceversion.CompareResourceVersion(version, seen)
	return err == nil && order > 0
}
