package informer

import (
	"slices"
	"sync"
)

// Handlers is a list of event handlers of the function type F. A handler can be added at any time, and receives the events from
// then on. The zero value is an empty list, and it is safe for concurrent use.
type Handlers[F any] struct {
	mu  sync.Mutex
	all []*F
}

// Add appends a handler, and returns a function that removes it.
func (h *Handlers[F]) Add(handler F) (remove func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.all = append(h.all, &handler)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.all = slices.DeleteFunc(slices.Clone(h.all), func(other *F) bool { return other == &handler })
	}
}

// All iterates over the handlers, in the order in which they were added.
func (h *Handlers[F]) All(yield func(F) bool) {
	h.mu.Lock()
	all := h.all
	h.mu.Unlock()
	for _, handler := range all {
		if !yield(*handler) {
			return
		}
	}
}
