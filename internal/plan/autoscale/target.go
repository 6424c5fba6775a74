package autoscale

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// TargetTypes returns the types of target that a source of metrics can have.
func TargetTypes(source autoscalingv2.MetricSourceType) []autoscalingv2.MetricTargetType {
	switch source {
	case autoscalingv2.ResourceMetricSourceType, autoscalingv2.ContainerResourceMetricSourceType:
		return []autoscalingv2.MetricTargetType{autoscalingv2.UtilizationMetricType, autoscalingv2.AverageValueMetricType}
	case autoscalingv2.PodsMetricSourceType:
		return []autoscalingv2.MetricTargetType{autoscalingv2.AverageValueMetricType}
	default:
		return []autoscalingv2.MetricTargetType{autoscalingv2.ValueMetricType, autoscalingv2.AverageValueMetricType}
	}
}

// EffectiveTarget returns a target with the type that it is evaluated by. If the target's type disagrees with the value that it
// gives, the value decides, as in Kubernetes.
func EffectiveTarget(source autoscalingv2.MetricSourceType, target autoscalingv2.MetricTarget) autoscalingv2.MetricTarget {
	gives := map[autoscalingv2.MetricTargetType]bool{
		autoscalingv2.UtilizationMetricType:  target.AverageUtilization != nil,
		autoscalingv2.ValueMetricType:        target.Value != nil,
		autoscalingv2.AverageValueMetricType: target.AverageValue != nil,
	}
	given := slices.DeleteFunc(TargetTypes(source), func(t autoscalingv2.MetricTargetType) bool { return !gives[t] })
	if _, known := gives[target.Type]; known && len(given) > 0 && !slices.Contains(given, target.Type) {
		target.Type = given[0]
	}
	return target
}
