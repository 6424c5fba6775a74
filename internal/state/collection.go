package state

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/mirror"
)

// Object is an API type, or the interface that a namespaced kind shares with its cluster-scoped twin.
type Object interface {
	comparable
	client.Object
}

// Collection is the objects of one kind, or of a pair of twins. Reads come from memory, and what
// they return must be copied before it is changed. A write returns once reads show it.
type Collection[T Object] struct {
	writer writer
	// mirrors has the namespaced twin first and the cluster-scoped one last.
	mirrors []mirrored[T]
}

// mirrored is a *mirror.Mirror. If a Collection named that type, Go would compile an informer
// for every kind into every package that imports this one, at seconds a package.
type mirrored[T Object] interface {
	Subscribe(func(mirror.Change[T]))
	Index(name string, values func(T) []string)
	Get(namespace, name string) T
	List(namespace string) []T
	ByIndex(name, value string) []T
	Await(ctx context.Context, written metav1.Object)
}

func collect[T Object](owner interface{ keep(runner) }, to writer, feeds ...mirror.Feed) *Collection[T] {
	c := &Collection[T]{writer: to}
	for _, feed := range feeds {
		m := mirror.New[T](feed)
		c.mirrors = append(c.mirrors, m)
		owner.keep(m)
	}
	return c
}

func (c *Collection[T]) mirror(namespace string) mirrored[T] {
	if namespace == "" {
		return c.mirrors[len(c.mirrors)-1]
	}
	return c.mirrors[0]
}

// Subscribe has f told of every change. Call it before the hub starts.
func (c *Collection[T]) Subscribe(f func(mirror.Change[T])) {
	for _, m := range c.mirrors {
		m.Subscribe(f)
	}
}

// Index adds an index for ByIndex. Call it before the hub starts.
func (c *Collection[T]) Index(name string, values func(T) []string) {
	for _, m := range c.mirrors {
		m.Index(name, values)
	}
}

// Get returns the named object, or nil.
func (c *Collection[T]) Get(namespace, name string) T {
	return c.mirror(namespace).Get(namespace, name)
}

// All returns every object.
func (c *Collection[T]) All() (all []T) {
	for _, m := range c.mirrors {
		all = append(all, m.List(metav1.NamespaceAll)...)
	}
	return all
}

// In returns the objects of one namespace or, given "", the cluster-scoped ones.
func (c *Collection[T]) In(namespace string) []T { return c.mirror(namespace).List(namespace) }

// ByIndex returns the objects for which the named index gave value.
func (c *Collection[T]) ByIndex(name, value string) (found []T) {
	for _, m := range c.mirrors {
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

// Delete deletes that very object, unless it has gone or is going.
func (c *Collection[T]) Delete(ctx context.Context, obj T) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.writer.delete(ctx, obj))
}

func (c *Collection[T]) await(ctx context.Context, written T, err error) error {
	if err == nil {
		c.mirror(written.GetNamespace()).Await(ctx, written)
	}
	return err
}
