package loop

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// patience is how long a pass keeps its turn. After that it is taken to be waiting for a slow member, and another pass may begin.
const patience = 250 * time.Millisecond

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
			g.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, memberKey[Key]{k.cluster, key})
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

// ShutDown is called by each crew.
func (g *gate[Key]) ShutDown() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.closed = true
		g.PriorityQueue.ShutDown()
		g.turnFree.Broadcast()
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
	ctx, cancel := context.WithCancel(context.WithValue(parent, keepTurnKey{}, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !t.counted {
			g.turns++
		}
		t.counted, t.kept = true, true
	}))
	stop := context.AfterFunc(t.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// KeepTurn makes the rest of a PerMember's pass count toward Limits.Fleet, however long it takes. A pass calls it before it waits for
// the hub: more passes would only wait there too, each with its objects decoded.
func KeepTurn(ctx context.Context) {
	if keep, inPass := ctx.Value(keepTurnKey{}).(func()); inPass {
		keep()
	}
}
