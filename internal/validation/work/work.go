package work

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// ValidateWork checks a Work's name and spec. Of a manifest it checks only the identity, and leaves the rest to
// the member. Its errors never quote a manifest, which may be a Secret.
func ValidateWork(work *workv1alpha1.Work) field.ErrorList {
	return slices.Concat(
		check.Name(work),
		check.Each(specPath.Child("workload", "manifests"), work.Spec.Workload.Manifests, validateManifest),
		check.OptionalEnum(specPath.Child("driftPolicy"), work.Spec.DriftPolicy, policyv1alpha1.DriftRepair, policyv1alpha1.DriftReport),
		policyvalidation.ValidateCopyHandling(specPath, work.Spec.CreateOnlyFields, work.Spec.OnImmutableChange),
		validateRemoval(specPath.Child("removal"), work.Spec.Removal),
	)
}

func validateRemoval(path *field.Path, removal *workv1alpha1.Removal) field.ErrorList {
	if removal == nil {
		return nil
	}
	return check.Enum(path.Child("mode"), removal.Mode, workv1alpha1.RemovalRetain, workv1alpha1.RemovalWhenUnused,
		workv1alpha1.RemovalBackground, workv1alpha1.RemovalForeground, workv1alpha1.RemovalOrphan)
}

func validateManifest(path *field.Path, manifest *workv1alpha1.Manifest) field.ErrorList {
	var identity struct {
		metav1.TypeMeta
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(manifest.Raw, &identity); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be an object with apiVersion, kind and metadata.name")}
	}
	return slices.Concat(
		check.Kind(path, identity.APIVersion, identity.Kind),
		check.Required(path.Child("metadata", "name"), identity.Metadata.Name, "name the object"),
		// An override can put a value of full depth at the bottom of a template.
		check.Nesting(path, manifest.Raw, 2*check.MaxNesting),
	)
}

// ValidateWorkStatus checks a Work's status.
func ValidateWorkStatus(status *workv1alpha1.WorkStatus) field.ErrorList {
	return slices.Concat(
		metavalidation.ValidateConditions(status.Conditions, statusPath.Child("conditions")),
		check.Each(statusPath.Child("manifestStatuses"), status.ManifestStatuses,
			func(path *field.Path, s *workv1alpha1.ManifestStatus) field.ErrorList {
				return slices.Concat(
					check.AtLeast(path.Child("identifier", "ordinal"), &s.Identifier.Ordinal, 0),
					validateHealth(path.Child("health"), s.Health),
					ValidateReport(path.Child("status"), s.Status),
				)
			}),
	)
}
