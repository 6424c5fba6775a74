package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/schedule"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// reportingLag is how long replicas stay reserved after their pods exist, because a cluster's status takes a moment to show them.
// Counting replicas twice is safe, but missing them would give their capacity away twice.
const reportingLag = 3 * time.Second

// demands are the replicas of one binding that have no pod yet, by cluster.
type demands = map[string]schedule.Demand

// reservations are the replicas that have been placed, but that their cluster's status does not count yet. They are of three
// sorts: those of assumed bindings, those of cached bindings that have no pod yet (podless), and those that stopped being podless
// within the last reportingLag (unreported). A restart forgets only the unreported ones, since the rest follow from the stored
// bindings.
type reservations struct {
	clock clock.WithDelayedExecution
	// freed is called when capacity may have been freed.
	freed func()

	mu         sync.Mutex
	podless    map[types.NamespacedName]demands
	unreported []unreported  // oldest first
	assumed    []*assumption // oldest first
	// sweeping is true while a call of sweep is scheduled.
	sweeping bool
}

type unreported struct {
	cluster string
	demand  schedule.Demand
	until   time.Time
}

func newReservations(clock clock.WithDelayedExecution, freed func()) *reservations {
	return &reservations{clock: clock, freed: freed, podless: map[types.NamespacedName]demands{}}
}

// observe handles an event of the binding cache. current has the binding's replicas that have no pod, as of that event.
func (r *reservations) observe(c informer.Change[workv1alpha2.Binding], now demands) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := client.ObjectKeyFromObject(c.Latest())
	if c.Old != nil && c.Old.GetUID() != c.Latest().GetUID() {
		r.set(name, nil)
	}
	r.set(name, now)
	for _, a := range r.assumed {
		a.observe(c)
	}
	r.confirm()
}

// set records a binding's podless replicas. Replicas that were podless before, and are not in current, become unreported.
func (r *reservations) set(name types.NamespacedName, now demands) {
	r.markUnreported(r.podless[name], now)
	r.podless[name] = now
	if len(now) == 0 {
		delete(r.podless, name)
	}
}

func (r *reservations) markUnreported(before, now demands) {
	for cluster, demand := range before {
		demand.Replicas -= now[cluster].Replicas
		if demand.Replicas > 0 {
			r.unreported = append(r.unreported, unreported{cluster, demand, r.clock.Now().Add(reportingLag)})
			r.sweepAfter(reportingLag)
		}
	}
}

func (r *reservations) sweepAfter(delay time.Duration) {
	if !r.sweeping {
		r.sweeping = true
		r.clock.AfterFunc(delay, func() { go r.sweep() })
	}
}

// sweep drops the expired reservations and assumptions, and offers their capacity to the waiting templates.
func (r *reservations) sweep() {
	defer r.freed()
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock.Now()
	r.sweeping = false
	r.unreported = slices.DeleteFunc(r.unreported, func(u unreported) bool { return !u.until.After(now) })
	r.assumed = slices.DeleteFunc(r.assumed, func(a *assumption) bool { return a.expires() && !a.until.After(now) })
	switch {
	case len(r.unreported) > 0:
		r.sweepAfter(max(r.unreported[0].until.Sub(now), time.Second))
	case slices.ContainsFunc(r.assumed, (*assumption).expires):
		r.sweepAfter(reportingLag)
	}
}

// byCluster returns all reserved replicas. If a binding has both a cached and an assumed version, then in each cluster the
// version with more replicas counts.
func (r *reservations) byCluster() map[string][]schedule.Demand {
	r.mu.Lock()
	defer r.mu.Unlock()
	byBinding := maps.Clone(r.podless)
	for _, a := range r.assumed {
		most := demands{}
		maps.Copy(most, byBinding[a.name])
		for cluster, demand := range a.demands {
			if demand.Replicas >= most[cluster].Replicas {
				most[cluster] = demand
			}
		}
		byBinding[a.name] = most
	}

	all := map[string][]schedule.Demand{}
	// The order of demands decides how nodes are packed, so it must be deterministic.
	names := slices.SortedFunc(maps.Keys(byBinding), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, name := range names {
		for cluster, demand := range byBinding[name] {
			all[cluster] = append(all[cluster], demand)
		}
	}
	for _, u := range r.unreported {
		all[u.cluster] = append(all[u.cluster], u.demand)
	}
	return all
}
