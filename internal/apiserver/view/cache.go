// Package view serves objects that are derived and never stored, such as members' pods, with the semantics of list and watch. It can
// merge them with a resource's stored objects. It reaches no member itself.
package view

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// A cache remembers at most logSize changes, and drops those older than logAge at its next change, since each keeps an outdated object
// in memory. A watcher that falls further behind gets 410.
const (
	logSize = 1 << 14
	logAge  = 2 * time.Minute
)

// An Entry describes one view to a Cache.
type Entry struct {
	Namespace, Name string
	UID             types.UID
	// Version must differ if the content does, and should be the same in every replica of the server.
	Version string
	// Build is called only if the cache lacks this version. Nobody may change its result.
	Build func() runtime.Object
}

// A Digest stands for a set of views. It is the sum of theirs, so it is the same wherever and however the set came about.
type Digest uint64

type item struct {
	object runtime.Object
	source string
	uid    types.UID
	digest Digest
}

// A change has no old item for an addition, and no new one for a deletion.
type change struct {
	old, new *item
	at       time.Time
}

// A Cache has views from any number of sources, such as members, and a log of their changes.
type Cache struct {
	mu sync.RWMutex
	// items are by namespace, source and name.
	items map[string]map[string]map[string]*item
	// log has the latest changes, and written counts all that it has had.
	log     []change
	written int
	// grown is closed and replaced when the log grows.
	grown chan struct{}
	clock clock.PassiveClock
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{items: map[string]map[string]map[string]*item{}, grown: make(chan struct{}), clock: clock.RealClock{}}
}

// Replace makes entries all the views that a source has in one namespace or, given "", in all. It does nothing if ctx has ended,
// so a source that has been stopped and cleared stays clear.
func (c *Cache) Replace(ctx context.Context, source, namespace string, entries []Entry) {
	byNamespace := map[string][]Entry{namespace: nil}
	for _, entry := range entries {
		byNamespace[entry.Namespace] = append(byNamespace[entry.Namespace], entry)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if namespace == metav1.NamespaceAll {
		for known, sources := range c.items {
			if sources[source] != nil && byNamespace[known] == nil {
				byNamespace[known] = nil
			}
		}
	}
	before := c.written
	for namespace, entries := range byNamespace {
		c.replace(source, namespace, entries)
	}
	if c.written > before {
		close(c.grown)
		c.grown = make(chan struct{})
	}
}

func (c *Cache) replace(source, namespace string, entries []Entry) {
	gone, items := c.items[namespace][source], make(map[string]*item, len(entries))
	var changes []change
	for _, entry := range entries {
		old, digest := gone[entry.Name], digestOf(source, namespace, entry.Name, string(entry.UID), entry.Version)
		if old != nil && old.uid != entry.UID {
			old = nil
		} else {
			delete(gone, entry.Name)
		}
		if items[entry.Name] = old; old == nil || old.digest != digest {
			items[entry.Name] = &item{entry.Build(), source, entry.UID, digest}
			changes = append(changes, change{old: old, new: items[entry.Name]})
		}
	}
	for _, old := range gone { // first, since a new object may have its name
		c.record(change{old: old})
	}
	for _, change := range changes {
		c.record(change)
	}

	if c.items[namespace] == nil {
		c.items[namespace] = map[string]map[string]*item{}
	}
	if c.items[namespace][source] = items; len(items) == 0 {
		delete(c.items[namespace], source)
	}
	if len(c.items[namespace]) == 0 {
		delete(c.items, namespace)
	}
}

func (c *Cache) record(next change) {
	next.at = c.clock.Now()
	for len(c.log) >= logSize || len(c.log) > 0 && next.at.Sub(c.log[0].at) > logAge {
		c.log[0], c.log = change{}, c.log[1:]
	}
	c.log = append(c.log, next)
	c.written++
}

// logged returns the change at a place, which the log must still have.
func (c *Cache) logged(place int) change { return c.log[len(c.log)-(c.written-place)] }

func digestOf(parts ...string) Digest {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return Digest(binary.BigEndian.Uint64(sum[:]))
}
