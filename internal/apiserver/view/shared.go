package view

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Linger is how long a cache outlasts the last request for it, so that a list and its watch, or two commands, share one.
const Linger = 30 * time.Second

// Shared has a value for each key that some request is using, and none for any other.
type Shared[K comparable, V any] struct {
	lifetime context.Context
	clock    clock.WithDelayedExecution
	linger   time.Duration
	start    func(context.Context, K) V

	mu   sync.Mutex
	held map[K]*holding[V]
}

type holding[V any] struct {
	value   V
	holders int
	stop    context.CancelFunc
}

// NewShared returns values that start makes. The context that it is given ends with lifetime, or when the value has had no user for
// linger.
func NewShared[K comparable, V any](lifetime context.Context, clock clock.WithDelayedExecution, linger time.Duration, start func(context.Context, K) V) *Shared[K, V] {
	return &Shared[K, V]{lifetime: lifetime, clock: clock, linger: linger, start: start, held: map[K]*holding[V]{}}
}

// Hold returns a key's value, and keeps it until ctx ends.
func (s *Shared[K, V]) Hold(ctx context.Context, key K) V {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.held[key]
	if h == nil {
		lifetime, stop := context.WithCancel(s.lifetime)
		h = &holding[V]{value: s.start(lifetime, key), stop: stop}
		s.held[key] = h
	}
	h.holders++
	context.AfterFunc(ctx, func() { s.clock.AfterFunc(s.linger, func() { s.release(key) }) })
	return h.value
}

func (s *Shared[K, V]) release(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.held[key]
	if h.holders--; h.holders == 0 {
		h.stop()
		delete(s.held, key)
	}
}
