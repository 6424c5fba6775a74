package monitor

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// propagations times how long changes take to reach the members, on this process's clock alone. It times only the changes that
// this process saw happen, so a restart produces no false measurements.
type propagations struct {
	// scheduled returns a template's binding if that was planned for the template as it is now, and otherwise nil.
	scheduled func(template.Key) workv1alpha2.Binding
	works     func(template.Key) []*workv1alpha1.Work
	clock     clock.PassiveClock
	observe   func(seconds float64)

	mu   sync.Mutex
	open map[template.Key]*pendingChange
}

// A pendingChange is a change to a template that has not reached every member yet.
type pendingChange struct {
	began    time.Time
	revision string
	arrived  sets.Set[string]
	// targets is nil until the binding has caught up with the revision.
	targets sets.Set[string]
}

// edited starts timing a change. If an earlier change is still pending, the new one inherits its start time, because the earlier
// one has not arrived either.
func (p *propagations) edited(key template.Key, revision string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := &pendingChange{began: p.clock.Now(), revision: revision, arrived: sets.New[string]()}
	switch earlier := p.open[key]; {
	case earlier != nil && earlier.revision == revision:
		return
	case earlier != nil:
		next.began = earlier.began
	case workmeta.AnyRenderedFrom(p.works(key), revision):
		return // Nothing that is sent to members has changed.
	}
	p.open[key] = next
	p.updateTargets(key)
}

// bindingChanged updates the clusters that a template's pending change has to reach.
func (p *propagations) bindingChanged(key template.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.updateTargets(key)
}

func (p *propagations) updateTargets(key template.Key) {
	change := p.open[key]
	if change == nil {
		return
	}
	b := p.scheduled(key)
	if b == nil {
		return
	}
	change.targets = sets.New[string]()
	for _, target := range bindingmeta.Targets(b) {
		if !target.Leaving && !target.Frozen {
			change.targets.Insert(target.Cluster)
		}
	}
	if len(change.targets) == 0 {
		delete(p.open, key)
		return
	}
	for _, work := range p.works(key) {
		p.advance(work, stateOf(work))
	}
}

// workChanged records the state that a Work is in.
func (p *propagations) workChanged(work *workv1alpha1.Work, state workState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(work, state)
}

func (p *propagations) advance(work *workv1alpha1.Work, state workState) {
	origin, _ := workmeta.OriginOf(work)
	change := p.open[origin.Key]
	switch {
	case change == nil:
		return
	case state == suspended: // The user asked for this delay, so it is not measured.
		delete(p.open, origin.Key)
		return
	case state == applied && origin.Revision == change.revision && !origin.Behind:
		change.arrived.Insert(workmeta.ClusterOf(work))
	}
	if change.targets != nil && len(change.arrived) >= len(change.targets) && change.arrived.IsSuperset(change.targets) {
		p.observe(p.clock.Since(change.began).Seconds())
		delete(p.open, origin.Key)
	}
}

func (p *propagations) abandon(key template.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, key)
}

func (p *propagations) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}
