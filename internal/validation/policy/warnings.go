package policy

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// PropagatorWarnings names the fields of a valid propagation policy that are deprecated or have no effect.
// They are not errors, since the policy still has one clear meaning.
func PropagatorWarnings(policy policyv1alpha1.Propagator) []string {
	spec := policy.GetSpec()
	warnings := selectorWarnings(spec.ResourceSelectors)
	if ptr.Deref(spec.Association, false) {
		warnings = append(warnings, "spec.association: is deprecated and has no effect; to send dependencies, set spec.propagateDeps")
	}
	if f := spec.Failover; f != nil {
		if a := f.Application; a != nil {
			warnings = append(warnings, purgeWarnings("spec.failover.application", a.PurgeMode, a.StatePreservation)...)
		}
		if c := f.Cluster; c != nil {
			warnings = append(warnings, purgeWarnings("spec.failover.cluster", c.PurgeMode, c.StatePreservation)...)
		}
	}
	for i, t := range spec.Placement.ClusterTolerations {
		if t.Key == "" && t.Operator != corev1.TolerationOpExists {
			warnings = append(warnings, fmt.Sprintf("spec.placement.clusterTolerations[%d].key: is empty, so a taint of any key is tolerated "+
				"if its value is %q; name a key, or set operator to Exists", i, t.Value))
		}
	}
	if warning := weightWarning(spec.Placement.ReplicaScheduling); warning != "" {
		warnings = append(warnings, "spec.placement.replicaScheduling."+warning)
	}
	return warnings
}

func purgeWarnings(path string, mode policyv1alpha1.PurgeMode, state *policyv1alpha1.StatePreservation) (warnings []string) {
	if mode != mode.Canonical() {
		warnings = append(warnings, fmt.Sprintf("%s.purgeMode: %s is deprecated; use %s", path, mode, mode.Canonical()))
	}
	if state != nil && mode.Canonical() != policyv1alpha1.PurgeModeDirectly {
		warnings = append(warnings, path+".statePreservation: has no effect unless purgeMode is Directly")
	}
	return warnings
}

func weightWarning(s *policyv1alpha1.ReplicaSchedulingStrategy) string {
	if s == nil {
		return ""
	}
	duplicated := s.ReplicaSchedulingType == policyv1alpha1.ReplicaSchedulingTypeDuplicated
	aggregated := s.ReplicaDivisionPreference == policyv1alpha1.ReplicaDivisionPreferenceAggregated
	switch w := s.WeightPreference; {
	case duplicated && aggregated:
		return "replicaDivisionPreference: has no effect unless replicaSchedulingType is Divided"
	case w == nil:
		return ""
	case duplicated:
		return "weightPreference: has no effect unless replicaSchedulingType is Divided"
	case aggregated:
		return "weightPreference: has no effect unless replicaDivisionPreference is Weighted"
	case w.DynamicWeight != "" && len(w.StaticWeightList) > 0:
		return "weightPreference.staticWeightList: has no effect while dynamicWeight is set"
	}
	return ""
}

// OverriderWarnings names the fields of a valid override policy that are deprecated or have no effect.
func OverriderWarnings(policy policyv1alpha1.Overrider) []string {
	spec := policy.GetSpec()
	warnings := selectorWarnings(spec.ResourceSelectors)
	if spec.TargetCluster != nil {
		warnings = append(warnings, "spec.targetCluster: deprecated; use spec.overrideRules[].targetCluster")
	}
	if hasTopLevelOverriders(spec) {
		warnings = append(warnings, "spec.overriders: deprecated; use spec.overrideRules[].overriders")
	}
	warnings = append(warnings, nullWarnings(specPath.Child("overriders"), &spec.Overriders)...)
	for i := range spec.OverrideRules {
		warnings = append(warnings, nullWarnings(specPath.Child("overrideRules").Index(i).Child("overriders"), &spec.OverrideRules[i].Overriders)...)
	}
	return warnings
}

// nullWarnings names the patches that write a null. Once decoded, a value that is null looks the same as one that was forgotten.
func nullWarnings(path *field.Path, o *policyv1alpha1.Overriders) (warnings []string) {
	warn := func(path *field.Path, operator policyv1alpha1.OverriderOperator, value apiextensionsv1.JSON) {
		if len(value.Raw) == 0 && operator != policyv1alpha1.OverriderOpRemove {
			warnings = append(warnings, fmt.Sprintf("%s: is null or missing, so the patch writes null", path.Child("value")))
		}
	}
	for i, p := range o.Plaintext {
		warn(path.Child("plaintext").Index(i), p.Operator, p.Value)
	}
	for i, document := range o.FieldOverrider {
		for j, p := range document.JSON {
			warn(path.Child("fieldOverrider").Index(i).Child("json").Index(j), p.Operator, p.Value)
		}
		for j, p := range document.YAML {
			warn(path.Child("fieldOverrider").Index(i).Child("yaml").Index(j), p.Operator, p.Value)
		}
	}
	return warnings
}

func selectorWarnings(selectors []policyv1alpha1.ResourceSelector) []string {
	var warnings []string
	for i, s := range selectors {
		if s.Name != "" && s.LabelSelector != nil {
			warnings = append(warnings, fmt.Sprintf("%s: has no effect while name is set", selectorsPath.Index(i).Child("labelSelector")))
		}
	}
	return warnings
}
