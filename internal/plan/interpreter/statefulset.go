package interpreter

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

type statefulSet struct{ scalable }

func (statefulSet) Dependencies(_ context.Context, template *unstructured.Unstructured) ([]Dependency, error) {
	spec, err := decode[appsv1.StatefulSetSpec](template, "spec")
	if err != nil {
		return nil, err
	}
	// A claim template takes the place of the volume of its name, and each member makes those claims.
	pod := &spec.Template.Spec
	for _, claim := range spec.VolumeClaimTemplates {
		pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
	}
	return PodDependencies(pod, template.GetNamespace()), nil
}

func (statefulSet) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	set, err := decodeWithoutPod[appsv1.StatefulSet](live)
	if err != nil {
		return nil, err
	}
	return reflectWorkload(live, statefulSetRolledOut(set),
		"replicas", "readyReplicas", "availableReplicas", "currentReplicas", "updatedReplicas", "currentRevision", "updateRevision")
}

func (statefulSet) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	set, err := decodeWithoutPod[appsv1.StatefulSet](live)
	if err != nil {
		return Verdict{}, err
	}
	switch status, wanted := set.Status, ptr.Deref(set.Spec.Replicas, 1); {
	case status.ObservedGeneration < set.Generation:
		return unseen, nil
	case !statefulSetRolledOut(set) || status.AvailableReplicas < wanted:
		return unready(status.AvailableReplicas, status.UpdatedReplicas, status.Replicas, wanted), nil
	}
	return Healthy, nil
}

// statefulSetRolledOut makes the same check as `kubectl rollout status`, except for the generation.
func statefulSetRolledOut(set *appsv1.StatefulSet) bool {
	strategy, replicas := set.Spec.UpdateStrategy, ptr.Deref(set.Spec.Replicas, 1)
	switch {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return true
	case set.Status.ReadyReplicas < replicas:
		return false
	case strategy.RollingUpdate != nil:
		return set.Status.UpdatedReplicas >= replicas-ptr.Deref(strategy.RollingUpdate.Partition, 0)
	default:
		return set.Status.CurrentRevision == set.Status.UpdateRevision
	}
}

func (statefulSet) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = appsv1.StatefulSetStatus
	set, err := decodeWithoutPod[appsv1.StatefulSet](in.Template)
	if err != nil {
		return nil, err
	}
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.ReadyReplicas })
	set.Status = status{
		Replicas:          t.replicas(func(s status) int32 { return s.Replicas }),
		ReadyReplicas:     t.replicas(func(s status) int32 { return s.ReadyReplicas }),
		AvailableReplicas: t.replicas(func(s status) int32 { return s.AvailableReplicas }),
		CurrentReplicas:   t.replicas(func(s status) int32 { return s.CurrentReplicas }),
		UpdatedReplicas:   s.updated(t, tally[status].replicas, func(s status) int32 { return s.UpdatedReplicas }),
	}
	// Overrides give members different revision hashes, so report those of one member. Prefer a member that is being updated.
	for _, m := range t.members {
		if m.status.UpdateRevision != "" && set.Status.CurrentRevision == set.Status.UpdateRevision {
			set.Status.CurrentRevision, set.Status.UpdateRevision = m.status.CurrentRevision, m.status.UpdateRevision
		}
	}
	if s.all(member[status].settled) {
		finishRollout(set)
	}
	set.Status.ObservedGeneration = s.observedGeneration(statefulSetRolledOut(set))
	return encode(&set.Status, s.reconciling())
}

// finishRollout adjusts the status of a StatefulSet that is rolled out in every member, so that tools also see the template as
// rolled out. A partition keeps old pods in each member, but tools subtract it only once from the total.
func finishRollout(set *appsv1.StatefulSet) {
	status, strategy := &set.Status, set.Spec.UpdateStrategy
	due := min(ptr.Deref(set.Spec.Replicas, 1), status.Replicas)
	switch {
	case strategy.RollingUpdate != nil:
		status.UpdatedReplicas = max(status.UpdatedReplicas, due-ptr.Deref(strategy.RollingUpdate.Partition, 0))
	case strategy.Type != appsv1.OnDeleteStatefulSetStrategyType:
		status.CurrentReplicas, status.CurrentRevision = max(status.CurrentReplicas, due), status.UpdateRevision
	}
}
