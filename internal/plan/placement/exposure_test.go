package placement

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestAServiceGoesWhereItIsSharedOrImported(t *testing.T) {
	service := func(name string) string {
		return "{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: " + name + "}}"
	}
	shared := func(roles string) string {
		return "{apiVersion: networking.karmada.io/v1alpha1, kind: MultiClusterService, spec: {types: [CrossCluster], " + roles + "}}"
	}
	const (
		imported = "{apiVersion: multicluster.x-k8s.io/v1beta1, kind: ServiceImport, metadata: {namespace: shop, name: web}}"
		imports  = `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: shop, name: p},
			spec: {` + toB + ` resourceSelectors: [{apiVersion: multicluster.x-k8s.io/v1beta1, kind: ServiceImport}]}}`
	)
	for _, tc := range []struct {
		steps    []string
		of, want string
	}{
		{[]string{service("web"), shared("")}, "web", "a,b"},
		{[]string{service("web"), shared(""), shared("providerClusters: [{name: a}], consumerClusters: [{name: absent}]")}, "web", "a"},
		{[]string{imported, imports, service("derived-web")}, "derived-web", "b"},
	} {
		w := newWorld()
		w.clusters[1].Status = *fixture.Parse[clusterv1alpha1.ClusterStatus](
			"apiEnablements: [{groupVersion: multicluster.x-k8s.io/v1beta1, resources: [{name: serviceimports, kind: ServiceImport}]}]")
		for _, step := range tc.steps {
			w.play(t, step)
		}
		if got := w.describe(tc.of); got != tc.want {
			t.Errorf("after %q: got %q, want %q", tc.steps, got, tc.want)
		}
	}
}
