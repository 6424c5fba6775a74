package standin

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// An Object is never changed once it is stored.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec,omitempty"`
	Status            json.RawMessage `json:"status,omitempty"`
	// Written is when this version was stored.
	Written time.Time `json:"-"`

	version int
}

func (o *Object) key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// Member is one stand-in's store.
type Member struct {
	mu          sync.Mutex
	version     int
	down        bool
	collections map[schema.GroupResource]*collection
}

type collection struct {
	objects  map[types.NamespacedName]*Object
	watchers []*watcher
	writes   int
	// lastDeletion is a version. No history is kept, so a watch cannot resume from before it.
	lastDeletion int
}

type event struct {
	Type   watch.EventType `json:"type"`
	Object *Object         `json:"object"`
}

// watcher has the events that a watch has yet to send. Its member's mutex guards them.
type watcher struct {
	pending []event
	wake    chan struct{}
}

func (w *watcher) notify(events ...event) {
	w.pending = append(w.pending, events...)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// The first version is above 1, which Skein takes for one that no object has.
func newMember() *Member {
	return &Member{version: 1, collections: map[schema.GroupResource]*collection{}}
}

// Get returns an object, or nil.
func (m *Member) Get(resource schema.GroupResource, namespace, name string) *Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.collection(resource).objects[types.NamespacedName{Namespace: namespace, Name: name}]
}

// SetStatus replaces an object's status, as a controller would, and reports whether the object exists.
func (m *Member) SetStatus(resource schema.GroupResource, namespace, name string, status json.RawMessage) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.collection(resource).objects[types.NamespacedName{Namespace: namespace, Name: name}]
	if stored == nil {
		return false
	}
	updated := *stored
	updated.Status = status
	m.store(resource, &updated)
	return true
}

// Writes returns how often a resource's objects have changed.
func (m *Member) Writes(resource schema.GroupResource) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.collection(resource).writes
}

// SetDown makes the member end its watches and refuse every request, or answer again.
func (m *Member) SetDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = down
	for _, c := range m.collections {
		for _, w := range c.watchers {
			w.notify()
		}
	}
}

func (m *Member) isDown() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.down
}

// The methods below need the mutex.

func (m *Member) collection(resource schema.GroupResource) *collection {
	if m.collections[resource] == nil {
		m.collections[resource] = &collection{objects: map[types.NamespacedName]*Object{}}
	}
	return m.collections[resource]
}

func (m *Member) store(resource schema.GroupResource, obj *Object) *Object {
	c, what := m.collection(resource), watch.Modified
	if c.objects[obj.key()] == nil {
		what = watch.Added
	}
	stored := m.publish(c, what, *obj)
	c.objects[obj.key()] = stored
	return stored
}

func (m *Member) remove(resource schema.GroupResource, obj *Object) {
	c := m.collection(resource)
	delete(c.objects, obj.key())
	c.lastDeletion = m.publish(c, watch.Deleted, *obj).version
}

func (m *Member) publish(c *collection, what watch.EventType, obj Object) *Object {
	m.version++
	c.writes++
	obj.version, obj.ResourceVersion, obj.Written = m.version, strconv.Itoa(m.version), time.Now()
	for _, w := range c.watchers {
		w.notify(event{what, &obj})
	}
	return &obj
}

// since returns the objects that were written after a version, oldest first.
func (c *collection) since(version int) (objects []*Object) {
	for _, obj := range c.objects {
		if obj.version > version {
			objects = append(objects, obj)
		}
	}
	slices.SortFunc(objects, func(a, b *Object) int { return a.version - b.version })
	return objects
}
