// Package networking checks MultiClusterServices and MultiClusterIngresses.
// It looks at one object at a time, and imports no client.
package networking

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
)

// ValidateService checks a MultiClusterService, whose name must be one that a Service can have.
func ValidateService(service *networkingv1alpha1.MultiClusterService) field.ErrorList {
	spec, path := &service.Spec, field.NewPath("spec")
	return slices.Concat(
		check.Format(field.NewPath("metadata", "name"), service.Name, validation.IsDNS1123Label),
		validateTypes(path.Child("types"), spec.Types),
		check.Each(path.Child("ports"), spec.Ports, validatePort),
		check.Each(path.Child("range", "clusterNames"), spec.Range.ClusterNames, validateClusterName),
		check.Each(path.Child("providerClusters"), spec.ProviderClusters, validateSelector),
		check.Each(path.Child("consumerClusters"), spec.ConsumerClusters, validateSelector),
		check.Each(path.Child("serviceProvisionClusters"), spec.ServiceProvisionClusters, validateClusterName),
		check.Each(path.Child("serviceConsumptionClusters"), spec.ServiceConsumptionClusters, validateClusterName),
	)
}

func validateTypes(path *field.Path, types []networkingv1alpha1.ExposureType) field.ErrorList {
	if len(types) == 0 {
		return field.ErrorList{field.Required(path, "give CrossCluster to share the Service between clusters")}
	}
	return slices.Concat(
		check.Each(path, types, func(path *field.Path, t *networkingv1alpha1.ExposureType) field.ErrorList {
			return check.Enum(path, *t, networkingv1alpha1.ExposureTypeCrossCluster, networkingv1alpha1.ExposureTypeLoadBalancer)
		}),
		check.Unique(path, types, func(t *networkingv1alpha1.ExposureType) string { return string(*t) }),
	)
}

func validatePort(path *field.Path, port *networkingv1alpha1.ExposurePort) field.ErrorList {
	errs := check.OptionalFormat(path.Child("name"), port.Name, validation.IsDNS1123Label)
	for _, problem := range validation.IsValidPortNum(int(port.Port)) {
		errs = append(errs, field.Invalid(path.Child("port"), port.Port, problem))
	}
	return errs
}

func validateSelector(path *field.Path, selector *networkingv1alpha1.ClusterSelector) field.ErrorList {
	return validateClusterName(path.Child("name"), &selector.Name)
}

func validateClusterName(path *field.Path, name *string) field.ErrorList {
	return check.Format(path, *name, validation.IsDNS1123Label)
}

// ValidateServiceStatus checks a MultiClusterService's status.
func ValidateServiceStatus(status *corev1.ServiceStatus) field.ErrorList {
	return metavalidation.ValidateConditions(status.Conditions, field.NewPath("status", "conditions"))
}

// ServiceWarnings names what a MultiClusterService asks for and Skein does not do.
func ServiceWarnings(service *networkingv1alpha1.MultiClusterService) (warnings []string) {
	spec := &service.Spec
	if slices.Contains(spec.Types, networkingv1alpha1.ExposureTypeLoadBalancer) {
		warnings = append(warnings, "spec.types: Skein makes no load balancer: LoadBalancer is stored for another controller to act on")
	} else if len(spec.Ports) > 0 {
		warnings = append(warnings, "spec.ports has no effect: CrossCluster exposes every port of the Service")
	}
	if len(spec.Range.ClusterNames) > 0 {
		warnings = append(warnings, "spec.range has no effect: use spec.providerClusters and spec.consumerClusters")
	}
	return warnings
}
