package execution

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// maxInUseInterval is the longest time between two checks of what uses a copy. No informer watches that, so it is polled.
const maxInUseInterval = 15 * time.Second

// reconcileRemoval handles a Work that has spec.removal and is not being deleted. Its copy is either retained, or removed once
// nothing uses it. The Removed condition signals to the Work reconciler that the Work can be deleted too.
func (p *pass) reconcileRemoval(ctx context.Context) error {
	switch p.work.Spec.Removal.Mode {
	case workv1alpha1.RemovalRetain:
		return p.retain(ctx)
	case workv1alpha1.RemovalWhenUnused:
		return p.removeUnused(ctx)
	}
	return nil // the hub is about to delete the Work
}

func (p *pass) retain(ctx context.Context) error {
	for _, status := range p.copies() {
		_, live, err := p.find(ctx, status)
		if err != nil {
			return err
		}
		if live != nil {
			p.setCondition(workv1alpha1.ConditionRemoved, metav1.ConditionFalse, "Retained", p.work.Spec.Removal.Message)
			return nil
		}
	}
	p.setRemoved()
	return nil
}

func (p *pass) removeUnused(ctx context.Context) error {
	gone, err := p.withdraw(ctx)
	switch {
	case gone:
		p.setRemoved()
	case errors.Is(err, member.ErrInUse):
		p.setCondition(workv1alpha1.ConditionRemoved, metav1.ConditionFalse, workv1alpha1.ReasonInUse, err.Error())
		since := meta.FindStatusCondition(p.status.Conditions, workv1alpha1.ConditionRemoved).LastTransitionTime
		p.requeueAfter(min(time.Second+p.clock.Since(since.Time)/8, maxInUseInterval))
		return nil
	default:
		p.setCondition(workv1alpha1.ConditionRemoved, metav1.ConditionFalse, "Removing", "The copy is being deleted")
	}
	return err
}

func (p *pass) setRemoved() {
	p.status.ManifestStatuses = nil
	p.setCondition(workv1alpha1.ConditionRemoved, metav1.ConditionTrue, "Removed", "Skein has no copy in the member")
}

// awaitUnused returns member.ErrInUse if the Work asks to remove its copy only once that is unused, and pods still use it,
// or are about to.
func (p *pass) awaitUnused(ctx context.Context, ref member.Ref) error {
	waits := p.work.DeletionTimestamp == nil && p.work.Spec.Removal != nil && p.work.Spec.Removal.Mode == workv1alpha1.RemovalWhenUnused
	if !waits || !removal.UsedByPods(ref.GroupVersionKind().GroupKind()) {
		return nil
	}
	// Works come first, so that one which stops counting has its objects in the member by the time that is asked.
	if err := p.checkUnawaited(ref); err != nil {
		return err
	}
	return p.member.CheckUnused(ctx, ref)
}

// endRemoval clears the Removed condition of a Work whose copy is placed in the cluster again. It reports whether the member is
// still deleting the old copy. A manifest that was applied over that copy would vanish with it, which would look like drift.
func (p *pass) endRemoval(ctx context.Context) (terminating bool, err error) {
	if !p.duties.Write || meta.FindStatusCondition(p.status.Conditions, workv1alpha1.ConditionRemoved) == nil {
		return false, nil
	}
	for _, status := range p.copies() {
		ref, live, err := p.find(ctx, status)
		if live != nil && live.GetDeletionTimestamp() == nil {
			live, err = p.member.Read(ctx, ref, status.UID) // the cache may not show the deletion yet
		}
		if err != nil {
			return false, err
		}
		if live != nil && live.GetDeletionTimestamp() != nil {
			p.requeueAfter(time.Second)
			return true, nil
		}
	}
	meta.RemoveStatusCondition(&p.status.Conditions, workv1alpha1.ConditionRemoved)
	return false, nil
}
