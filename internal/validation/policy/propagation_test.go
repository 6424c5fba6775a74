package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const configMaps = "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], "

func propagationPolicy(t *testing.T, spec string) *policyv1alpha1.PropagationPolicy {
	t.Helper()
	return apitest.Default(t, apitest.Parse[policyv1alpha1.PropagationPolicy](t, "metadata: {name: p, namespace: shop}, spec: {"+spec+"}"))
}

func TestSoundPropagationPoliciesAreAccepted(t *testing.T) {
	for _, spec := range []string{
		configMaps,
		"resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}], preemption: Always",
		configMaps + "activationPreference: Lazy, conflictResolution: Overwrite, statusAggregation: WeakestMember, dependentOverrides: [a.b]",
		configMaps + "conflictResolution: AdoptIfIdentical, driftPolicy: Report, disruptionBudget: {maxUnavailable: 25%}",
		configMaps + "schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: high}",
		configMaps + "suspension: {dispatching: true, dispatchingOnClusters: {}}",
		configMaps + "propagateDeps: true, failover: {application: {decisionConditions: {tolerationSeconds: 0}, purgeMode: Never}}",
		configMaps + "failover: {cluster: {statePreservation: {rules: [{aliasLabelName: a.io/b, jsonPath: '{.a[0].b}'}]}}}",
		configMaps + `placement: {clusterAffinity: {expression: 'cluster.region == "eu"'}}`,
		configMaps + "placement: {clusterTolerations: [{operator: Exists}, {key: a, value: b}, {key: a, tolerationSeconds: 5}, {effect: NoSchedule}]}",
		configMaps + "propagateDeps: true, failover: {application: {purgeMode: Graciously, gracePeriodSeconds: 9}, cluster: {purgeMode: Immediately}}",
		configMaps + "placement: {spreadConstraints: [{spreadByField: zone, minGroups: 2}, {maxGroups: 4}]}",
		configMaps + "placement: {spreadConstraints: [{spreadByLabel: zone}]}",
		configMaps + "placement: {replicaScheduling: {replicaLimits: [{minReplicas: 0, maxReplicas: 0}]}}",
		configMaps + `placement: {clusterAffinities: [{affinityName: a, overflowAffinities: [{affinityName: b}]}],
  replicaScheduling: {replicaDivisionPreference: Aggregated}}`,
		configMaps + `placement: {clusterAffinities: [{affinityName: a, overflowAffinities: [{affinityName: b}]}],
  replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}}`,
	} {
		if errs := ValidatePropagator(propagationPolicy(t, spec)); len(errs) > 0 {
			t.Errorf("%s: %v", spec, errs)
		}
	}
}

func TestABadSelectorIsRefusedAtItsField(t *testing.T) {
	for _, tc := range []struct{ path, selectors string }{
		{"", ""},
		{"[0].kind", "{apiVersion: v1}"},
		{"[0].apiVersion", "{kind: A}"},
		{"[0].apiVersion", "{apiVersion: apps/, kind: A}"},
		{"[0].apiVersion", "{apiVersion: a/b/c, kind: A}"},
		{"[1].namespace", "{apiVersion: v1, kind: A}, {apiVersion: v1, kind: A, namespace: bank}"},
		{"[0].labelSelector.matchExpressions[0].values", "{apiVersion: v1, kind: A, labelSelector: {matchExpressions: [{key: a, operator: In}]}}"},
		{"", strings.Repeat("{apiVersion: v1, kind: A},", MaxResourceSelectors+1)},
	} {
		t.Run(tc.path, func(t *testing.T) {
			errs := ValidatePropagator(propagationPolicy(t, "resourceSelectors: ["+tc.selectors+"]"))
			apitest.WantErrors(t, errs, "spec.resourceSelectors"+tc.path)
		})
	}
}

