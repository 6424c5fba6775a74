package tenancy

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestANamespaceHasTheClustersOfAllItsTenants(t *testing.T) {
	var tenants []*fleetv1alpha1.Tenant
	for _, text := range []string{
		"{metadata: {name: named}, spec: {namespaces: [shop, both], clusters: {clusterNames: [a]}}}",
		"{metadata: {name: labelled}, spec: {namespaces: [both], namespaceSelector: {matchLabels: {team: blue}}, clusters: {labelSelector: {matchLabels: {env: b}}}}}",
		"{metadata: {name: by-name-label}, spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: hosts}}, clusters: {exclude: [a]}}}",
	} {
		tenants = append(tenants, fixture.Parse[fleetv1alpha1.Tenant](text))
	}
	var clusters []*clusterv1alpha1.Cluster
	for _, name := range []string{"a", "b", "c"} {
		clusters = append(clusters, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": name}}})
	}
	closed, blue := &fleetv1alpha1.Fleet{Spec: fleetv1alpha1.FleetSpec{NamespacesWithoutTenant: fleetv1alpha1.NoClusters}}, labels.Set{"team": "blue"}
	for _, c := range []struct {
		namespace string
		labels    labels.Set
		fleet     *fleetv1alpha1.Fleet
		want      string
	}{
		{"shop", nil, nil, "[named] a"},
		{"shop", blue, nil, "[labelled named] ab"},
		{"both", blue, closed, "[labelled named] ab"},
		{"other", blue, nil, "[labelled] b"},
		{"hosts", nil, nil, "[by-name-label] bc"},
		{"other", nil, nil, "[] abc"},
		{"other", nil, closed, "[] "},
		{"", nil, closed, "[] abc"},
	} {
		limit := NewRules(tenants, c.fleet).Limit(c.namespace, c.labels)
		got := fmt.Sprint(limit.Tenants(), " ")
		for _, cluster := range limit.Allowed(clusters) {
			got += cluster.Name
		}
		if got != c.want {
			t.Errorf("namespace %q with %v, closed %t: got %q, want %q", c.namespace, c.labels, c.fleet != nil, got, c.want)
		}
	}
}
