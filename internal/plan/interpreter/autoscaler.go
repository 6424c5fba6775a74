package interpreter

import (
	"context"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type autoscaler struct{ defaultKind }

const ableToScale = string(autoscalingv2.AbleToScale)

// Reflect leaves out the metrics, which change at every reading, and the reason why it is able to scale, which changes with them.
func (autoscaler) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	status := pick(live, "currentReplicas", "desiredReplicas")
	var quiet conditions
	for _, c := range ConditionsIn(mapAt(live.Object, "status")) {
		if c.Type == ableToScale && c.Status == metav1.ConditionTrue {
			c.Reason, c.Message = "ReadyForNewScale", ""
		}
		quiet = append(quiet, c.condition)
	}
	if quiet != nil {
		status["conditions"] = quiet
	}
	return toRaw(status)
}

func (autoscaler) Health(context.Context, *unstructured.Unstructured) (Verdict, error) {
	return Healthy, nil
}

func (autoscaler) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = autoscalingv2.HorizontalPodAutoscalerStatus
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.CurrentReplicas })
	return encode(&status{
		CurrentReplicas: t.sum(func(s status) int32 { return s.CurrentReplicas }),
		DesiredReplicas: t.sum(func(s status) int32 { return s.DesiredReplicas }),
	}, slices.Concat(
		s.worst(ableToScale, metav1.ConditionFalse),
		s.worst(string(autoscalingv2.ScalingActive), metav1.ConditionFalse),
		s.worst(string(autoscalingv2.ScalingLimited), metav1.ConditionTrue),
	))
}
