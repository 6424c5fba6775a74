package storage

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// replacementPause times as long as a cache took to fill must pass before it is replaced, which bounds the time spent on filling.
const replacementPause = 10

var errMemoryFull = insufficientStorage("Skein's store is full, since the API server holds as much as its memory allows: " +
	"raise the chart's apiserver.resources.limits.memory, which sets GOMEMLIMIT; " +
	"or delete many templates that are not needed, and it takes writes again once it has dropped them from its caches")

// memory is how the process stands against its limit. The server caches all that it stores, so it can run out of memory far
// below etcd's quota, and would then be killed at every start. A nil memory has no limit.
type memory struct {
	limit uint64
	// live returns the size of the heap's reachable objects at the last garbage collection.
	live func() uint64
	// collect runs a garbage collection.
	collect func()
	// before is the live heap from before caches were replaced, for as long as the new ones are being filled, and otherwise 0.
	before atomic.Uint64
}

func (m *memory) used() uint64 { return max(m.live(), m.before.Load()) }

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// quota is where the store stops growing. The other half is for garbage, for requests, and for filling the caches at a start.
func (m *memory) quota() uint64 { return m.limit / 2 }

func (m *memory) full() bool { return m != nil && m.used() > m.quota() }

// critical reports whether not even what follows from accepted templates may be added.
func (m *memory) critical() bool { return m != nil && m.used() > m.limit/4*3 }

// KeepWithin makes the store refuse to grow before the process needs more than limit bytes of memory, until ctx ends.
func (s *Store) KeepWithin(ctx context.Context, limit uint64) {
	s.memory.Store(&memory{limit: limit, live: liveHeap, collect: runtime.GC})
	wait.UntilWithContext(ctx, func(running context.Context) {
		ctx, cancel := context.WithTimeout(running, upkeepLimit)
		defer cancel()
		if err := s.freeMemory(ctx); err != nil && running.Err() == nil {
			klog.FromContext(ctx).Error(err, "The store's history could not be dropped from memory, and that will be tried again")
		}
	}, upkeepInterval)
}

// freeMemory drops the history that is in memory, if that is full.
func (s *Store) freeMemory(ctx context.Context) error {
	m := s.memory.Load()
	if !m.full() {
		return nil
	}
	m.before.Store(m.live())
	defer m.before.Store(0)
	defer m.collect() // Only a collection measures the heap, and a server that refuses writes has few of them.
	var replaced bool
	var errs []error
	for key := range s.caches.Range {
		c := key.(*watchCache)
		g := c.current.Load()
		filledIn := g.filledIn.Load()
		if filledIn == nil || !m.worthReplacing(uint64(g.history.Load()), time.Since(g.began), *filledIn) {
			continue
		}
		klog.FromContext(ctx).Info("Memory is short, so a watch cache drops its history", "resource", c.config.GroupResource)
		if err := c.replace(ctx); err != nil {
			errs = append(errs, fmt.Errorf("replacing the cache of %s: %w", c.config.GroupResource, err))
		}
		replaced = true
	}
	if replaced && s.volume != nil && s.volume.ample() { // The embedded etcd has its last log entries in memory.
		errs = append(errs, forceSnapshot(ctx, s.etcd))
	}
	return errors.Join(errs...)
}

// worthReplacing reports whether a watch cache's history is worth ending its watches for.
func (m *memory) worthReplacing(history uint64, age, filledIn time.Duration) bool {
	return history >= m.limit/100 && (age >= replacementPause*filledIn || m.critical())
}
