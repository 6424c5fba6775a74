package hubcache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
)

// Object is an API type, or the interface that a namespaced kind shares with its cluster-scoped form.
type Object interface {
	comparable
	client.Object
}

// Collection is the objects of one kind, or of a namespaced kind and its cluster-scoped form. Reads come from the cache, and what
// they return must be copied before it is changed. A create or an update returns once the cache shows it.
type Collection[T Object] struct {
	writer writer
	// informers has one entry, or for a pair the namespaced kind first and the cluster-scoped one last.
	informers []typedInformer[T]
}

// typedInformer is a *informer.Informer. If a Collection named that type, Go would compile an informer for every kind into every
// package that imports this one, which takes seconds for each package.
type typedInformer[T Object] interface {
	Subscribe(func(informer.Change[T]))
	Index(name string, values func(T) []string)
	Get(namespace, name string) T
	List(namespace string) []T
	ByIndex(name, value string) []T
	Await(ctx context.Context, written metav1.Object)
}

func collect[T Object](owner interface{ addInformer(runner) }, to writer, feeds ...informer.Feed) *Collection[T] {
	c := &Collection[T]{writer: to}
	for _, feed := range feeds {
		m := informer.New[T](feed)
		c.informers = append(c.informers, m)
		owner.addInformer(m)
	}
	return c
}

func (c *Collection[T]) informerFor(namespace string) typedInformer[T] {
	if namespace == "" {
		return c.informers[len(c.informers)-1]
	}
	return c.informers[0]
}

// Subscribe calls f for every change.
func (c *Collection[T]) Subscribe(f func(informer.Change[T])) {
	for _, m := range c.informers {
		m.Subscribe(f)
	}
}

// Index adds an index for ByIndex.
func (c *Collection[T]) Index(name string, values func(T) []string) {
	for _, m := range c.informers {
		m.Index(name, values)
	}
}

// Get returns the named object, or nil.
func (c *Collection[T]) Get(namespace, name string) T {
	return c.informerFor(namespace).Get(namespace, name)
}

// All returns every object.
func (c *Collection[T]) All() (all []T) {
	for _, m := range c.informers {
		all = append(all, m.List(metav1.NamespaceAll)...)
	}
	return all
}

// In returns the objects of one namespace or, given "", the cluster-scoped ones.
func (c *Collection[T]) In(namespace string) []T { return c.informerFor(namespace).List(namespace) }

// ByIndex returns the objects for which the named index gave value.
func (c *Collection[T]) ByIndex(name, value string) (found []T) {
	for _, m := range c.informers {
		found = append(found, m.ByIndex(name, value)...)
	}
	return found
}

// Create stores obj, and fills in the metadata that it was stored with. So do Update and UpdateStatus.
func (c *Collection[T]) Create(ctx context.Context, obj T) error {
	return c.await(ctx, obj, c.writer.create(ctx, obj))
}

// Update stores all of obj but its status, unless someone has written since it was read.
func (c *Collection[T]) Update(ctx context.Context, obj T) error {
	return c.await(ctx, obj, c.writer.update(ctx, obj))
}

// UpdateStatus stores obj's status, unless someone has written since it was read.
func (c *Collection[T]) UpdateStatus(ctx context.Context, obj T) error {
	return c.await(ctx, obj, c.writer.updateStatus(ctx, obj))
}

// Delete deletes obj with a UID precondition. It does nothing if obj is gone or already being deleted.
func (c *Collection[T]) Delete(ctx context.Context, obj T) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.writer.delete(ctx, obj, metav1.Preconditions{UID: new(obj.GetUID())}))
}

// DeleteUnchanged is Delete, but ends in a conflict if someone has written obj since it was read.
func (c *Collection[T]) DeleteUnchanged(ctx context.Context, obj T) error {
	return client.IgnoreNotFound(c.writer.delete(ctx, obj, metav1.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}))
}

func (c *Collection[T]) await(ctx context.Context, written T, err error) error {
	if err == nil {
		c.informerFor(written.GetNamespace()).Await(ctx, written)
	}
	return err
}
