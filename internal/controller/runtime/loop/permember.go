package loop

import (
	"context"
	"sync"

	"k8s.io/klog/v2"
)

// PerMember is a Loop for each member, so that one which is dead or slow delays no other.
type PerMember[Key comparable] struct {
	// NoQueueMetrics saves each member's queue a timer that fires twice a second. Set it before the first use.
	NoQueueMetrics bool

	name      string
	workers   int
	reconcile func(ctx context.Context, cluster string, key Key) error

	mu       sync.Mutex
	loops    map[string]*memberLoop[Key]
	lifetime context.Context // nil until Run
	running  sync.WaitGroup
}

type memberLoop[Key comparable] struct {
	*Loop[Key]
	stop context.CancelFunc
}

// NewPerMember returns a PerMember in which each member's loop has the given number of workers.
func NewPerMember[Key comparable](name string, workers int, reconcile func(ctx context.Context, cluster string, key Key) error) *PerMember[Key] {
	return &PerMember[Key]{name: name, workers: workers, reconcile: reconcile, loops: map[string]*memberLoop[Key]{}}
}

// For returns a member's loop, and makes it if there is none.
func (p *PerMember[Key]) For(cluster string) *Loop[Key] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.loops[cluster] == nil {
		queueName := p.name
		if p.NoQueueMetrics {
			queueName = ""
		}
		p.loops[cluster] = &memberLoop[Key]{Loop: newLoop(p.name, queueName, p.workers, func(ctx context.Context, key Key) error {
			return p.reconcile(ctx, cluster, key)
		})}
		p.start(cluster)
	}
	return p.loops[cluster].Loop
}

// Stop ends the loop of a member that has left.
func (p *PerMember[Key]) Stop(cluster string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.loops[cluster]; l != nil && l.stop != nil {
		l.stop()
		delete(p.loops, cluster)
	}
}

// Run works every member's queue until ctx ends.
func (p *PerMember[Key]) Run(ctx context.Context) error {
	p.mu.Lock()
	p.lifetime = ctx
	for cluster := range p.loops {
		p.start(cluster)
	}
	p.mu.Unlock()

	<-ctx.Done()
	p.mu.Lock()
	p.lifetime = nil
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

func (p *PerMember[Key]) start(cluster string) {
	if p.lifetime == nil {
		return
	}
	logger := klog.FromContext(p.lifetime).WithValues("cluster", cluster)
	l := p.loops[cluster]
	var ctx context.Context
	ctx, l.stop = context.WithCancel(klog.NewContext(p.lifetime, logger))
	p.running.Go(func() {
		if err := l.Run(ctx); err != nil {
			logger.Error(err, "The member's queue stopped", "controller", p.name)
		}
	})
}
