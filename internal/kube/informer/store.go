package informer

import (
	"context"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// An update is what one watch event or one list did to a store.
type update struct {
	changes []Change[metav1.Object]
	// version is the event's or the list's resourceVersion.
	version string
	list    bool
}

// store is a reflector's store that queues its updates, so that a slow subscriber does not block the watch.
type store struct {
	indexer   cache.Indexer
	transform cache.TransformFunc
	// admit, if set, may refuse a list.
	admit  func() error
	filled bool

	mu      sync.Mutex
	pending []update
	wake    chan struct{}
}

func newStore(transform cache.TransformFunc) *store {
	return &store{
		indexer:   cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		transform: transform, wake: make(chan struct{}, 1),
	}
}

func (s *store) Transformer() cache.TransformFunc { return s.transform }
func (*store) Resync() error                      { return nil }
func (s *store) Add(obj any) error                { return s.Update(obj) }

func (s *store) Update(raw any) error {
	obj, old, err := s.pair(raw)
	if err != nil {
		return err
	}
	if err := s.indexer.Update(obj); err != nil {
		return err
	}
	s.queue(update{changes: []Change[metav1.Object]{{Old: old, New: obj}}, version: obj.GetResourceVersion()})
	return nil
}

func (s *store) Delete(raw any) error {
	obj, old, err := s.pair(raw)
	if old == nil {
		return err
	}
	if err := s.indexer.Delete(obj); err != nil {
		return err
	}
	s.queue(update{changes: []Change[metav1.Object]{{Old: obj}}, version: obj.GetResourceVersion()})
	return nil
}

// Replace compares whole objects, since a restored server can give one resourceVersion to two of them.
func (s *store) Replace(list []any, version string) error {
	if s.admit != nil {
		if err := s.admit(); err != nil {
			return err
		}
	}
	var changes, deletions []Change[metav1.Object]
	objects, names := make([]any, len(list)), make(map[cache.ObjectName]bool, len(list))
	for i, raw := range list {
		obj, old, err := s.pair(raw)
		if err != nil {
			return err
		}
		objects[i], names[cache.MetaObjectToName(obj)] = obj, true
		if !same(old, obj) {
			changes = append(changes, Change[metav1.Object]{Old: old, New: obj, Replay: !s.filled, relisted: s.filled})
		}
	}
	for _, cached := range s.indexer.List() {
		if old := cached.(metav1.Object); !names[cache.MetaObjectToName(old)] {
			deletions = append(deletions, Change[metav1.Object]{Old: old, relisted: true})
		}
	}
	if err := s.indexer.Replace(objects, version); err != nil {
		return err
	}
	s.filled = true
	s.queue(update{changes: append(deletions, changes...), version: version, list: true})
	return nil
}

// A Comparer is an object that cannot be compared field by field.
type Comparer interface {
	// SameAs may be given nil.
	SameAs(metav1.Object) bool
}

func same(old, obj metav1.Object) bool {
	if c, ok := obj.(Comparer); ok {
		return c.SameAs(old)
	}
	return reflect.DeepEqual(old, obj)
}

// pair returns an object as it is to be stored, and the stored one of that name, or nil.
func (s *store) pair(raw any) (obj, old metav1.Object, err error) {
	if raw, err = s.transform(raw); err != nil {
		return nil, nil, err
	}
	cached, _, err := s.indexer.Get(raw)
	old, _ = cached.(metav1.Object)
	return raw.(metav1.Object), old, err
}

func (s *store) queue(u update) {
	s.mu.Lock()
	s.pending = append(s.pending, u)
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// drain hands each update to publish, in order, until ctx ends.
func (s *store) drain(ctx context.Context, publish func(update)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		s.mu.Lock()
		updates := s.pending
		s.pending = nil
		s.mu.Unlock()
		for _, u := range updates {
			publish(u)
		}
	}
}
