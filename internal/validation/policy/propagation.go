package policy

import (
	"fmt"
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// ValidatePropagator checks the name and spec of a propagation policy of either scope.
func ValidatePropagator(policy policyv1alpha1.Propagator) field.ErrorList {
	spec := policy.GetSpec()
	if errs := validateSize(spec); errs != nil {
		return errs
	}
	errs := slices.Concat(
		check.Name(policy),
		validateSelectors(spec.ResourceSelectors, policy.GetNamespace()),
		validatePreemption(spec),
		ValidatePlacement(specPath.Child("placement"), &spec.Placement),
		ValidateFailover(specPath.Child("failover"), spec.Failover),
		ValidateSuspension(specPath.Child("suspension"), spec.Suspension),
		check.Forbid(specPath.Child("withdrawOnDeletion"), ptr.Deref(spec.WithdrawOnDeletion, false) && ptr.Deref(spec.PreserveResourcesOnDeletion, false),
			"deleting the policy before its templates would remove what preserveResourcesOnDeletion is to keep: set only one of the two"),
		check.Enum(specPath.Child("conflictResolution"), spec.ConflictResolution,
			policyv1alpha1.ConflictAbort, policyv1alpha1.ConflictOverwrite, policyv1alpha1.ConflictAdoptIfIdentical),
		check.OptionalEnum(specPath.Child("driftPolicy"), spec.DriftPolicy, policyv1alpha1.DriftRepair, policyv1alpha1.DriftReport),
		ValidateCopyHandling(specPath, spec.CreateOnlyFields, spec.OnImmutableChange),
		ValidateDisruptionBudget(specPath.Child("disruptionBudget"), spec.DisruptionBudget),
		check.OptionalEnum(specPath.Child("activationPreference"), spec.ActivationPreference, policyv1alpha1.LazyActivation),
		check.OptionalEnum(specPath.Child("statusAggregation"), spec.StatusAggregation,
			policyv1alpha1.StatusAggregationSummed, policyv1alpha1.StatusAggregationWeakestMember),
		check.Each(specPath.Child("dependentOverrides"), spec.DependentOverrides, func(path *field.Path, name *string) field.ErrorList {
			return check.Format(path, *name, validation.IsDNS1123Subdomain)
		}),
		validateSchedulePriority(specPath.Child("schedulePriority"), spec.SchedulePriority),
	)
	if len(spec.ResourceSelectors) == 0 {
		errs = append(errs, field.Required(selectorsPath, "list at least one, such as {apiVersion: apps/v1, kind: Deployment}"))
	}
	if i := slices.IndexFunc(spec.CreateOnlyFields, coversReplicas); i >= 0 && bindingmeta.Divides(&spec.Placement) {
		errs = append(errs, field.Invalid(specPath.Child("createOnlyFields").Index(i), spec.CreateOnlyFields[i],
			"no scale or failover could change a share of divided replicas: remove this field, or duplicate the replicas"))
	}
	if spec.Failover != nil && spec.Failover.Application != nil && !spec.SendsDependencies() {
		errs = append(errs, field.Invalid(specPath.Child("propagateDeps"), false,
			"must be true with failover.application, so that a workload finds what it needs in its new cluster"))
	}
	return errs
}

// ValidatePropagatorChange checks what an update may not change.
func ValidatePropagatorChange(policy, old policyv1alpha1.Propagator) field.ErrorList {
	if now, was := policy.GetSpec().SchedulerName, old.GetSpec().SchedulerName; now != was {
		return field.ErrorList{field.Invalid(specPath.Child("schedulerName"), now,
			fmt.Sprintf("cannot be changed from %q: delete the policy and create it again", was))}
	}
	return nil
}

// ValidatePropagationStatus checks the status of a propagation policy of either scope.
func ValidatePropagationStatus(status *policyv1alpha1.PropagationStatus) field.ErrorList {
	path := field.NewPath("status")
	return slices.Concat(
		check.AtLeast(path.Child("claimed"), &status.Claimed, 0),
		check.AtLeast(path.Child("lost"), &status.Lost, 0),
		metavalidation.ValidateConditions(status.Conditions, path.Child("conditions")),
	)
}

func validatePreemption(spec *policyv1alpha1.PropagationSpec) field.ErrorList {
	if spec.Preemption != policyv1alpha1.PreemptAlways {
		return check.Enum(specPath.Child("preemption"), spec.Preemption, policyv1alpha1.PreemptAlways, policyv1alpha1.PreemptNever)
	}
	return check.Each(selectorsPath, spec.ResourceSelectors, func(path *field.Path, s *policyv1alpha1.ResourceSelector) field.ErrorList {
		const cure = "a policy with preemption Always must name each template that it may take"
		return slices.Concat(check.Required(path.Child("name"), s.Name, cure), check.Forbid(path.Child("kind"), claim.IsWildcard(s), cure+", and its kind"))
	})
}

func validateSchedulePriority(path *field.Path, p *policyv1alpha1.SchedulePriority) field.ErrorList {
	if p == nil {
		return nil
	}
	return slices.Concat(
		check.Enum(path.Child("priorityClassSource"), p.PriorityClassSource, policyv1alpha1.KubePriorityClass),
		check.Format(path.Child("priorityClassName"), p.PriorityClassName, validation.IsDNS1123Subdomain),
	)
}

// ValidateSuspension checks the suspension of a policy or a binding, which may be nil.
func ValidateSuspension(path *field.Path, s *policyv1alpha1.Suspension) field.ErrorList {
	if s == nil || s.DispatchingOnClusters == nil {
		return nil
	}
	return check.Forbid(path.Child("dispatchingOnClusters"), ptr.Deref(s.Dispatching, false) && len(s.DispatchingOnClusters.ClusterNames) > 0,
		"dispatching already suspends every cluster: set only one of the two")
}
