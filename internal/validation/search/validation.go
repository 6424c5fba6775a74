// Package search says what is wrong with a ResourceRegistry.
// It looks at one object at a time, and imports no client.
package search

import (
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	"github.com/skein-dev/skein/internal/validation/policy"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

// ValidateRegistry checks the name and spec of a registry.
func ValidateRegistry(registry *searchv1alpha1.ResourceRegistry) field.ErrorList {
	spec, backend := field.NewPath("spec"), registry.Spec.BackendStore
	errs := slices.Concat(
		check.Name(registry),
		policy.ValidateAffinity(spec.Child("targetCluster"), &registry.Spec.TargetCluster),
		check.Each(spec.Child("resourceSelectors"), registry.Spec.ResourceSelectors, validateSelector),
		check.Forbid(spec.Child("backendStore", "openSearch"), backend != nil && backend.OpenSearch != nil,
			"Skein caches in memory, and writes to no OpenSearch: leave out backendStore"),
	)
	if len(registry.Spec.ResourceSelectors) == 0 {
		errs = append(errs, field.Required(spec.Child("resourceSelectors"), "name at least one kind"))
	}
	return errs
}

func validateSelector(at *field.Path, s *searchv1alpha1.ResourceSelector) field.ErrorList {
	return slices.Concat(
		check.Kind(at, s.APIVersion, s.Kind),
		check.Forbid(at.Child("kind"), s.APIVersion == "*" || s.Kind == "*", "a registry takes no wildcard: name each kind"),
		check.OptionalFormat(at.Child("namespace"), s.Namespace, validation.IsDNS1123Label),
	)
}

// ValidateRegistryStatus checks a registry's conditions.
func ValidateRegistryStatus(status *searchv1alpha1.ResourceRegistryStatus) field.ErrorList {
	return metavalidation.ValidateConditions(status.Conditions, field.NewPath("status", "conditions"))
}
