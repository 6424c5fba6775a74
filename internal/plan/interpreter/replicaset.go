package interpreter

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

type replicaSet struct{ scalable }

func (replicaSet) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return reflectWorkload(live, true, "replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas")
}

func (replicaSet) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	rs, err := decodeWithoutPod[appsv1.ReplicaSet](live)
	if err != nil {
		return Verdict{}, err
	}
	wanted := ptr.Deref(rs.Spec.Replicas, 1)
	switch {
	case rs.Status.ObservedGeneration < rs.Generation:
		return unseen, nil
	case rs.Status.AvailableReplicas >= wanted:
		return Healthy, nil
	}
	v := Progressing("%d of %d replicas are ready", rs.Status.AvailableReplicas, wanted)
	for _, c := range rs.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			v = Failed("%s; %s: %s", v.Message, c.Reason, c.Message)
		}
	}
	return v, nil
}

func (replicaSet) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = appsv1.ReplicaSetStatus
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.AvailableReplicas })
	return encode(&status{
		ObservedGeneration:   s.observedGeneration(false),
		Replicas:             t.replicas(func(s status) int32 { return s.Replicas }),
		FullyLabeledReplicas: t.replicas(func(s status) int32 { return s.FullyLabeledReplicas }),
		ReadyReplicas:        t.replicas(func(s status) int32 { return s.ReadyReplicas }),
		AvailableReplicas:    t.replicas(func(s status) int32 { return s.AvailableReplicas }),
	}, append(s.anywhere(string(appsv1.ReplicaSetReplicaFailure)), s.reconciling()...))
}
