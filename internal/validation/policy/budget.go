package policy

import (
	"regexp"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

var percentage = regexp.MustCompile(`^([1-9][0-9]?|100)%$`)

// ValidateDisruptionBudget checks the budget of a policy or a binding, which may be nil. It refuses
// zero, under which no move could ever begin.
func ValidateDisruptionBudget(path *field.Path, b *policyv1alpha1.DisruptionBudget) field.ErrorList {
	if b == nil {
		return nil
	}
	return validateClusterCount(path.Child("maxUnavailable"), b.MaxUnavailable)
}

func validateClusterCount(path *field.Path, count intstr.IntOrString) field.ErrorList {
	if count.Type == intstr.Int && count.IntVal > 0 || percentage.MatchString(count.StrVal) {
		return nil
	}
	return field.ErrorList{field.Invalid(path, count, "must be an unquoted number of clusters from 1, or a percentage from 1% to 100%")}
}
