package migrate

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestKarmadaIsFoundInAnyNamespace(t *testing.T) {
	renewed := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	source := karmada(t,
		object("coordination.k8s.io/v1", "Lease", "namespace: control, name: karmada-controller-manager", "spec: {leaseDurationSeconds: 15, renewTime: '2026-01-01T00:00:00.000000Z'}"),
		object("v1", "Namespace", "name: control", ""), object("v1", "Secret", "namespace: control, name: certificates", ""),
		object("apiregistration.k8s.io/v1", "APIService", "name: v1alpha1.cluster.karmada.io", "spec: {service: {namespace: default, name: aggregated}}"),
		object("v1", "Service", "namespace: default, name: aggregated", ""), object("v1", "Service", "namespace: default, name: web", ""))
	if !source.running(renewed.Add(time.Second)) || source.running(renewed.Add(time.Minute)) {
		t.Error("Karmada must count as running exactly while its Lease lasts")
	}
	selection, err := Select(t.Context(), source, Inventory{})
	if err != nil || len(selection.Objects) != 1 || selection.Objects[0].GetName() != "web" {
		t.Errorf("got %v and %v, want only the user's Service", selection, err)
	}
}

func TestWhatADefaultKarmadaIgnoresIsListed(t *testing.T) {
	taint := func(key string) string { return "taints: [{key: " + key + ", effect: NoExecute}]" }
	source := karmada(t,
		cluster("a", taint("maintenance")), cluster("b", taint("cluster.karmada.io/not-ready")), policy("plain", ""),
		policy("greedy", "preemption: Always, placement: {workloadAffinity: {affinity: {groupByLabelKey: app}}},"),
		object("policy.karmada.io/v1alpha1", "ClusterTaintPolicy", "name: evict", "spec: {"+taint("down")+"}"),
		object("policy.karmada.io/v1alpha1", "FederatedResourceQuota", "namespace: shop, name: budget", "spec: {overall: {cpu: 1}}"))
	want := []string{
		"Cluster a: its NoExecute", "ClusterTaintPolicy evict: it adds", "FederatedResourceQuota shop/budget: its overall",
		"PropagationPolicy shop/greedy: with preemption", "PropagationPolicy shop/greedy: its workload affinity",
	}
	got := source.activations()
	if !slices.EqualFunc(got, want, func(n Notice, prefix string) bool { return strings.HasPrefix(n.Key.Title()+": "+n.Reason, prefix) }) {
		t.Errorf("got %v, want %q", got, want)
	}
}

func TestADefaultThatOnlyOneSideHasIsNoDifference(t *testing.T) {
	set := func(strategy string) string {
		return object("apps/v1", "StatefulSet", "namespace: shop, name: db", "spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0, "+strategy+"}}}")
	}
	for strategy, differences := range map[string]int{"maxUnavailable: 1": 0, "maxUnavailable: 2": 1} {
		karmadas, skeins := inventory(t, set("")), inventory(t, set(strategy))
		key := karmadas.keys()[0]
		if fields, err := compare(t.Context(), karmadas[key], skeins[key]); err != nil || len(fields) != differences {
			t.Errorf("with %s, got %q and %v", strategy, fields, err)
		}
	}
}
