package loop

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

const (
	// patience is how long a pass keeps its turn. After that it is taken to be waiting for a slow member, and another pass may begin.
	patience = 250 * time.Millisecond
	// overtakeLimit is how many passes may go ahead of the oldest key of low priority before that gets normal priority. Otherwise a
	// few busy members could starve the replay of all others.
	overtakeLimit = 4
)

// A gate hands a queue's keys to workers within Limits. A key whose member is at its limit is set aside until a pass there ends.
type gate[Key comparable] struct {
	priorityqueue.PriorityQueue[memberKey[Key]]
	limits Limits
	depth  *prometheus.GaugeVec
	// understaffed gets a value when the last idle worker has taken a key.
	understaffed chan struct{}

	mu sync.Mutex
	// turnFree is signalled when turns falls, or closed is set.
	turnFree *sync.Cond
	closed   bool
	// turns counts the passes that count toward Limits.Fleet, and the workers that are taking a key.
	turns int
	idle  int
	// lanes has only the members that have a pass under way, or keys set aside.
	lanes map[string]*lane[Key]
	// low has the queued keys of low priority, and overtaken counts the passes that have gone ahead of the first.
	low       backlog[memberKey[Key]]
	overtaken int
}

// A lane is one member's share of a gate.
type lane[Key comparable] struct {
	running map[Key]*turn
	backlog backlog[Key]
}

// A turn is the state of one pass. The gate's mutex guards it.
type turn struct {
	timer         *time.Timer
	counted, kept bool
	// ctx ends when the pass is cancelled.
	ctx    context.Context
	cancel context.CancelFunc
}

func newGate[Key comparable](name string, queue priorityqueue.PriorityQueue[memberKey[Key]], limits Limits) *gate[Key] {
	g := &gate[Key]{
		PriorityQueue: queue, limits: limits, depth: depthOf(name),
		understaffed: make(chan struct{}, 1), lanes: map[string]*lane[Key]{},
	}
	g.turnFree = sync.NewCond(&g.mu)
	return g
}

// expect counts workers that are about to start as idle.
func (g *gate[Key]) expect(workers int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.idle += workers
}

// AddWithOpts notes the keys of low priority, unless they are not due for a long time.
func (g *gate[Key]) AddWithOpts(o priorityqueue.AddOpts, keys ...memberKey[Key]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(o, keys...)
}

func (g *gate[Key]) add(o priorityqueue.AddOpts, keys ...memberKey[Key]) {
	if ptr.Deref(o.Priority, 0) < 0 && o.After <= lastRetry {
		for _, k := range keys {
			g.low.push(k, 0)
		}
	}
	g.PriorityQueue.AddWithOpts(o, keys...)
}

// overtake counts a pass that goes ahead of the keys of low priority.
func (g *gate[Key]) overtake() {
	if g.low.empty() {
		g.overtaken = 0
	} else if g.overtaken++; g.overtaken == overtakeLimit {
		oldest, _, _ := g.low.pop()
		g.overtaken = 0
		g.add(priorityqueue.AddOpts{After: lastRetry}, oldest) // The queue keeps the earlier of a key's two times.
	}
}

// GetWithPriority waits for a turn before it takes a key, so that the key is the most urgent one at that moment.
func (g *gate[Key]) GetWithPriority() (k memberKey[Key], priority int, shutdown bool) {
	g.mu.Lock()
	for g.turns >= g.limits.Fleet && !g.closed {
		g.turnFree.Wait()
	}
	g.turns++
	g.mu.Unlock()
	for {
		if k, priority, shutdown = g.PriorityQueue.GetWithPriority(); shutdown || g.admit(k, priority) {
			return k, priority, shutdown
		}
		g.PriorityQueue.Done(k)
	}
}

// admit begins a pass for k, or sets k aside.
func (g *gate[Key]) admit(k memberKey[Key], priority int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.low.remove(k)
	l := g.lanes[k.cluster]
	if l == nil {
		l = &lane[Key]{running: map[Key]*turn{}, backlog: backlog[Key]{depth: g.depth}}
		g.lanes[k.cluster] = l
	}
	if len(l.running) >= g.limits.Member {
		l.backlog.push(k.key, priority)
		return false
	}
	l.backlog.remove(k.key)
	if priority >= 0 {
		g.overtake()
	}
	t := &turn{counted: true}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.timer = time.AfterFunc(patience, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !t.kept {
			g.release(t)
		}
	})
	l.running[k.key] = t
	if g.idle--; g.idle == 0 {
		select {
		case g.understaffed <- struct{}{}:
		default:
		}
	}
	return true
}

func (g *gate[Key]) release(t *turn) {
	if t.counted {
		t.counted = false
		g.turns--
		g.turnFree.Signal()
	}
}

// Done ends a pass, and queues again as many of its member's keys as may now run.
func (g *gate[Key]) Done(k memberKey[Key]) {
	g.mu.Lock()
	l := g.lanes[k.cluster]
	t := l.running[k.key]
	delete(l.running, k.key)
	g.release(t)
	g.idle++
	for range g.limits.Member - len(l.running) {
		if key, priority, found := l.backlog.pop(); found {
			g.add(priorityqueue.AddOpts{Priority: &priority}, memberKey[Key]{k.cluster, key})
		}
	}
	if len(l.running) == 0 && l.backlog.empty() {
		delete(g.lanes, k.cluster)
	}
	g.mu.Unlock()
	t.timer.Stop()
	t.cancel()
	g.PriorityQueue.Done(k)
}

// ShutDown may be called more than once: each group of workers calls it.
func (g *gate[Key]) ShutDown() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.closed = true
		g.PriorityQueue.ShutDown()
		g.turnFree.Broadcast()
		for _, l := range g.lanes {
			for !l.backlog.empty() { // The gauge outlives the queue.
				l.backlog.pop()
			}
		}
	}
}

func (g *gate[Key]) cancel(cluster string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l := g.lanes[cluster]; l != nil {
		for _, t := range l.running {
			t.cancel()
		}
	}
}

type keepTurnKey struct{}

// contextOf returns the context for the pass that has been admitted for k.
func (g *gate[Key]) contextOf(parent context.Context, k memberKey[Key]) (context.Context, context.CancelFunc) {
	g.mu.Lock()
	t := g.lanes[k.cluster].running[k.key]
	g.mu.Unlock()
	ctx, cancel := context.WithCancel(context.WithValue(parent, keepTurnKey{}, func(keep bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if t.kept = keep; !keep {
			t.timer.Reset(patience)
		} else if !t.counted {
			t.counted = true
			g.turns++
		}
	}))
	stop := context.AfterFunc(t.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// KeepTurn makes a PerMember's pass count toward Limits.Fleet until end is called, which must be before the pass returns. A pass calls it
// before it waits for the hub: more passes would only wait there too, each with its objects decoded.
func KeepTurn(ctx context.Context) (end func()) {
	keep, inPass := ctx.Value(keepTurnKey{}).(func(bool))
	if !inPass {
		return func() {}
	}
	keep(true)
	return func() { keep(false) }
}
