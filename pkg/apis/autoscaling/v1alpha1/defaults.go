package v1alpha1

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	defaultCPUUtilization  int32 = 80
	defaultPeriodSeconds   int32 = 15
	defaultScaleDownWindow int32 = 300
	defaultHistoryLimit    int32 = 3
)

func addDefaults(scheme *runtime.Scheme) {
	scheme.AddTypeDefaultingFunc(&FederatedHPA{}, func(obj any) { obj.(*FederatedHPA).Spec.setDefaults() })
}

// WithDefaults returns the rule as it takes effect. Rules are stored as they were written, because their list is atomic.
func (r CronFederatedHPARule) WithDefaults() CronFederatedHPARule {
	r.Suspend = cmp.Or(r.Suspend, new(false))
	r.SuccessfulHistoryLimit = cmp.Or(r.SuccessfulHistoryLimit, new(defaultHistoryLimit))
	r.FailedHistoryLimit = cmp.Or(r.FailedHistoryLimit, new(defaultHistoryLimit))
	return r
}

// setDefaults spells out what Kubernetes documents for a HorizontalPodAutoscaler.
func (s *FederatedHPASpec) setDefaults() {
	s.MinReplicas = cmp.Or(s.MinReplicas, new(int32(1)))
	if len(s.Metrics) == 0 {
		s.Metrics = []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(defaultCPUUtilization)},
		}}}
	}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: defaultPeriodSeconds}
	allPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: defaultPeriodSeconds}
	s.Behavior = cmp.Or(s.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	s.Behavior.ScaleUp = withDefaults(s.Behavior.ScaleUp, 0, fourPods, allPods)
	s.Behavior.ScaleDown = withDefaults(s.Behavior.ScaleDown, defaultScaleDownWindow, allPods)
}

func withDefaults(rules *autoscalingv2.HPAScalingRules, windowSeconds int32, policies ...autoscalingv2.HPAScalingPolicy) *autoscalingv2.HPAScalingRules {
	rules = cmp.Or(rules, &autoscalingv2.HPAScalingRules{})
	rules.StabilizationWindowSeconds = cmp.Or(rules.StabilizationWindowSeconds, &windowSeconds)
	rules.SelectPolicy = cmp.Or(rules.SelectPolicy, new(autoscalingv2.MaxChangePolicySelect))
	if len(rules.Policies) == 0 {
		rules.Policies = policies
	}
	return rules
}
