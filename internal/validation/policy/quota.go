package policy

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/quota"
	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// ValidateQuota checks a FederatedResourceQuota.
func ValidateQuota(q *policyv1alpha1.FederatedResourceQuota) field.ErrorList {
	overall, assignments := field.NewPath("spec", "overall"), field.NewPath("spec", "staticAssignments")
	errs := slices.Concat(
		check.Name(q),
		validateLimits(overall, q.Spec.Overall),
		check.Unique(assignments, q.Spec.StaticAssignments, func(a *policyv1alpha1.StaticClusterAssignment) string { return a.ClusterName }),
	)
	assigned := corev1.ResourceList{}
	for i, assignment := range q.Spec.StaticAssignments {
		path := assignments.Index(i)
		errs = append(errs, check.Format(path.Child("clusterName"), assignment.ClusterName, validation.IsDNS1123Label)...)
		errs = append(errs, validateLimits(path.Child("hard"), assignment.Hard)...)
		for _, name := range slices.Sorted(maps.Keys(assignment.Hard)) {
			_, limited := q.Spec.Overall[name]
			errs = append(errs, check.Forbid(path.Child("hard").Key(string(name)), !limited, "spec.overall has none of it to assign: add it there")...)
		}
		quota.Add(assigned, assignment.Hard, 1)
	}
	for _, name := range slices.Sorted(maps.Keys(q.Spec.Overall)) {
		if limit, sum := q.Spec.Overall[name], assigned[name]; limit.Sign() >= 0 && sum.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(overall.Key(string(name)), limit.String(),
				fmt.Sprintf("spec.staticAssignments add up to %s: raise it, or assign less", &sum)))
		}
	}
	return errs
}

func validateLimits(path *field.Path, limits corev1.ResourceList) field.ErrorList {
	if limits == nil {
		return field.ErrorList{field.Required(path, "give a limit, such as cpu: 10")}
	}
	errs := validateAmounts(path, limits)
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		at, limit := path.Key(string(name)), limits[name]
		errs = append(errs, check.Format(at, string(name), validation.IsQualifiedName)...)
		if !quota.Known(name) {
			errs = append(errs, field.Invalid(at, string(name), "must be a resource that a ResourceQuota can limit, such as cpu, requests.memory or count/jobs.batch"))
		}
		whole := limit.DeepCopy()
		if quota.Counted(name) && !whole.RoundUp(resource.Scale(0)) {
			errs = append(errs, field.Invalid(at, limit.String(), "must be a whole number"))
		}
	}
	return errs
}

func validateAmounts(path *field.Path, amounts corev1.ResourceList) (errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[name]; amount.Sign() < 0 {
			errs = append(errs, field.Invalid(path.Key(string(name)), amount.String(), "must not be negative"))
		}
	}
	return errs
}

// ValidateQuotaStatus checks a FederatedResourceQuota's status.
func ValidateQuotaStatus(status *policyv1alpha1.FederatedResourceQuotaStatus) field.ErrorList {
	path := field.NewPath("status")
	return slices.Concat(validateAmounts(path.Child("overall"), status.Overall), validateAmounts(path.Child("overallUsed"), status.OverallUsed))
}

// QuotaWarnings names the limits that nothing will enforce.
func QuotaWarnings(q *policyv1alpha1.FederatedResourceQuota) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(q.Spec.Overall)) {
		if _, scheduled := quota.Request(name); quota.AtScheduling(q) && !scheduled {
			warnings = append(warnings, fmt.Sprintf("spec.overall[%s] is not enforced: scheduling counts only pods and their requests, so give it in spec.staticAssignments", name))
		}
	}
	return warnings
}
