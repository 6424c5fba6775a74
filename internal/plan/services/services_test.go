package services

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	"sigs.k8s.io/yaml"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRolesGoToTheNamedClustersOrToAll(t *testing.T) {
	clusters := *parse[[]*clusterv1alpha1.Cluster](t,
		"[{metadata: {name: b}}, {metadata: {name: a}}, {metadata: {name: leaving, deletionTimestamp: '2020-01-01T00:00:00Z'}}]")
	for spec, want := range map[string]string{
		"types: [CrossCluster]": "{[a b] [a b]}",
		"types: [LoadBalancer]": "{[] []}",
		"types: [CrossCluster], providerClusters: [{name: a}], consumerClusters: [{name: absent}]": "{[a] []}",
		"types: [CrossCluster], serviceProvisionClusters: [b], serviceConsumptionClusters: [a]":    "{[b] [a]}",
		"types: [CrossCluster], serviceProvisionClusters: [b], providerClusters: [{name: a}]":      "{[a] [a b]}",
	} {
		if got := fmt.Sprint(RolesOf(parse[networkingv1alpha1.MultiClusterService](t, "spec: {"+spec+"}"), clusters)); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestADerivedServiceHasItsImportsShape(t *testing.T) {
	for spec, want := range map[string]string{
		"type: ClusterSetIP, ports: [{name: http, port: 80}]":          "ports: [{name: http, port: 80, targetPort: 80, protocol: TCP}]",
		"type: Headless, ipFamilies: [IPv6]":                           "{clusterIP: None, ipFamilies: [IPv6]}",
		"ipFamilies: [IPv6, IPv4], sessionAffinity: ClientIP, ips: []": "{ipFamilyPolicy: PreferDualStack, sessionAffinity: ClientIP}",
	} {
		got := Derive(parse[mcsv1beta1.ServiceImport](t, "{metadata: {name: web}, spec: {"+spec+"}}"))
		if got.Name != "derived-web" || !equality.Semantic.DeepEqual(&got.Spec, parse[corev1.ServiceSpec](t, want)) {
			t.Errorf("%s: got %s with %v, want %s", spec, got.Name, got.Spec, want)
		}
	}
}