func TestABadSettingIsRefusedAtItsField(t *testing.T) {
	const application = "propagateDeps: true, failover: {application: "
	for _, tc := range []struct{ path, spec string }{
		{"resourceSelectors[0].name", "preemption: Always"},
		{"preemption", "preemption: Sometimes"},
		{"conflictResolution", "conflictResolution: abort"},
		{"driftPolicy", "driftPolicy: Ignore"},
		{"disruptionBudget.maxUnavailable", "disruptionBudget: {}"},
		{"disruptionBudget.maxUnavailable", "disruptionBudget: {maxUnavailable: 0%}"},
		{"disruptionBudget.maxUnavailable", "disruptionBudget: {maxUnavailable: 101%}"},
		{"disruptionBudget.maxUnavailable", "disruptionBudget: {maxUnavailable: '2'}"},
		{"activationPreference", "activationPreference: Eager"},
		{"statusAggregation", "statusAggregation: Mean"},
		{"dependentOverrides[0]", "dependentOverrides: [shop/images]"},
		{"schedulePriority.priorityClassSource", "schedulePriority: {priorityClassName: high}"},
		{"schedulePriority.priorityClassName", "schedulePriority: {priorityClassSource: KubePriorityClass}"},
		{"suspension.dispatchingOnClusters", "suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [a]}}"},
		{"propagateDeps", "failover: {application: {}}"},
		{"failover.application.decisionConditions.tolerationSeconds", application + "{decisionConditions: {tolerationSeconds: -1}}}"},
		{"failover.application.purgeMode", application + "{purgeMode: Soon}}"},
		{"failover.application.gracePeriodSeconds", application + "{gracePeriodSeconds: 0}}"},
		{"failover.application.gracePeriodSeconds", application + "{purgeMode: Directly, gracePeriodSeconds: 9}}"},
		{"failover.application.statePreservation.rules", application + "{statePreservation: {}}}"},
		{"failover.cluster.purgeMode", "failover: {cluster: {purgeMode: Never}}"},
		{"failover.cluster.statePreservation.rules[0].jsonPath", "failover: {cluster: {statePreservation: {rules: [{aliasLabelName: a, jsonPath: '{.a'}]}}}"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			apitest.WantErrors(t, ValidatePropagator(propagationPolicy(t, configMaps+tc.spec)), "spec."+tc.path)
		})
	}
}

func TestABadPlacementIsRefusedAtItsField(t *testing.T) {
	const (
		requirement = "clusterAffinity: {fieldSelector: {matchExpressions: "
		byCapacity  = "replicaScheduling: {replicaDivisionPreference: Aggregated}, "
	)
	for _, tc := range []struct{ path, placement string }{
		{"clusterAffinity.labelSelector.matchLabels", "clusterAffinity: {labelSelector: {matchLabels: {'a b': c}}}"},
		{"clusterAffinity.fieldSelector.matchExpressions[0].key", requirement + "[{key: planet, operator: In, values: [a]}]}}"},
		{"clusterAffinity.fieldSelector.matchExpressions[0].operator", requirement + "[{key: zone, operator: Gt, values: [a]}]}}"},
		{"clusterAffinity.fieldSelector.matchExpressions[0].values", requirement + "[{key: zone, operator: NotIn}]}}"},
		{"clusterAffinity.expression", "clusterAffinity: {expression: 'cluster.'}"},
		{"clusterAffinities", "clusterAffinity: {}, clusterAffinities: [{affinityName: a}]"},
		{"clusterAffinities[1]", "clusterAffinities: [{affinityName: eu}, {affinityName: eu}]"},
		{"clusterAffinities[0].affinityName", "clusterAffinities: [{}]"},
		{"clusterAffinities[0].affinityName", "clusterAffinities: [{affinityName: " + strings.Repeat("a", 33) + "}]"},
		{"clusterAffinities[0].expression", "clusterAffinities: [{affinityName: a, expression: '1 + 1'}]"},
		{"clusterAffinities[0].overflowAffinities", "replicaScheduling: {}, clusterAffinities: [{affinityName: a, overflowAffinities: [{affinityName: b}]}]"},
		{"clusterAffinities[0].overflowAffinities[0].affinityName", byCapacity + "clusterAffinities: [{affinityName: a, overflowAffinities: [{}]}]"},
		{"clusterTolerations[0].key", "clusterTolerations: [{key: 'a b'}]"},
		{"clusterTolerations[0].operator", "clusterTolerations: [{key: a, operator: In}]"},
		{"clusterTolerations[0].value", "clusterTolerations: [{key: a, operator: Exists, value: b}]"},
		{"clusterTolerations[0].effect", "clusterTolerations: [{key: a, effect: NoEntry}]"},
		{"clusterTolerations[0].tolerationSeconds", "clusterTolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 1}]"},
		{"spreadConstraints", "spreadConstraints: [{spreadByField: region}]"},
		{"spreadConstraints[1]", "spreadConstraints: [{}, {spreadByField: cluster}]"},
		{"spreadConstraints[1].spreadByField", "spreadConstraints: [{}, {spreadByField: rack}]"},
		{"spreadConstraints[0].spreadByLabel", "spreadConstraints: [{spreadByField: cluster, spreadByLabel: row}]"},
		{"spreadConstraints[0].minGroups", "spreadConstraints: [{minGroups: -1}]"},
		{"spreadConstraints[0].maxGroups", "spreadConstraints: [{minGroups: 5, maxGroups: 4}]"},
		{"spreadConstraints[0].maxGroups", "spreadConstraints: [{maxGroups: -1}]"},
		{"replicaScheduling.replicaSchedulingType", "replicaScheduling: {replicaSchedulingType: Split}"},
		{"replicaScheduling.replicaDivisionPreference", "replicaScheduling: {replicaDivisionPreference: Even}"},
		{"replicaScheduling.weightPreference.dynamicWeight", "replicaScheduling: {weightPreference: {dynamicWeight: CPU}}"},
		{"replicaScheduling.weightPreference.staticWeightList[0].weight", "replicaScheduling: {weightPreference: {staticWeightList: [{}]}}"},
		{"replicaScheduling.replicaLimits", "replicaScheduling: {replicaSchedulingType: Duplicated, replicaLimits: [{maxReplicas: 1}]}"},
		{"replicaScheduling.replicaLimits[0].minReplicas", "replicaScheduling: {replicaLimits: [{minReplicas: -1}]}"},
		{"replicaScheduling.replicaLimits[0].maxReplicas", "replicaScheduling: {replicaLimits: [{minReplicas: 2, maxReplicas: 1}]}"},
		{"workloadAffinity.affinity.groupByLabelKey", "workloadAffinity: {affinity: {}}"},
		{"workloadAffinity.antiAffinity.groupByLabelKey", "workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: a}}"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			errs := ValidatePropagator(propagationPolicy(t, configMaps+"placement: {"+tc.placement+"}"))
			apitest.WantErrors(t, errs, "spec.placement."+tc.path)
		})
	}
}

