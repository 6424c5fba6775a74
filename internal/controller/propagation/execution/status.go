package execution

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/compare"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// settleTime is how long to delay the write of a status that is likely to change again. A rolling update passes through
	// several statuses, and a first apply may fail because it arrives just before its namespace.
	settleTime = time.Second
	// maxMessage truncates a member's error message, so that the hub does not refuse the status for its length.
	maxMessage = 2000
)

func (r *Reconciler) latestStatus(work *workv1alpha1.Work) *workv1alpha1.WorkStatus {
	if status, waiting := r.unwritten.Get(work.UID); waiting {
		return status.DeepCopy()
	}
	return work.Status.DeepCopy()
}

// report writes the Work's status if it has changed. A status that shows a failure or an unhealthy copy is delayed by up to
// settleTime, and any other is written at once.
func (p *pass) report(ctx context.Context) error {
	if !p.hub.Serves(p.cluster) || compare.Same(&p.work.Status, p.status) {
		p.unwritten.Forget(p.work.UID)
		return nil
	}
	wait := p.unwritten.Put(p.work.UID, p.status)
	if wait > 0 && p.work.Spec.Removal == nil && unsettled(p.status) {
		p.requeueAfter(wait)
		return nil
	}

	// The spec is left out: the server would decode it only to ignore it.
	updated := &workv1alpha1.Work{ObjectMeta: *p.work.ObjectMeta.DeepCopy(), Status: *p.status.DeepCopy()}
	if err := client.IgnoreNotFound(p.store(ctx, p.hub.Works.UpdateStatus, updated)); err != nil {
		return err
	}
	p.unwritten.Forget(p.work.UID)
	return nil
}

func unsettled(status *workv1alpha1.WorkStatus) bool {
	return meta.IsStatusConditionFalse(status.Conditions, workv1alpha1.ConditionApplied) ||
		slices.ContainsFunc(status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool { return s.Health == workv1alpha2.ResourceUnhealthy })
}

func (p *pass) setApplied(err error) {
	if err != nil {
		reason := "AppliedFailed"
		switch {
		case errors.Is(err, member.ErrNotOurs):
			reason = workv1alpha1.ReasonConflict
		case errors.Is(err, errImmutable):
			reason = workv1alpha1.ReasonImmutable
		}
		p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, reason, err.Error())
		return
	}
	p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionTrue, "AppliedSuccessful", "The member has the manifest")
	p.members.Applied(p.work)
}

// setCondition sets a condition of the Work, and reports whether that changed it.
func (p *pass) setCondition(kind string, status metav1.ConditionStatus, reason, message string) bool {
	return meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message),
		ObservedGeneration: p.work.Generation, LastTransitionTime: metav1.NewTime(p.clock.Now()).Rfc3339Copy(),
	})
}
