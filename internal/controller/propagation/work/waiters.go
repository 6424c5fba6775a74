package work

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
)

// waiters records which templates wait for another template or its Works, so that a change to that one queues them again. Losing
// this state is harmless, because the next pass records it again.
type waiters struct {
	mu sync.Mutex
	on map[template.Key]sets.Set[template.Key]
}

// add records that waiter waits for the template on, and reports whether that was not recorded before.
func (w *waiters) add(waiter, on template.Key) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.on[on].Has(waiter) {
		return false
	}
	if w.on == nil {
		w.on = map[template.Key]sets.Set[template.Key]{}
	}
	if w.on[on] == nil {
		w.on[on] = sets.New[template.Key]()
	}
	w.on[on].Insert(waiter)
	return true
}

// take returns and forgets the templates that wait for the template on.
func (w *waiters) take(on template.Key) []template.Key {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := w.on[on].UnsortedList()
	delete(w.on, on)
	return waiting
}

// takeKind is take for every template of a kind.
func (w *waiters) takeKind(kind schema.GroupKind) (waiting []template.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for on, waiters := range w.on {
		if on.GroupKind() == kind {
			waiting = append(waiting, waiters.UnsortedList()...)
			delete(w.on, on)
		}
	}
	return waiting
}

// waitOn queues waiter when the template on, its binding or its Works change. The change may already have happened since the
// caches were read, so a new wait also queues waiter once right away.
func (r *Reconciler) waitOn(waiter, on template.Key) {
	if r.waiters.add(waiter, on) {
		r.AddLowPriority(waiter)
	}
}
