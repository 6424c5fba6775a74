package interpreter

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type disruptionBudget struct{ defaultKind }

func (disruptionBudget) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return reflectWorkload(live, true, "currentHealthy", "desiredHealthy", "expectedPods", "disruptionsAllowed")
}

func (disruptionBudget) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	status, err := decode[policyv1.PodDisruptionBudgetStatus](live, "status")
	switch {
	case err != nil:
		return Verdict{}, err
	case status.CurrentHealthy < status.DesiredHealthy:
		return Progressing("%d pods are healthy, and it asks for %d", status.CurrentHealthy, status.DesiredHealthy), nil
	}
	return Healthy, nil
}

func (disruptionBudget) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = policyv1.PodDisruptionBudgetStatus
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.CurrentHealthy - s.DesiredHealthy })
	return encode(&status{
		ObservedGeneration: s.observedGeneration(false),
		CurrentHealthy:     t.sum(func(s status) int32 { return s.CurrentHealthy }),
		DesiredHealthy:     t.sum(func(s status) int32 { return s.DesiredHealthy }),
		ExpectedPods:       t.sum(func(s status) int32 { return s.ExpectedPods }),
		DisruptionsAllowed: t.sum(func(s status) int32 { return s.DisruptionsAllowed }),
	}, append(s.worst(policyv1.DisruptionAllowedCondition, metav1.ConditionFalse), s.reconciling()...))
}
