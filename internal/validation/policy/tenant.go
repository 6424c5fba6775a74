package policy

import (
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// ValidateTenant checks the name and spec of a Tenant.
func ValidateTenant(tenant *fleetv1alpha1.Tenant) field.ErrorList {
	path, spec := field.NewPath("spec"), &tenant.Spec
	errs := slices.Concat(
		check.Name(tenant),
		check.Each(path.Child("namespaces"), spec.Namespaces, func(path *field.Path, name *string) field.ErrorList {
			return check.Format(path, *name, validation.IsDNS1123Label)
		}),
		check.Unique(path.Child("namespaces"), spec.Namespaces, func(name *string) string { return *name }),
		metavalidation.ValidateLabelSelector(spec.NamespaceSelector, metavalidation.LabelSelectorValidationOptions{}, path.Child("namespaceSelector")),
		ValidateAffinity(path.Child("clusters"), spec.Clusters),
	)
	if len(spec.Namespaces) == 0 && spec.NamespaceSelector == nil {
		errs = append(errs, field.Required(path.Child("namespaces"), "name the Tenant's namespaces, or set namespaceSelector"))
	}
	if spec.Clusters == nil {
		errs = append(errs, field.Required(path.Child("clusters"), "give clusterNames or a labelSelector, or {} for every cluster"))
	}
	return errs
}

// ValidateFleet checks the Fleet's spec.
func ValidateFleet(fleet *fleetv1alpha1.Fleet) field.ErrorList {
	return check.OptionalEnum(field.NewPath("spec", "namespacesWithoutTenant"), fleet.Spec.NamespacesWithoutTenant, fleetv1alpha1.AllClusters, fleetv1alpha1.NoClusters)
}
