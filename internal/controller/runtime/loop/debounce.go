package loop

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// A Debouncer delays writes, so that several changes of one object become one write. The delay runs from the first
// change and is never extended, so an object that keeps changing is still written. It is safe for concurrent use.
type Debouncer[Key comparable, Value any] struct {
	clock clock.PassiveClock
	delay time.Duration

	mu        sync.Mutex
	unwritten map[Key]unwritten[Value]
}

type unwritten[Value any] struct {
	value    Value
	deadline time.Time
}

// NewDebouncer returns a debouncer that delays a write by at most delay.
func NewDebouncer[Key comparable, Value any](clock clock.PassiveClock, delay time.Duration) *Debouncer[Key, Value] {
	return &Debouncer[Key, Value]{clock: clock, delay: delay, unwritten: map[Key]unwritten[Value]{}}
}

// Put remembers the latest value to be written for a key, and returns how much longer the write may wait.
// If that is above zero, the caller queues the key for then. Otherwise it writes now.
func (d *Debouncer[Key, Value]) Put(key Key, value Value) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.clock.Now()
	entry, waiting := d.unwritten[key]
	if !waiting {
		entry.deadline = now.Add(d.delay)
	}
	entry.value = value
	d.unwritten[key] = entry
	return max(entry.deadline.Sub(now), 0)
}

// Get returns the value that has been put for a key and not yet written, if there is one.
func (d *Debouncer[Key, Value]) Get(key Key) (Value, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entry, waiting := d.unwritten[key]
	return entry.value, waiting
}

// Forget is called once a key's value is written, or no longer needs to be. The next Put starts a new delay.
func (d *Debouncer[Key, Value]) Forget(key Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.unwritten, key)
}
