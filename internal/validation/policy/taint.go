package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// ValidateClusterTaintPolicy checks the name and spec of a taint policy.
func ValidateClusterTaintPolicy(policy *policyv1alpha1.ClusterTaintPolicy) field.ErrorList {
	spec, path := &policy.Spec, field.NewPath("spec")
	taints := path.Child("taints")
	errs := slices.Concat(
		check.Name(policy),
		ValidateAffinity(path.Child("targetClusters"), spec.TargetClusters),
		check.Each(path.Child("addOnConditions"), spec.AddOnConditions, validateMatchCondition),
		check.Each(path.Child("removeOnConditions"), spec.RemoveOnConditions, validateMatchCondition),
		check.Each(taints, spec.Taints, func(path *field.Path, t *policyv1alpha1.Taint) field.ErrorList {
			return check.Taint(path, t.Key, t.Value, t.Effect)
		}),
		check.Unique(taints, spec.Taints, func(t *policyv1alpha1.Taint) string { return t.Key + ":" + string(t.Effect) }),
	)
	if len(spec.Taints) == 0 {
		errs = append(errs, field.Required(taints, "list at least one"))
	}
	return errs
}

func validateMatchCondition(path *field.Path, m *policyv1alpha1.MatchCondition) field.ErrorList {
	errs := slices.Concat(
		check.Format(path.Child("conditionType"), m.ConditionType, validation.IsQualifiedName),
		check.Enum(path.Child("operator"), m.Operator, policyv1alpha1.MatchConditionIn, policyv1alpha1.MatchConditionNotIn),
		check.Each(path.Child("statusValues"), m.StatusValues, check.ConditionStatus),
	)
	if len(m.StatusValues) == 0 {
		errs = append(errs, field.Required(path.Child("statusValues"), `list some of "True", "False" and "Unknown"`))
	}
	return errs
}
