package rollout

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Requests past these limits wait, which delays a cluster and never fails it.
const (
	// requestsAtOnce is for each policy, so that one policy's slow queries delay no other's.
	requestsAtOnce = 4
	// requestsPerSecond is for each namespace, so that more policies give a tenant no more. Cluster-scoped policies count as one.
	requestsPerSecond = 20
)

// meter measures the probes of the policies' checks, each in a goroutine, so that no pass of the reconciler waits for a server.
// It keeps the verdicts in memory only. A new controller has none, and so measures again before any cluster passes.
type meter struct {
	ask   func(ctx context.Context, namespace string, probe rollout.Probe) rollout.Answer
	clock clock.PassiveClock
	// decided is called when a probe has passed or failed, and not for the samples before that.
	decided func(...types.UID)
	running sync.WaitGroup

	mu       sync.Mutex
	policies map[types.UID]*measured
}

// measured is what is being measured for one policy.
type measured struct {
	uid       types.UID
	namespace string
	slots     chan struct{}
	limiter   *rate.Limiter
	// stops and verdicts are guarded by meter.mu.
	stops    map[rollout.Probe]context.CancelFunc
	verdicts map[rollout.Probe]rollout.Reading
}

func newMeter(ask func(context.Context, string, rollout.Probe) rollout.Answer, clock clock.PassiveClock, decided func(...types.UID)) *meter {
	return &meter{ask: ask, clock: clock, decided: decided, policies: map[types.UID]*measured{}}
}

// follow starts and stops probes to suit a policy as it is stored, and returns their verdicts. Since it goes by the stored status,
// a failure is kept until the write that reports it has succeeded.
func (m *meter) follow(policy fleetv1alpha1.Rollout) map[rollout.Probe]rollout.Reading {
	probes := rollout.Probes(policy.GetSpec(), policy.GetStatus())
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.policies[rollout.HistoryID(policy)]
	if p == nil {
		if len(probes) == 0 {
			return nil
		}
		p = m.add(policy)
	}
	unwanted := maps.Clone(p.stops)
	for _, probe := range probes {
		delete(unwanted, probe)
		if p.stops[probe] == nil {
			ctx, stop := context.WithCancel(context.Background())
			p.stops[probe] = stop
			m.running.Go(func() { m.run(ctx, p, probe) })
		}
	}
	for probe, stop := range unwanted {
		stop()
		delete(p.stops, probe)
		delete(p.verdicts, probe)
	}
	return maps.Clone(p.verdicts)
}

func (m *meter) add(policy fleetv1alpha1.Rollout) *measured {
	p := &measured{
		uid: rollout.HistoryID(policy), namespace: policy.GetNamespace(),
		slots: make(chan struct{}, requestsAtOnce), limiter: rate.NewLimiter(requestsPerSecond, requestsPerSecond),
		stops: map[rollout.Probe]context.CancelFunc{}, verdicts: map[rollout.Probe]rollout.Reading{},
	}
	for _, other := range m.policies {
		if other.namespace == p.namespace {
			p.limiter = other.limiter
		}
	}
	m.policies[p.uid] = p
	return p
}

// forget stops the probes of a policy that is gone.
func (m *meter) forget(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.policies[uid]; p != nil {
		p.stop()
		delete(m.policies, uid)
	}
}

// close stops all probes, and waits for them.
func (m *meter) close() {
	m.mu.Lock()
	for _, p := range m.policies {
		p.stop()
	}
	m.mu.Unlock()
	m.running.Wait()
}

func (p *measured) stop() {
	for _, stop := range p.stops {
		stop()
	}
}

// run measures a probe until it has a verdict, or ctx ends.
func (m *meter) run(ctx context.Context, p *measured, probe rollout.Probe) {
	var reading rollout.Reading
	for due, more := probe.Due(reading); more; due, more = probe.Due(reading) {
		if !m.sleep(ctx, due) {
			return
		}
		select {
		case p.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		reading = m.sample(ctx, p, probe, reading)
		<-p.slots
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil { // A request that was cut short says nothing about the cluster.
		p.verdicts[probe] = reading
		m.decided(p.uid)
	}
}

// sample takes one measurement, with its retries. They keep their slot: behind the first attempts of a thousand clusters, it
// would take hours to find that a server hangs.
func (m *meter) sample(ctx context.Context, p *measured, probe rollout.Probe, reading rollout.Reading) rollout.Reading {
	for p.limiter.Wait(ctx) == nil {
		asked := m.clock.Now()
		reading = probe.Record(reading, asked, m.ask(ctx, p.namespace, probe))
		if due, _ := probe.Due(reading); reading.Misses == 0 || !m.sleep(ctx, due) {
			break
		}
	}
	return reading
}

// sleep reports false if ctx ends.
func (m *meter) sleep(ctx context.Context, until time.Time) bool {
	select {
	case <-time.After(until.Sub(m.clock.Now())):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
