package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

var selectorsPath = specPath.Child("resourceSelectors")

// validateSelectors checks the selectors of a policy in namespace, which is empty for a cluster-scoped one.
func validateSelectors(selectors []policyv1alpha1.ResourceSelector, namespace string) field.ErrorList {
	return validateList(selectorsPath, selectors, MaxResourceSelectors, func(path *field.Path, s *policyv1alpha1.ResourceSelector) field.ErrorList {
		errs := slices.Concat(
			validateSelectedKind(path, s),
			check.Forbid(path.Child("hostObjects"), s.HostObjects && (s.HelmRelease != "" || s.APIVersion == policyv1alpha1.Wildcard || s.Kind == policyv1alpha1.Wildcard),
				"a wildcard or a Helm release takes no host object: add a selector that names the kind"),
			check.OptionalFormat(path.Child("helmRelease"), s.HelmRelease, isReleaseName),
			validateList(path.Child("exclude"), s.Exclude, MaxExclusions, validateExclusion),
			check.OptionalFormat(path.Child("namespace"), s.Namespace, validation.IsDNS1123Label),
			validateLabelSelector(path.Child("labelSelector"), s.LabelSelector),
		)
		if namespace != "" && s.Namespace != "" && s.Namespace != namespace {
			errs = append(errs, field.Invalid(path.Child("namespace"), s.Namespace, fmt.Sprintf(
				"this policy selects only in its own namespace, %s: leave the field out, or use a cluster-scoped policy", namespace)))
		}
		return errs
	})
}

// forbidHostObjects is for the selectors of policies that claim nothing.
func forbidHostObjects(selectors []policyv1alpha1.ResourceSelector) field.ErrorList {
	return check.Each(selectorsPath, selectors, func(path *field.Path, s *policyv1alpha1.ResourceSelector) field.ErrorList {
		return check.Forbid(path.Child("hostObjects"), s.HostObjects,
			"is only for propagation policies: leave it out, since this selector applies to the host objects that one of those claims")
	})
}

func validateSelectedKind(path *field.Path, s *policyv1alpha1.ResourceSelector) field.ErrorList {
	if s.HelmRelease != "" {
		return validateKindPattern(path, cmp.Or(s.APIVersion, policyv1alpha1.Wildcard), cmp.Or(s.Kind, policyv1alpha1.Wildcard))
	}
	return validateKindPattern(path, s.APIVersion, s.Kind)
}

func validateKindPattern(path *field.Path, apiVersion, kind string) field.ErrorList {
	errs := check.Kind(path, apiVersion, kind)
	if apiVersion != policyv1alpha1.Wildcard && strings.Contains(apiVersion, policyv1alpha1.Wildcard) {
		errs = append(errs, field.Invalid(path.Child("apiVersion"), apiVersion, `write "*" alone for every group, or name one as in apps/v1, which matches all its versions`))
	}
	if kind != policyv1alpha1.Wildcard && strings.Contains(kind, policyv1alpha1.Wildcard) {
		errs = append(errs, field.Invalid(path.Child("kind"), kind, `write "*" alone for every kind, or name one`))
	}
	return errs
}

func validateExclusion(path *field.Path, e *policyv1alpha1.ResourceExclusion) field.ErrorList {
	apiVersion, kind := cmp.Or(e.APIVersion, policyv1alpha1.Wildcard), cmp.Or(e.Kind, policyv1alpha1.Wildcard)
	errs := slices.Concat(
		validateKindPattern(path, apiVersion, kind),
		check.OptionalFormat(path.Child("namespace"), e.Namespace, validation.IsDNS1123Label),
		validateLabelSelector(path.Child("labelSelector"), e.LabelSelector),
		check.Forbid(path.Child("name"), strings.Contains(e.Name, policyv1alpha1.Wildcard), "is not a pattern: give one name, or exclude by labels"),
	)
	byLabels := e.LabelSelector != nil && len(e.LabelSelector.MatchLabels)+len(e.LabelSelector.MatchExpressions) > 0
	if apiVersion == policyv1alpha1.Wildcard && kind == policyv1alpha1.Wildcard && e.Namespace == "" && e.Name == "" && !byLabels {
		errs = append(errs, field.Required(path, "would exclude everything: give an apiVersion, a kind, a namespace, a name or labels"))
	}
	return errs
}

// isReleaseName applies Helm's rule.
func isReleaseName(name string) []string {
	const longest = 53
	if len(name) > longest {
		return []string{validation.MaxLenError(longest)}
	}
	return validation.IsDNS1123Subdomain(name)
}

func validateLabelSelector(path *field.Path, selector *metav1.LabelSelector) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

// ValidateAffinity checks a cluster affinity, which may be nil.
func ValidateAffinity(path *field.Path, a *policyv1alpha1.ClusterAffinity) field.ErrorList {
	if a == nil {
		return nil
	}
	errs := validateLabelSelector(path.Child("labelSelector"), a.LabelSelector)
	if a.FieldSelector != nil {
		errs = append(errs, check.Each(path.Child("fieldSelector", "matchExpressions"),
			a.FieldSelector.MatchExpressions, validateFieldRequirement)...)
	}
	if a.Expression != "" {
		if err := affinity.Compile(a.Expression); err != nil {
			errs = append(errs, field.Invalid(path.Child("expression"), field.OmitValueType{}, err.Error()))
		}
	}
	return errs
}

func validateFieldRequirement(path *field.Path, r *corev1.NodeSelectorRequirement) field.ErrorList {
	errs := slices.Concat(
		check.Enum(path.Child("key"), r.Key, policyv1alpha1.FieldProvider, policyv1alpha1.FieldRegion, policyv1alpha1.FieldZone),
		check.Enum(path.Child("operator"), r.Operator, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn),
	)
	if len(r.Values) == 0 {
		errs = append(errs, field.Required(path.Child("values"), "list at least one value"))
	}
	return errs
}
