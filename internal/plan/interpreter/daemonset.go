package interpreter

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

type daemonSet struct{ podBearing }

func (daemonSet) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	drop(obj, inAnnotations, appsv1.DeprecatedTemplateGeneration) // Each API server counts this for itself.
	return nil
}

func (daemonSet) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	set, err := decodeWithoutPod[appsv1.DaemonSet](live)
	if err != nil {
		return nil, err
	}
	return reflectWorkload(live, daemonSetRolledOut(set), "desiredNumberScheduled", "currentNumberScheduled",
		"updatedNumberScheduled", "numberMisscheduled", "numberReady", "numberAvailable", "numberUnavailable")
}

func (daemonSet) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	set, err := decodeWithoutPod[appsv1.DaemonSet](live)
	if err != nil {
		return Verdict{}, err
	}
	switch status := set.Status; {
	case status.ObservedGeneration < set.Generation:
		return unseen, nil
	case !daemonSetRolledOut(set):
		return unready(status.NumberAvailable, status.UpdatedNumberScheduled, status.CurrentNumberScheduled, status.DesiredNumberScheduled), nil
	}
	return Healthy, nil
}

// daemonSetRolledOut makes the same check as `kubectl rollout status`, except for the generation.
// kubectl does not support the OnDelete strategy; with that strategy, old pods do not count as a failure.
func daemonSetRolledOut(set *appsv1.DaemonSet) bool {
	desired := set.Status.DesiredNumberScheduled
	return set.Status.NumberAvailable >= desired &&
		(set.Status.UpdatedNumberScheduled >= desired || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType)
}

// nearlyRolledOut reports whether Helm 3 would stop waiting, which it does while maxUnavailable pods are not ready. Those could be all
// the pods of one member.
func nearlyRolledOut(set *appsv1.DaemonSet) bool {
	strategy, desired := set.Spec.UpdateStrategy, int(set.Status.DesiredNumberScheduled)
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType || int(set.Status.UpdatedNumberScheduled) != desired {
		return false
	}
	limit := intstr.ValueOrDefault(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{}).MaxUnavailable, intstr.FromInt32(1))
	spared, err := intstr.GetScaledValueFromIntOrPercent(limit, desired, true)
	return err != nil || int(set.Status.NumberReady) >= desired-spared
}

func (daemonSet) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = appsv1.DaemonSetStatus
	set, err := decodeWithoutPod[appsv1.DaemonSet](in.Template)
	if err != nil {
		return nil, err
	}
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.NumberAvailable - s.DesiredNumberScheduled })
	set.Status = status{
		DesiredNumberScheduled: t.sum(func(s status) int32 { return s.DesiredNumberScheduled }),
		CurrentNumberScheduled: t.sum(func(s status) int32 { return s.CurrentNumberScheduled }),
		UpdatedNumberScheduled: s.updated(t, tally[status].sum, func(s status) int32 { return s.UpdatedNumberScheduled }),
		NumberMisscheduled:     t.sum(func(s status) int32 { return s.NumberMisscheduled }),
		NumberReady:            t.sum(func(s status) int32 { return s.NumberReady }),
		NumberAvailable:        t.sum(func(s status) int32 { return s.NumberAvailable }),
		NumberUnavailable:      t.sum(func(s status) int32 { return s.NumberUnavailable }),
	}
	if in.Stalled != "" && nearlyRolledOut(set) { // A generation that lagged would hide the failure.
		set.Status.UpdatedNumberScheduled = min(set.Status.UpdatedNumberScheduled, set.Status.NumberAvailable)
	}
	set.Status.ObservedGeneration = s.observedGeneration(daemonSetRolledOut(set) || nearlyRolledOut(set))
	return encode(&set.Status, s.reconciling())
}
