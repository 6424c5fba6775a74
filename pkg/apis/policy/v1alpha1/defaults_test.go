package v1alpha1_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skein-dev/skein/internal/testing/apitest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestPropagationDefaults(t *testing.T) {
	const always = "preemption: Never, conflictResolution: Abort, schedulerName: default-scheduler, "
	for name, tc := range map[string]struct{ given, want string }{
		"an empty spec gets no placement": {"", always},
		"what is set stays": {
			"preemption: Always, conflictResolution: Overwrite, schedulerName: mine",
			"preemption: Always, conflictResolution: Overwrite, schedulerName: mine",
		},
		"selectors stay as they were written": {
			"resourceSelectors: [{kind: A}, {kind: B, namespace: bank}]",
			always + "resourceSelectors: [{kind: A}, {kind: B, namespace: bank}]",
		},
		"a ServiceImport brings its dependencies": {
			"resourceSelectors: [{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceImport}]",
			always + "propagateDeps: true, resourceSelectors: [{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceImport}]",
		},
		"another group's ServiceImport does not": {
			"resourceSelectors: [{apiVersion: example.com/v1, kind: ServiceImport}]",
			always + "resourceSelectors: [{apiVersion: example.com/v1, kind: ServiceImport}]",
		},
		"replicaScheduling is divided by weight": {
			"placement: {replicaScheduling: {}}",
			always + "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}}",
		},
		"duplicated replicas get no division": {
			"placement: {replicaScheduling: {replicaSchedulingType: Duplicated}}",
			always + "placement: {replicaScheduling: {replicaSchedulingType: Duplicated}}",
		},
		"spread constraints stay as they were written": {
			"placement: {spreadConstraints: [{maxGroups: 2}, {spreadByLabel: rack, minGroups: 3}]}",
			always + "placement: {spreadConstraints: [{maxGroups: 2}, {spreadByLabel: rack, minGroups: 3}]}",
		},
		"failover is graceful": {
			"failover: {application: {}, cluster: {}}",
			always + `failover: {cluster: {purgeMode: Gracefully},
  application: {decisionConditions: {tolerationSeconds: 300}, purgeMode: Gracefully, gracePeriodSeconds: 600}}`,
		},
		"no toleration stays none, and only Gracefully gets a grace period": {
			"failover: {application: {decisionConditions: {tolerationSeconds: 0}, purgeMode: Never}}",
			always + "failover: {application: {decisionConditions: {tolerationSeconds: 0}, purgeMode: Never}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := apitest.Default(t, apitest.Parse[policyv1alpha1.PropagationPolicy](t, "metadata: {namespace: shop}, spec: {"+tc.given+"}"))
			if diff := cmp.Diff(apitest.Parse[policyv1alpha1.PropagationSpec](t, tc.want), &got.Spec); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestClusterPolicySelectorsStayInEveryNamespace(t *testing.T) {
	got := apitest.Default(t, apitest.Parse[policyv1alpha1.ClusterPropagationPolicy](t, "spec: {resourceSelectors: [{kind: A}]}"))
	if got.Spec.ResourceSelectors[0].Namespace != "" || got.Spec.Preemption != policyv1alpha1.PreemptNever {
		t.Errorf("got %+v, want defaults but no namespace", got.Spec)
	}
}

func TestInABindingSpreadIsByClusterUnlessItIsByLabel(t *testing.T) {
	got := apitest.Parse[policyv1alpha1.Placement](t, "spreadConstraints: [{maxGroups: 2}, {spreadByLabel: rack, minGroups: 0, maxGroups: 0}]")
	got.SetDefaults()
	want := apitest.Parse[policyv1alpha1.Placement](t, "spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 2}, {spreadByLabel: rack, minGroups: 1}]")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
