package work

import (
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// turns keep a workload from being sent to a cluster while one of its dependencies is being withdrawn from there. Each template
// has a pass of its own, so the two writes could otherwise cross. With turns, either the workload's Work is stored first, and
// execution keeps the dependency for it, or the workload sees the withdrawal, and waits for the dependency to be applied again.
// Clusters share the locks by a hash of their names.
type turns [256]sync.RWMutex

func (t *turns) of(cluster string) *sync.RWMutex {
	return &t[crc32.ChecksumIEEE([]byte(cluster))%uint32(len(t))]
}

// awaitTurn returns once a step may be written. Call release when the cache shows the write. The error wraps pending.Err if a
// dependency that the step counts on has changed since it was planned.
func (r *Reconciler) awaitTurn(step *dispatch.Step) (release func(), err error) {
	turn := r.turns.of(step.Cluster)
	if withdrawsDependency(step) {
		turn.Lock()
		return turn.Unlock, nil
	}
	if len(step.CountsOn) == 0 {
		return func() {}, nil
	}
	turn.RLock()
	for _, planned := range step.CountsOn {
		if now := r.hub.Works.Get(planned.Namespace, planned.Name); now == nil || now.UID != planned.UID || now.Generation != planned.Generation {
			turn.RUnlock()
			return nil, fmt.Errorf("%w: the dependency's Work %s has changed in %s", pending.Err, planned.Name, step.Cluster)
		}
	}
	return turn.RUnlock, nil
}

func withdrawsDependency(step *dispatch.Step) bool {
	return step.Wanted != nil && step.Wanted.Spec.Removal != nil && step.Wanted.Spec.Removal.Mode == workv1alpha1.RemovalWhenUnused &&
		step.Current != nil && workmeta.Active(step.Current)
}
