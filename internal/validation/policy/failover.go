package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/jsonpath"

	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// ValidateFailover checks the failover behaviour of a policy or a binding, which may be nil.
func ValidateFailover(path *field.Path, f *policyv1alpha1.FailoverBehavior) field.ErrorList {
	if f == nil {
		return nil
	}
	errs := slices.Concat(
		validateApplicationFailover(path.Child("application"), f.Application),
		validateClusterFailover(path.Child("cluster"), f.Cluster),
	)
	if f.Failback != nil {
		errs = append(errs, check.AtLeast(path.Child("failback", "healthySeconds"), f.Failback.HealthySeconds, 0)...)
	}
	return errs
}

func validateApplicationFailover(path *field.Path, a *policyv1alpha1.ApplicationFailoverBehavior) field.ErrorList {
	if a == nil {
		return nil
	}
	grace := path.Child("gracePeriodSeconds")
	return slices.Concat(
		check.AtLeast(path.Child("decisionConditions", "tolerationSeconds"), a.DecisionConditions.TolerationSeconds, 0),
		check.Enum(path.Child("purgeMode"), a.PurgeMode.Canonical(),
			policyv1alpha1.PurgeModeDirectly, policyv1alpha1.PurgeModeGracefully, policyv1alpha1.PurgeModeNever),
		check.AtLeast(grace, a.GracePeriodSeconds, 1),
		check.Forbid(grace, a.GracePeriodSeconds != nil && a.PurgeMode.Canonical() != policyv1alpha1.PurgeModeGracefully,
			"only purgeMode Gracefully has a grace period: set this field to null"),
		validateStatePreservation(path.Child("statePreservation"), a.StatePreservation),
	)
}

func validateClusterFailover(path *field.Path, c *policyv1alpha1.ClusterFailoverBehavior) field.ErrorList {
	if c == nil {
		return nil
	}
	return slices.Concat(
		check.Enum(path.Child("purgeMode"), c.PurgeMode.Canonical(), policyv1alpha1.PurgeModeDirectly, policyv1alpha1.PurgeModeGracefully),
		validateStatePreservation(path.Child("statePreservation"), c.StatePreservation),
	)
}

func validateStatePreservation(path *field.Path, s *policyv1alpha1.StatePreservation) field.ErrorList {
	if s == nil {
		return nil
	}
	if len(s.Rules) == 0 {
		return field.ErrorList{field.Required(path.Child("rules"), "list at least one, or remove statePreservation")}
	}
	return check.Each(path.Child("rules"), s.Rules, func(path *field.Path, r *policyv1alpha1.StatePreservationRule) field.ErrorList {
		return slices.Concat(
			check.Format(path.Child("aliasLabelName"), r.AliasLabelName, validation.IsQualifiedName),
			check.Format(path.Child("jsonPath"), r.JSONPath, jsonPathProblems),
		)
	})
}

func jsonPathProblems(text string) []string {
	if _, err := jsonpath.Parse("", text); err != nil {
		return []string{"must be a JSONPath such as {.checkpoint.id}: " + err.Error()}
	}
	return nil
}
