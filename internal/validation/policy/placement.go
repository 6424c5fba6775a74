package policy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const maxAffinityNameLength = 32

// ValidatePlacement checks the placement of a policy or a binding, which may be nil.
func ValidatePlacement(path *field.Path, p *policyv1alpha1.Placement) field.ErrorList {
	if p == nil {
		return nil
	}
	return slices.Concat(
		ValidateAffinity(path.Child("clusterAffinity"), p.ClusterAffinity),
		validateAffinityGroups(path.Child("clusterAffinities"), p),
		check.Each(path.Child("clusterTolerations"), p.ClusterTolerations, validateToleration),
		validateSpread(path.Child("spreadConstraints"), p.SpreadConstraints),
		validateReplicaScheduling(path.Child("replicaScheduling"), p.ReplicaScheduling),
		validateWorkloadAffinity(path.Child("workloadAffinity"), p.WorkloadAffinity),
	)
}

func validateAffinityGroups(path *field.Path, p *policyv1alpha1.Placement) field.ErrorList {
	return slices.Concat(
		check.Forbid(path, p.ClusterAffinity != nil && len(p.ClusterAffinities) > 0,
			"cannot be set with clusterAffinity: keep one of the two"),
		check.Unique(path, p.ClusterAffinities, func(t *policyv1alpha1.ClusterAffinityTerm) string { return t.AffinityName }),
		validateList(path, p.ClusterAffinities, MaxAffinityGroups, func(path *field.Path, t *policyv1alpha1.ClusterAffinityTerm) field.ErrorList {
			return slices.Concat(
				validateAffinityGroup(path, t.AffinityName, &t.ClusterAffinity),
				validateOverflow(path.Child("overflowAffinities"), t.OverflowAffinities, p.ReplicaScheduling),
			)
		}),
	)
}

func validateOverflow(path *field.Path, tiers []policyv1alpha1.OverflowClusterAffinity, s *policyv1alpha1.ReplicaSchedulingStrategy) field.ErrorList {
	return slices.Concat(
		check.Forbid(path, len(tiers) > 0 && !dividesByCapacity(s),
			"needs replicas divided by capacity: in replicaScheduling, set replicaDivisionPreference to Aggregated "+
				"or weightPreference.dynamicWeight to AvailableReplicas"),
		check.Unique(path, tiers, func(t *policyv1alpha1.OverflowClusterAffinity) string { return t.AffinityName }),
		validateList(path, tiers, MaxAffinityGroups, func(path *field.Path, t *policyv1alpha1.OverflowClusterAffinity) field.ErrorList {
			return validateAffinityGroup(path, t.AffinityName, &t.ClusterAffinity)
		}),
	)
}

func dividesByCapacity(s *policyv1alpha1.ReplicaSchedulingStrategy) bool {
	if s == nil || s.ReplicaSchedulingType != policyv1alpha1.ReplicaSchedulingTypeDivided {
		return false
	}
	return s.ReplicaDivisionPreference == policyv1alpha1.ReplicaDivisionPreferenceAggregated ||
		s.WeightPreference != nil && s.WeightPreference.DynamicWeight != ""
}

func validateAffinityGroup(path *field.Path, name string, a *policyv1alpha1.ClusterAffinity) field.ErrorList {
	return slices.Concat(
		check.Required(path.Child("affinityName"), name, "name the group"),
		check.MaxLength(path.Child("affinityName"), name, maxAffinityNameLength),
		ValidateAffinity(path, a),
	)
}

