package view

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// A Filter chooses the views that one request is about.
type Filter struct {
	// Namespace is "" for all.
	Namespace string
	Matches   func(runtime.Object) bool
}

// of returns i if it passes the filter, and otherwise nil.
func (f Filter) of(i *item) *item {
	if i == nil || f.Namespace != metav1.NamespaceAll && i.object.(metav1.Object).GetNamespace() != f.Namespace || !f.Matches(i.object) {
		return nil
	}
	return i
}

// effect returns what a change adds to the digest of the filtered views.
func (c change) effect() (d Digest) {
	if c.old != nil {
		d -= c.old.digest
	}
	if c.new != nil {
		d += c.new.digest
	}
	return d
}

func (c change) through(f Filter) change { return change{old: f.of(c.old), new: f.of(c.new)} }

// A Cursor is a watcher's place in a cache's log.
type Cursor struct {
	// Digest is that of the filtered views at this place.
	Digest Digest
	// sources has all those with a filtered view at this place, and maybe more.
	sources sourceSet

	cache  *Cache
	filter Filter
	place  int
}

// List returns the views that pass a filter, in no order, and a cursor at the changes that follow.
func (c *Cache) List(filter Filter) ([]runtime.Object, *Cursor) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.list(filter)
}

func (c *Cache) list(filter Filter) (objects []runtime.Object, _ *Cursor) {
	cursor, namespaces := &Cursor{cache: c, filter: filter, place: c.written}, c.items
	if filter.Namespace != metav1.NamespaceAll {
		namespaces = map[string]map[string]map[string]*item{filter.Namespace: c.items[filter.Namespace]}
	}
	for _, sources := range namespaces {
		for source, items := range sources {
			before := len(objects)
			for _, i := range items {
				if filter.Matches(i.object) {
					objects, cursor.Digest = append(objects, i.object), cursor.Digest+i.digest
				}
			}
			if len(objects) > before {
				cursor.sources.add(source)
			}
		}
	}
	return objects, cursor
}

// Resume returns a cursor at the last place where the filtered views had that digest, or nil if the log has no such place. It needs
// no memory of the list that gave the digest, so it also works in another replica and after a restart, if nothing has changed since.
func (c *Cache) Resume(filter Filter, digest Digest) *Cursor {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, cursor := c.list(filter)
	for cursor.Digest != digest {
		if cursor.place == c.written-len(c.log) {
			return nil
		}
		cursor.place--
		undone := c.logged(cursor.place).through(filter)
		if cursor.Digest -= undone.effect(); undone.old != nil {
			cursor.sources.add(undone.old.source)
		}
	}
	return cursor
}

// Advance moves the cursor to the end of the log, and returns the events on the way. grown is closed when there may be more. It
// fails if the log has dropped any.
func (c *Cursor) Advance() (events []watch.Event, grown <-chan struct{}, ok bool) {
	c.cache.mu.RLock()
	defer c.cache.mu.RUnlock()
	if c.place < c.cache.written-len(c.cache.log) {
		return nil, nil, false
	}
	for ; c.place < c.cache.written; c.place++ {
		change := c.cache.logged(c.place).through(c.filter)
		c.Digest += change.effect()
		switch {
		case change.old != nil && change.new != nil:
			events = append(events, watch.Event{Type: watch.Modified, Object: change.new.object})
		case change.old != nil:
			events = append(events, watch.Event{Type: watch.Deleted, Object: change.old.object})
		case change.new != nil:
			c.sources.add(change.new.source)
			events = append(events, watch.Event{Type: watch.Added, Object: change.new.object})
		}
	}
	return events, c.cache.grown, true
}
