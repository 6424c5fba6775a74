package migrate

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/services"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// seed returns a binding with Karmada's decision for t, as if Skein's scheduler had made it. Divided shares then stay, whatever the
// current weights or capacity.
func (s *Source) seed(t *template.Template, name string, now time.Time) workv1alpha2.Binding {
	meta := metav1.ObjectMeta{Namespace: t.GetNamespace(), Name: name, Generation: 1}
	var b workv1alpha2.Binding = &workv1alpha2.ResourceBinding{ObjectMeta: meta}
	kind := bindingKind
	if meta.Namespace == "" {
		b, kind.Kind = &workv1alpha2.ClusterResourceBinding{ObjectMeta: meta}, "ClusterResourceBinding"
	}
	b.GetObjectKind().SetGroupVersionKind(kind)
	key, spec := t.Key(), b.GetSpec()
	owner := s.owner(key)
	bindingmeta.MarkImported(b, bindingmeta.Record{Policy: owner})

	if from := s.bindings[key]; from != nil {
		from.GetSpec().DeepCopyInto(spec)
		s.settle(spec, key, s.policies[owner])
		if spec.Placement != nil {
			*b.GetStatus() = scheduled(from.GetStatus(), now)
		}
	}
	spec.Resource = workv1alpha2.ObjectReference{APIVersion: t.GetAPIVersion(), Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, UID: t.GetUID()}
	return b
}

// settle clears from Karmada's binding spec whatever would make Skein schedule it again. The policy may be nil.
func (s *Source) settle(spec *workv1alpha2.ResourceBindingSpec, key template.Key, policy policyv1alpha1.Propagator) {
	spec.RescheduleTriggeredAt = nil
	spec.SchedulerName = cmp.Or(spec.SchedulerName, policyv1alpha1.DefaultSchedulerName)
	switch {
	case policy == nil && key.GroupKind() == services.ServiceKind && s.Inventory[services.Key(services.MultiClusterKind, services.Of(key))] != nil:
		spec.Placement, spec.Clusters = nil, nil // its MultiClusterService sends it, and must be able to take it back
	case policy == nil:
	case policy.GetSpec().ActivationPreference != policyv1alpha1.LazyActivation || spec.Placement == nil && len(spec.Clusters) > 0:
		spec.Placement = policy.GetSpec().Placement.DeepCopy()
		spec.Placement.SetDefaults()
	}
	if bindingmeta.Divided(spec) && spec.Replicas > 0 {
		spec.Clusters = slices.DeleteFunc(spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return share.Replicas == 0 })
	}
}

func scheduled(from *workv1alpha2.ResourceBindingStatus, now time.Time) workv1alpha2.ResourceBindingStatus {
	return workv1alpha2.ResourceBindingStatus{
		SchedulerObservedGeneration:    1,
		SchedulerObservingAffinityName: from.SchedulerObservingAffinityName,
		LastScheduledTime:              from.LastScheduledTime,
		Conditions: []metav1.Condition{{
			Type: workv1alpha2.ConditionScheduled, Status: metav1.ConditionTrue, Reason: workv1alpha2.ReasonSuccess,
			Message: "The placement is Karmada's", LastTransitionTime: metav1.NewTime(now),
		}},
	}
}

// pin returns what Skein planned, with the seed's owner and placement in place of any others.
func pin(planned, seed workv1alpha2.Binding) workv1alpha2.Binding {
	b := planned.DeepCopyObject().(workv1alpha2.Binding)
	spec, from := b.GetSpec(), seed.GetSpec().DeepCopy()
	spec.Placement, spec.Clusters, spec.GracefulEvictionTasks = from.Placement, from.Clusters, from.GracefulEvictionTasks
	seed.GetStatus().DeepCopyInto(b.GetStatus())
	record := bindingmeta.RecordOf(planned)
	record.Policy = cmp.Or(bindingmeta.RecordOf(seed).Policy, record.Policy)
	bindingmeta.MarkImported(b, record)
	return b
}