func TestAClusterPolicyMaySelectInAnyNamespace(t *testing.T) {
	policy := apitest.Parse[policyv1alpha1.ClusterPropagationPolicy](t,
		"metadata: {name: p}, spec: {resourceSelectors: [{apiVersion: v1, kind: A, namespace: bank}, {apiVersion: v1, kind: B}]}")
	apitest.WantErrors(t, ValidatePropagator(apitest.Default(t, policy)))
}

func TestAnOversizedPolicyGetsOneError(t *testing.T) {
	policy := propagationPolicy(t, "preemption: Sometimes")
	policy.Spec.DependentOverrides = []string{strings.Repeat("a", MaxSpecBytes)}
	apitest.WantErrors(t, ValidatePropagator(policy), "spec")
}

func TestTheSchedulerCannotBeChanged(t *testing.T) {
	old := propagationPolicy(t, configMaps+"schedulerName: mine")
	apitest.WantErrors(t, ValidatePropagatorChange(propagationPolicy(t, configMaps), old), "spec.schedulerName")
	apitest.WantErrors(t, ValidatePropagatorChange(propagationPolicy(t, configMaps+"schedulerName: mine, priority: 1"), old))
}

func TestFieldsWithoutEffectDrawAWarning(t *testing.T) {
	const scheduling = "spec.placement.replicaScheduling."
	for spec, want := range map[string][]string{
		"placement: {replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}}": nil,
		"failover: {cluster: {statePreservation: {rules: []}}}":                                  {"spec.failover.cluster.statePreservation"},
		"failover: {application: {purgeMode: Immediately, statePreservation: {rules: []}}}":      {"spec.failover.application.purgeMode"},
		"placement: {clusterTolerations: [{operator: Exists}, {effect: NoSchedule}]}":            {"spec.placement.clusterTolerations[1].key"},
		"association: true, failover: {}":                                                        {"spec.association"},
		"resourceSelectors: [{name: a, labelSelector: {}}]":                                      {"spec.resourceSelectors[0].labelSelector"},

		"placement: {replicaScheduling: {replicaSchedulingType: Duplicated, weightPreference: {}}}":     {scheduling + "weightPreference"},
		"placement: {replicaScheduling: {replicaDivisionPreference: Aggregated, weightPreference: {}}}": {scheduling + "weightPreference"},
		"placement: {replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas, staticWeightList: [{weight: 1}]}}}": {
			scheduling + "weightPreference.staticWeightList",
		},
	} {
		if got := warnedFields(PropagatorWarnings(propagationPolicy(t, spec))); !slices.Equal(got, want) {
			t.Errorf("%s: warned of %v, want %v", spec, got, want)
		}
	}
}

func warnedFields(warnings []string) []string {
	var paths []string
	for _, warning := range warnings {
		path, _, _ := strings.Cut(warning, ": ")
		paths = append(paths, path)
	}
	return paths
}
