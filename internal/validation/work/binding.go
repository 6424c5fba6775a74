// Package work says what is wrong with a Work, or with a binding whose defaults are set.
// It looks at one object at a time, and imports no client.
package work

import (
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	maxComponentNameLength   = 32
	maxEvictionReasonLength  = 32
	maxEvictionMessageLength = 1024
)

var (
	specPath   = field.NewPath("spec")
	statusPath = field.NewPath("status")
)

// ValidateBinding checks the name and spec of a binding of either scope. A binding that no policy claims has no placement.
func ValidateBinding(binding workv1alpha2.Binding) field.ErrorList {
	spec := binding.GetSpec()
	components, tasks := specPath.Child("components"), specPath.Child("gracefulEvictionTasks")
	errs := slices.Concat(
		check.Name(binding),
		validateResource(specPath.Child("resource"), &spec.Resource, binding.GetNamespace()),
		check.AtLeast(specPath.Child("replicas"), &spec.Replicas, 0),
		check.Each(components, spec.Components, validateComponent),
		check.Unique(components, spec.Components, func(c *workv1alpha2.Component) string { return c.Name }),
		validateClusters(specPath.Child("clusters"), spec.Clusters),
		check.Each(tasks, spec.GracefulEvictionTasks, validateEvictionTask),
		check.Unique(tasks, spec.GracefulEvictionTasks, func(t *workv1alpha2.GracefulEvictionTask) string { return t.FromCluster }),
		check.Each(specPath.Child("requiredBy"), spec.RequiredBy, validateSnapshot),
		policyvalidation.ValidatePlacement(specPath.Child("placement"), spec.Placement),
		policyvalidation.ValidateFailover(specPath.Child("failover"), spec.Failover),
		check.Enum(specPath.Child("conflictResolution"), spec.ConflictResolution,
			policyv1alpha1.ConflictAbort, policyv1alpha1.ConflictOverwrite, policyv1alpha1.ConflictAdoptIfIdentical),
		check.OptionalEnum(specPath.Child("driftPolicy"), spec.DriftPolicy, policyv1alpha1.DriftRepair, policyv1alpha1.DriftReport),
		policyvalidation.ValidateCopyHandling(specPath, spec.CreateOnlyFields, spec.OnImmutableChange),
		policyvalidation.ValidateDisruptionBudget(specPath.Child("disruptionBudget"), spec.DisruptionBudget),
		check.OptionalEnum(specPath.Child("statusAggregation"), spec.StatusAggregation,
			policyv1alpha1.StatusAggregationSummed, policyv1alpha1.StatusAggregationWeakestMember),
	)
	if spec.Suspension != nil {
		errs = append(errs, policyvalidation.ValidateSuspension(specPath.Child("suspension"), &spec.Suspension.Suspension)...)
	}
	return errs
}

// ValidateBindingStatus checks the status of a binding of either scope.
func ValidateBindingStatus(status *workv1alpha2.ResourceBindingStatus) field.ErrorList {
	items := statusPath.Child("aggregatedStatus")
	return slices.Concat(
		metavalidation.ValidateConditions(status.Conditions, statusPath.Child("conditions")),
		check.Unique(items, status.AggregatedStatus, func(s *workv1alpha2.AggregatedStatusItem) string { return s.ClusterName }),
		check.Each(items, status.AggregatedStatus, func(path *field.Path, s *workv1alpha2.AggregatedStatusItem) field.ErrorList {
			return slices.Concat(
				check.Required(path.Child("clusterName"), s.ClusterName, "name the member"),
				validateHealth(path.Child("health"), s.Health),
				ValidateReport(path.Child("status"), s.Status),
			)
		}),
	)
}

// ValidateReport limits the nesting of a status that a member reports, so that one member cannot make every list of Works or
// bindings undecodable.
func ValidateReport(path *field.Path, status *runtime.RawExtension) field.ErrorList {
	if status == nil {
		return nil
	}
	return check.Nesting(path, status.Raw, check.MaxReportNesting)
}

func validateHealth(path *field.Path, health workv1alpha2.ResourceHealth) field.ErrorList {
	return check.OptionalEnum(path, health, workv1alpha2.ResourceHealthy, workv1alpha2.ResourceUnhealthy, workv1alpha2.ResourceUnknown)
}

// validateResource keeps a binding from reaching a template of another namespace.
func validateResource(path *field.Path, resource *workv1alpha2.ObjectReference, namespace string) field.ErrorList {
	errs := slices.Concat(
		check.Kind(path, resource.APIVersion, resource.Kind),
		check.Required(path.Child("name"), resource.Name, "name the template"),
	)
	if resource.Namespace != "" && resource.Namespace != namespace {
		errs = append(errs, field.Invalid(path.Child("namespace"), resource.Namespace,
			"a namespaced template needs a ResourceBinding in its own namespace"))
	}
	return errs
}

func validateComponent(path *field.Path, c *workv1alpha2.Component) field.ErrorList {
	return slices.Concat(
		check.Required(path.Child("name"), c.Name, "name the component"),
		check.MaxLength(path.Child("name"), c.Name, maxComponentNameLength),
		check.AtLeast(path.Child("replicas"), &c.Replicas, 0),
	)
}

func validateClusters(path *field.Path, clusters []workv1alpha2.TargetCluster) field.ErrorList {
	return slices.Concat(
		check.Unique(path, clusters, func(c *workv1alpha2.TargetCluster) string { return c.Name }),
		check.Each(path, clusters, func(path *field.Path, c *workv1alpha2.TargetCluster) field.ErrorList {
			return slices.Concat(
				check.Format(path.Child("name"), c.Name, validation.IsDNS1123Label),
				check.AtLeast(path.Child("replicas"), &c.Replicas, 0),
				check.Each(path.Child("components"), c.Components, func(path *field.Path, c *workv1alpha2.TargetComponent) field.ErrorList {
					return validateComponent(path, &workv1alpha2.Component{Name: c.Name, Replicas: c.Replicas})
				}),
			)
		}),
	)
}

func validateEvictionTask(path *field.Path, t *workv1alpha2.GracefulEvictionTask) field.ErrorList {
	return slices.Concat(
		check.Format(path.Child("fromCluster"), t.FromCluster, validation.IsDNS1123Label),
		check.OptionalEnum(path.Child("purgeMode"), t.PurgeMode.Canonical(),
			policyv1alpha1.PurgeModeDirectly, policyv1alpha1.PurgeModeGracefully, policyv1alpha1.PurgeModeNever),
		check.AtLeast(path.Child("replicas"), t.Replicas, 0),
		check.Required(path.Child("reason"), t.Reason, "give the cause as one CamelCase word"),
		check.MaxLength(path.Child("reason"), t.Reason, maxEvictionReasonLength),
		check.MaxLength(path.Child("message"), t.Message, maxEvictionMessageLength),
		check.Required(path.Child("producer"), t.Producer, "name who asks for the eviction"),
		check.AtLeast(path.Child("gracePeriodSeconds"), t.GracePeriodSeconds, 0),
	)
}

func validateSnapshot(path *field.Path, s *workv1alpha2.BindingSnapshot) field.ErrorList {
	return slices.Concat(
		check.Required(path.Child("name"), s.Name, "name the binding"),
		validateClusters(path.Child("clusters"), s.Clusters),
	)
}
