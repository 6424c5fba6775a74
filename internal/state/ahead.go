package state

import (
	"sync"

	"github.com/skein-dev/skein/internal/binding"
	"github.com/skein-dev/skein/internal/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Ahead holds the bindings that are being stored with nothing new but their template's revision, as after
// most edits. Their Works need not wait for that write: if it is lost, the stored shares are still the right ones.
type Ahead struct {
	// OnAdd, if set, hears of each. Set it before the hub starts.
	OnAdd func(template.Key)

	mu       sync.Mutex
	bindings map[template.Key]workv1alpha2.Binding
}

// Add offers a copy of b, which has the resourceVersion of the binding that it replaces, until done is called.
func (a *Ahead) Add(b workv1alpha2.Binding) (done func()) {
	key := binding.KeyOf(b)
	a.mu.Lock()
	if a.bindings == nil {
		a.bindings = map[template.Key]workv1alpha2.Binding{}
	}
	a.bindings[key] = b.DeepCopyObject().(workv1alpha2.Binding)
	a.mu.Unlock()
	if a.OnAdd != nil {
		a.OnAdd(key)
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.bindings, key)
	}
}

// Of returns what is about to replace that very version of a binding, or else the binding.
func (a *Ahead) Of(stored workv1alpha2.Binding) workv1alpha2.Binding {
	a.mu.Lock()
	defer a.mu.Unlock()
	if next := a.bindings[binding.KeyOf(stored)]; next != nil && next.GetResourceVersion() == stored.GetResourceVersion() {
		return next
	}
	return stored
}
