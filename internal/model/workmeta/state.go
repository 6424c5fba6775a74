package workmeta

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Active reports whether a Work's copy is being kept up to date, as opposed to retained or on its way out.
func Active(work *workv1alpha1.Work) bool {
	return work.DeletionTimestamp == nil && work.Spec.Removal == nil
}

// HasActiveCopy reports whether a Work is Active and its copy exists in the member.
func HasActiveCopy(work *workv1alpha1.Work) bool { return Active(work) && HasCopy(work) }

// HasCopy reports whether a Work's copy exists in the member, even if it is retained or being removed. An object of the same
// name that Skein does not manage is not a copy.
func HasCopy(work *workv1alpha1.Work) bool {
	return slices.ContainsFunc(work.Status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool { return s.UID != "" })
}

// Removed reports whether the member has confirmed, for the Work's current generation, that Skein has no copy left there.
func Removed(work *workv1alpha1.Work) bool {
	c := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.ConditionRemoved)
	return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == work.Generation
}

// Retained returns why a Work's copy is kept in a cluster in which its template is not placed. It returns "" for any other Work.
func Retained(work *workv1alpha1.Work) string {
	if work.DeletionTimestamp != nil || work.Spec.Removal == nil || Removed(work) {
		return ""
	}
	if work.Spec.Removal.Mode == workv1alpha1.RemovalRetain {
		return work.Spec.Removal.Message
	}
	if c := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.ConditionRemoved); c != nil && c.Reason == workv1alpha1.ReasonInUse {
		return c.Message
	}
	return ""
}
