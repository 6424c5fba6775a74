// Package autoscaling checks FederatedHPAs and CronFederatedHPAs, once their defaults are set.
// It reads no other object.
package autoscaling

import (
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

const (
	// maxMetrics bounds the requests that one reading makes of each member.
	maxMetrics = 32
	// These two are Kubernetes' limits.
	maxWindowSeconds = 3600
	maxPeriodSeconds = 1800
)

// ValidateFederatedHPA checks a FederatedHPA.
func ValidateFederatedHPA(hpa *autoscalingv1alpha1.FederatedHPA) field.ErrorList {
	path, spec := field.NewPath("spec"), &hpa.Spec
	errs := append(check.Name(hpa), validateReference(path.Child("scaleTargetRef"), spec.ScaleTargetRef)...)
	errs = append(errs, validateBounds(path, "minReplicas", spec.MinReplicas, "maxReplicas", &spec.MaxReplicas)...)
	if len(spec.Metrics) > maxMetrics {
		return append(errs, field.TooMany(path.Child("metrics"), len(spec.Metrics), maxMetrics))
	}
	errs = append(errs, check.Each(path.Child("metrics"), spec.Metrics, validateMetric)...)
	if behavior := spec.Behavior; behavior != nil {
		errs = append(errs, validateScalingRules(path.Child("behavior", "scaleUp"), behavior.ScaleUp)...)
		errs = append(errs, validateScalingRules(path.Child("behavior", "scaleDown"), behavior.ScaleDown)...)
	}
	return errs
}

// ValidateFederatedHPAStatus checks a FederatedHPA's status.
func ValidateFederatedHPAStatus(status *autoscalingv2.HorizontalPodAutoscalerStatus) field.ErrorList {
	path := field.NewPath("status")
	return append(check.AtLeast(path.Child("currentReplicas"), &status.CurrentReplicas, 0),
		check.AtLeast(path.Child("desiredReplicas"), &status.DesiredReplicas, 0)...)
}

func validateReference(path *field.Path, ref autoscalingv2.CrossVersionObjectReference) field.ErrorList {
	return append(check.Kind(path, ref.APIVersion, ref.Kind), check.Format(path.Child("name"), ref.Name, content.IsPathSegmentName)...)
}

func validateBounds(path *field.Path, leastField string, least *int32, mostField string, most *int32) field.ErrorList {
	errs := append(check.AtLeast(path.Child(leastField), least, 1), check.AtLeast(path.Child(mostField), most, 1)...)
	if len(errs) == 0 && least != nil && most != nil && *most < *least {
		errs = append(errs, field.Invalid(path.Child(mostField), *most, fmt.Sprintf("must be at least %s, which is %d", leastField, *least)))
	}
	return errs
}

func validateScalingRules(path *field.Path, rules *autoscalingv2.HPAScalingRules) field.ErrorList {
	if rules == nil {
		return nil
	}
	errs := between(path.Child("stabilizationWindowSeconds"), rules.StabilizationWindowSeconds, 0, maxWindowSeconds)
	if rules.SelectPolicy != nil {
		errs = append(errs, check.Enum(path.Child("selectPolicy"), *rules.SelectPolicy,
			autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect, autoscalingv2.DisabledPolicySelect)...)
	}
	if rules.Tolerance != nil && rules.Tolerance.Sign() < 0 {
		errs = append(errs, field.Invalid(path.Child("tolerance"), rules.Tolerance.String(), "must be at least 0"))
	}
	return append(errs, check.Each(path.Child("policies"), rules.Policies, validateScalingPolicy)...)
}

func validateScalingPolicy(path *field.Path, policy *autoscalingv2.HPAScalingPolicy) field.ErrorList {
	errs := check.Enum(path.Child("type"), policy.Type, autoscalingv2.PodsScalingPolicy, autoscalingv2.PercentScalingPolicy)
	errs = append(errs, check.AtLeast(path.Child("value"), &policy.Value, 1)...)
	return append(errs, between(path.Child("periodSeconds"), &policy.PeriodSeconds, 1, maxPeriodSeconds)...)
}

func between(path *field.Path, value *int32, least, most int32) field.ErrorList {
	if value != nil && (*value < least || *value > most) {
		return field.ErrorList{field.Invalid(path, *value, fmt.Sprintf("must be from %d to %d", least, most))}
	}
	return nil
}
