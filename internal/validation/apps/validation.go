// Package apps says what is wrong with a WorkloadRebalancer.
// It looks at one object at a time, and imports no client.
package apps

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
)

// ValidateRebalancer checks the name and spec of a rebalancer.
func ValidateRebalancer(rebalancer *appsv1alpha1.WorkloadRebalancer) field.ErrorList {
	spec, workloads := &rebalancer.Spec, field.NewPath("spec", "workloads")
	errs := slices.Concat(
		check.Name(rebalancer),
		check.Each(workloads, spec.Workloads, validateWorkload),
		check.AtLeast(field.NewPath("spec", "ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished, 0),
	)
	if len(spec.Workloads) == 0 {
		errs = append(errs, field.Required(workloads, "list at least one"))
	}
	return errs
}

// ValidateRebalancerStatus checks the status of a rebalancer.
func ValidateRebalancerStatus(status *appsv1alpha1.WorkloadRebalancerStatus) field.ErrorList {
	return check.Each(field.NewPath("status", "observedWorkloads"), status.ObservedWorkloads, func(path *field.Path, o *appsv1alpha1.ObservedWorkload) field.ErrorList {
		return slices.Concat(
			validateWorkload(path.Child("workload"), &o.Workload),
			check.OptionalEnum(path.Child("result"), o.Result, appsv1alpha1.RebalanceSuccessful, appsv1alpha1.RebalanceFailed),
		)
	})
}

func validateWorkload(path *field.Path, w *appsv1alpha1.ObjectReference) field.ErrorList {
	return slices.Concat(check.Kind(path, w.APIVersion, w.Kind), check.Required(path.Child("name"), w.Name, "name the template"))
}