func validateToleration(path *field.Path, t *corev1.Toleration) field.ErrorList {
	exists := t.Operator == corev1.TolerationOpExists
	return slices.Concat(
		check.OptionalFormat(path.Child("key"), t.Key, validation.IsQualifiedName),
		check.OptionalEnum(path.Child("operator"), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists),
		check.OptionalFormat(path.Child("value"), t.Value, validation.IsValidLabelValue),
		check.Forbid(path.Child("value"), exists && t.Value != "", "operator Exists matches any value: remove it, or use Equal"),
		check.OptionalEnum(path.Child("effect"), t.Effect,
			corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
		check.Forbid(path.Child("tolerationSeconds"),
			t.TolerationSeconds != nil && t.Effect != "" && t.Effect != corev1.TaintEffectNoExecute,
			"only the effect NoExecute can be tolerated for a time"),
	)
}

func validateSpread(path *field.Path, written []policyv1alpha1.SpreadConstraint) field.ErrorList {
	constraints := make([]policyv1alpha1.SpreadConstraint, len(written))
	for i, c := range written {
		constraints[i] = c.WithDefaults()
	}
	errs := slices.Concat(
		validateList(path, constraints, MaxSpreadConstraints, validateSpreadConstraint),
		check.Unique(path, constraints, func(c *policyv1alpha1.SpreadConstraint) string {
			if c.SpreadByLabel != "" {
				return "spreadByLabel: " + c.SpreadByLabel
			}
			return "spreadByField: " + string(c.SpreadByField)
		}),
	)
	var byField, byCluster bool
	for _, c := range constraints {
		byField = byField || c.SpreadByField != ""
		byCluster = byCluster || c.SpreadByField == policyv1alpha1.SpreadByFieldCluster
	}
	if byField && !byCluster {
		errs = append(errs, field.Required(path, "spreading by region, zone or provider needs a constraint with spreadByField: cluster too"))
	}
	return errs
}

func validateSpreadConstraint(path *field.Path, c *policyv1alpha1.SpreadConstraint) field.ErrorList {
	errs := slices.Concat(
		check.OptionalEnum(path.Child("spreadByField"), c.SpreadByField, policyv1alpha1.SpreadByFieldCluster,
			policyv1alpha1.SpreadByFieldRegion, policyv1alpha1.SpreadByFieldZone, policyv1alpha1.SpreadByFieldProvider),
		check.OptionalFormat(path.Child("spreadByLabel"), c.SpreadByLabel, validation.IsQualifiedName),
		check.Forbid(path.Child("spreadByLabel"), c.SpreadByField != "" && c.SpreadByLabel != "",
			"cannot be set with spreadByField: write two constraints"),
		check.AtLeast(path.Child("minGroups"), c.MinGroups, 1),
	)
	if c.MaxGroups != nil && *c.MaxGroups < *c.MinGroups {
		errs = append(errs, field.Invalid(path.Child("maxGroups"), *c.MaxGroups,
			fmt.Sprintf("must be at least minGroups (%d), or unset for no limit", *c.MinGroups)))
	}
	return errs
}

func validateReplicaScheduling(path *field.Path, s *policyv1alpha1.ReplicaSchedulingStrategy) field.ErrorList {
	if s == nil {
		return nil
	}
	limits := path.Child("replicaLimits")
	return slices.Concat(
		check.Enum(path.Child("replicaSchedulingType"), s.ReplicaSchedulingType,
			policyv1alpha1.ReplicaSchedulingTypeDuplicated, policyv1alpha1.ReplicaSchedulingTypeDivided),
		check.OptionalEnum(path.Child("replicaDivisionPreference"), s.ReplicaDivisionPreference,
			policyv1alpha1.ReplicaDivisionPreferenceAggregated, policyv1alpha1.ReplicaDivisionPreferenceWeighted),
		validateWeights(path.Child("weightPreference"), s.WeightPreference),
		validateList(limits, s.ReplicaLimits, MaxClusterRules, validateReplicaLimit),
		check.Forbid(limits, len(s.ReplicaLimits) > 0 && s.ReplicaSchedulingType == policyv1alpha1.ReplicaSchedulingTypeDuplicated,
			"duplicated replicas have no shares to limit: set replicaSchedulingType to Divided"),
	)
}

func validateWeights(path *field.Path, w *policyv1alpha1.ClusterPreferences) field.ErrorList {
	if w == nil {
		return nil
	}
	return slices.Concat(
		check.OptionalEnum(path.Child("dynamicWeight"), w.DynamicWeight, policyv1alpha1.DynamicWeightByAvailableReplicas),
		validateList(path.Child("staticWeightList"), w.StaticWeightList, MaxClusterRules,
			func(path *field.Path, s *policyv1alpha1.StaticClusterWeight) field.ErrorList {
				return slices.Concat(
					ValidateAffinity(path.Child("targetCluster"), &s.TargetCluster),
					check.AtLeast(path.Child("weight"), &s.Weight, 1),
				)
			}),
	)
}

func validateReplicaLimit(path *field.Path, l *policyv1alpha1.ReplicaLimit) field.ErrorList {
	errs := slices.Concat(
		ValidateAffinity(path.Child("targetCluster"), l.TargetCluster),
		check.AtLeast(path.Child("minReplicas"), l.MinReplicas, 0),
		check.AtLeast(path.Child("maxReplicas"), l.MaxReplicas, 0),
	)
	if l.MinReplicas != nil && l.MaxReplicas != nil && *l.MaxReplicas < *l.MinReplicas {
		errs = append(errs, field.Invalid(path.Child("maxReplicas"), *l.MaxReplicas,
			fmt.Sprintf("must be at least minReplicas (%d)", *l.MinReplicas)))
	}
	return errs
}

func validateWorkloadAffinity(path *field.Path, w *policyv1alpha1.WorkloadAffinity) field.ErrorList {
	if w == nil {
		return nil
	}
	var errs field.ErrorList
	if w.Affinity != nil {
		errs = check.Format(path.Child("affinity", "groupByLabelKey"), w.Affinity.GroupByLabelKey, validation.IsQualifiedName)
	}
	if w.AntiAffinity != nil {
		path, key := path.Child("antiAffinity", "groupByLabelKey"), w.AntiAffinity.GroupByLabelKey
		errs = append(errs, check.Format(path, key, validation.IsQualifiedName)...)
		if w.Affinity != nil && w.Affinity.GroupByLabelKey == key {
			errs = append(errs, field.Invalid(path, key, "one group cannot be kept both together and apart: use another key than affinity's"))
		}
	}
	return errs
}
