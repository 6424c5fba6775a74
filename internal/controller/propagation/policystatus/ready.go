package policystatus

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// whyNotReady returns "" for a claimed template that is applied and healthy everywhere.
func (r *Reconciler) whyNotReady(key template.Key, followsPolicy func(workv1alpha2.Binding) bool) string {
	switch b, t := r.hub.BoundTemplate(key); {
	case t == nil || !followsPolicy(b):
		return "the latest change is not scheduled yet"
	case t.GetDeletionTimestamp() != nil || t.Deleted:
		return "it is being deleted"
	default:
		return bindingmeta.WhyNotReady(b, r.hub.Templates.Revision(t))
	}
}

// setReady sets the Ready condition and count. A policy that has nothing to place gets no such condition: True would pass a wait
// that began before the templates came, and False would keep Helm and Flux waiting for a policy that is applied ahead of them.
func setReady(policy policyv1alpha1.Propagator, matches []match) {
	status := policy.GetStatus()
	var unready []string
	for _, m := range matches {
		if m.unready != "" {
			unready = append(unready, fmt.Sprintf("%s: %.500s", m.key.Title(), m.unready))
		} else if m.owner == claim.Reference(policy) {
			status.Ready++
		}
	}
	condition := metav1.Condition{
		Type: policyv1alpha1.ConditionReady, ObservedGeneration: policy.GetGeneration(),
		Status: metav1.ConditionTrue, Reason: policyv1alpha1.ReasonTemplatesReady, Message: "Every template is applied and healthy in all its clusters",
	}
	switch {
	case len(unready) > 0:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, policyv1alpha1.ReasonTemplatesNotReady, bindingmeta.Abridge(unready)
	case status.Ready == 0:
		meta.RemoveStatusCondition(&status.Conditions, condition.Type)
		return
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}
