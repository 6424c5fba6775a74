package loop

import (
	"container/list"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// depthOf returns controller-runtime's gauge workqueue_depth for one queue, by priority. The library does not export the gauge,
// but the registry gives it to whoever registers an equal one.
func depthOf(name string) *prometheus.GaugeVec {
	err := metrics.Registry.Register(prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Subsystem: metrics.WorkQueueSubsystem, Name: metrics.DepthKey, Help: "Current depth of workqueue by workqueue and priority",
	}, []string{"name", "controller", "priority"}))
	registered, _ := errors.AsType[prometheus.AlreadyRegisteredError](err)
	return registered.ExistingCollector.(*prometheus.GaugeVec).MustCurryWith(prometheus.Labels{"name": name, "controller": name})
}

// A backlog has keys that wait, each once, by priority and then by age.
type backlog[Key comparable] struct {
	// depth, if set, counts them.
	depth *prometheus.GaugeVec
	// lines has a list of keys for each priority that has any.
	lines  map[int]*list.List
	places map[Key]place
}

type place struct {
	priority int
	element  *list.Element
}

func (b *backlog[Key]) empty() bool { return len(b.places) == 0 }

// push adds a key, or raises its priority.
func (b *backlog[Key]) push(key Key, priority int) {
	if at, waits := b.places[key]; waits && at.priority >= priority {
		return
	}
	b.remove(key)
	if b.places == nil {
		b.lines, b.places = map[int]*list.List{}, map[Key]place{}
	}
	if b.lines[priority] == nil {
		b.lines[priority] = list.New()
	}
	b.places[key] = place{priority, b.lines[priority].PushBack(key)}
	b.count(priority, 1)
}

func (b *backlog[Key]) remove(key Key) {
	at, waits := b.places[key]
	if !waits {
		return
	}
	delete(b.places, key)
	line := b.lines[at.priority]
	line.Remove(at.element)
	if line.Len() == 0 {
		delete(b.lines, at.priority)
	}
	b.count(at.priority, -1)
}

func (b *backlog[Key]) count(priority int, change float64) {
	if b.depth != nil {
		b.depth.WithLabelValues(strconv.Itoa(priority)).Add(change)
	}
}

func (b *backlog[Key]) pop() (key Key, priority int, found bool) {
	if b.empty() {
		return key, 0, false
	}
	priority = slices.Max(slices.Collect(maps.Keys(b.lines)))
	key = b.lines[priority].Front().Value.(Key)
	b.remove(key)
	return key, priority, true
}
