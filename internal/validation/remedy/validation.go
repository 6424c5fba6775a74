// Package remedy says what is wrong with a Remedy.
// It looks at one object at a time, and imports no client.
package remedy

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
)

// ValidateRemedy checks the name and spec of a remedy.
func ValidateRemedy(remedy *remedyv1alpha1.Remedy) field.ErrorList {
	spec := field.NewPath("spec")
	return slices.Concat(
		check.Name(remedy),
		check.Each(spec.Child("decisionMatches"), remedy.Spec.DecisionMatches, validateMatch),
		check.Each(spec.Child("actions"), remedy.Spec.Actions, func(path *field.Path, action *string) field.ErrorList {
			return check.Required(path, *action, "name an action, such as TrafficControl")
		}),
	)
}

func validateMatch(path *field.Path, match *remedyv1alpha1.DecisionMatch) field.ErrorList {
	m := match.ClusterConditionMatch
	if m == nil {
		return nil
	}
	path = path.Child("clusterConditionMatch")
	return slices.Concat(
		check.Format(path.Child("conditionType"), m.ConditionType, validation.IsQualifiedName),
		check.Enum(path.Child("operator"), m.Operator, remedyv1alpha1.ClusterConditionEqual, remedyv1alpha1.ClusterConditionNotEqual),
		check.ConditionStatus(path.Child("conditionStatus"), &m.ConditionStatus),
	)
}
