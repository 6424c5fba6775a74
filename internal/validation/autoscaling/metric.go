package autoscaling

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/autoscale"
	"github.com/skein-dev/skein/internal/validation/check"
)

func validateMetric(path *field.Path, m *autoscalingv2.MetricSpec) field.ErrorList {
	sources := []struct {
		kind     autoscalingv2.MetricSourceType
		field    string
		given    bool
		validate func(*field.Path) field.ErrorList
	}{
		{autoscalingv2.ResourceMetricSourceType, "resource", m.Resource != nil, func(path *field.Path) field.ErrorList {
			return validateResource(path, string(m.Resource.Name), m.Resource.Target)
		}},
		{autoscalingv2.ContainerResourceMetricSourceType, "containerResource", m.ContainerResource != nil, func(path *field.Path) field.ErrorList {
			source := m.ContainerResource
			return append(check.Format(path.Child("container"), source.Container, validation.IsDNS1123Label), validateResource(path, string(source.Name), source.Target)...)
		}},
		{autoscalingv2.PodsMetricSourceType, "pods", m.Pods != nil, func(path *field.Path) field.ErrorList {
			return validateNamed(path, m.Pods.Metric, m.Type, m.Pods.Target)
		}},
		{autoscalingv2.ObjectMetricSourceType, "object", m.Object != nil, func(path *field.Path) field.ErrorList {
			described := m.Object.DescribedObject
			described.APIVersion = cmp.Or(described.APIVersion, "v1") // as in Kubernetes, a core kind needs none
			return append(validateReference(path.Child("describedObject"), described), validateNamed(path, m.Object.Metric, m.Type, m.Object.Target)...)
		}},
		{autoscalingv2.ExternalMetricSourceType, "external", m.External != nil, func(path *field.Path) field.ErrorList {
			return validateNamed(path, m.External.Metric, m.Type, m.External.Target)
		}},
	}
	var errs field.ErrorList
	var kinds []autoscalingv2.MetricSourceType
	for _, source := range sources {
		kinds = append(kinds, source.kind)
		switch path := path.Child(source.field); {
		case source.kind != m.Type:
			errs = append(errs, check.Forbid(path, source.given, "remove it, or set type to "+string(source.kind))...)
		case source.given:
			errs = append(errs, source.validate(path)...)
		default:
			errs = append(errs, field.Required(path, "a metric of type "+string(m.Type)+" is described here"))
		}
	}
	return append(check.Enum(path.Child("type"), m.Type, kinds...), errs...)
}

func validateResource(path *field.Path, name string, target autoscalingv2.MetricTarget) field.ErrorList {
	return append(check.Required(path.Child("name"), name, "give cpu or memory"), validateTarget(path.Child("target"), autoscalingv2.ResourceMetricSourceType, target)...)
}

func validateNamed(path *field.Path, metric autoscalingv2.MetricIdentifier, source autoscalingv2.MetricSourceType, target autoscalingv2.MetricTarget) field.ErrorList {
	return slices.Concat(
		check.Format(path.Child("metric", "name"), metric.Name, content.IsPathSegmentName),
		metav1validation.ValidateLabelSelector(metric.Selector, metav1validation.LabelSelectorValidationOptions{}, path.Child("metric", "selector")),
		validateTarget(path.Child("target"), source, target))
}

func validateTarget(path *field.Path, source autoscalingv2.MetricSourceType, target autoscalingv2.MetricTarget) field.ErrorList {
	target = autoscale.EffectiveTarget(source, target)
	errs := check.Enum(path.Child("type"), target.Type, autoscale.TargetTypes(source)...)
	switch {
	case errs != nil:
		return errs
	case target.Type == autoscalingv2.ValueMetricType:
		return positive(path.Child("value"), target.Value)
	case target.Type == autoscalingv2.AverageValueMetricType:
		return positive(path.Child("averageValue"), target.AverageValue)
	case target.AverageUtilization == nil:
		return field.ErrorList{field.Required(path.Child("averageUtilization"), "give a percentage of what the pods request")}
	}
	return check.AtLeast(path.Child("averageUtilization"), target.AverageUtilization, 1)
}

func positive(path *field.Path, quantity *resource.Quantity) field.ErrorList {
	switch {
	case quantity == nil:
		return field.ErrorList{field.Required(path, "the target's type calls for a quantity here")}
	case quantity.Sign() <= 0:
		return field.ErrorList{field.Invalid(path, quantity.String(), "must be more than 0")}
	}
	return nil
}
