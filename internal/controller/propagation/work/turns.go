package work

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// turns keep a workload from being sent to a cluster while one of its dependencies is being withdrawn from there. Each template
// has a pass of its own, so the two writes could otherwise cross. With turns, either the workload's Work is stored first, and
// execution keeps the dependency for it, or the workload sees the withdrawal, and waits for the dependency to be applied again.
type turns struct {
	// locks are shared by clusters, by a hash of their names.
	locks [256]sync.RWMutex
	// withdrawing has as keys each workSpec that a withdrawal may have replaced, until the cache shows a later one.
	withdrawing sync.Map
}

// A workSpec identifies one version of a Work's spec.
type workSpec struct {
	uid        types.UID
	generation int64
}

func specOf(work *workv1alpha1.Work) workSpec { return workSpec{work.UID, work.Generation} }

// awaitTurn returns once a step may be written. Call release after the write. The error wraps pending.Err if a dependency that the
// step counts on has changed since it was planned.
func (r *Reconciler) awaitTurn(ctx context.Context, step *dispatch.Step) (release func(), err error) {
	turn := &r.turns.locks[crc32.ChecksumIEEE([]byte(step.Cluster))%uint32(len(r.turns.locks))]
	if step.Current != nil && goesWhenUnused(step.Wanted) && !goesWhenUnused(step.Current) {
		turn.Lock()
		r.turns.withdrawing.Store(specOf(step.Current), struct{}{})
		if !r.isCached(step.Current) { // Its change has been seen already, and so would not clear the entry.
			r.turns.withdrawing.Delete(specOf(step.Current))
		}
		return turn.Unlock, nil
	}
	if len(step.CountsOn) == 0 {
		return func() {}, nil
	}
	turn.RLock()
	for _, planned := range step.CountsOn {
		if err := r.checkUnchanged(ctx, planned); err != nil {
			turn.RUnlock()
			return nil, err
		}
	}
	return turn.RUnlock, nil
}

func (r *Reconciler) checkUnchanged(ctx context.Context, dependency *workv1alpha1.Work) error {
	_, unsure := r.turns.withdrawing.Load(specOf(dependency))
	switch {
	case !r.isCached(dependency):
		return fmt.Errorf("%w: the dependency's Work %s/%s has changed", pending.Err, dependency.Namespace, dependency.Name)
	case unsure: // The cache is behind, or the write's answer was lost.
		return r.hub.RestoreHold.CheckCurrent(ctx, dependency.Namespace, dependency.Name, dependency)
	}
	return nil
}

func (r *Reconciler) isCached(work *workv1alpha1.Work) bool {
	cached := r.hub.Works.Get(work.Namespace, work.Name)
	return cached != nil && specOf(cached) == specOf(work)
}

func goesWhenUnused(work *workv1alpha1.Work) bool {
	return work != nil && work.Spec.Removal != nil && work.Spec.Removal.Mode == workv1alpha1.RemovalWhenUnused
}
