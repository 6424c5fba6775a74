package cluster

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func cluster(t *testing.T, spec string) *clusterv1alpha1.Cluster {
	t.Helper()
	return apitest.Parse[clusterv1alpha1.Cluster](t, "metadata: {name: member1}, spec: {"+spec+"}")
}

func TestSoundClustersAreAccepted(t *testing.T) {
	for _, spec := range []string{
		"syncMode: Pull",
		"syncMode: Push, apiEndpoint: 'https://member.example:6443/k8s', secretRef: {namespace: skein-system, name: member1}",
		"syncMode: Push, proxyURL: 'socks5://ann:pw@proxy.example', proxyHeader: {X-Team: 'a,b'}",
		"syncMode: Push, provider: acme, region: eu, zones: [eu-1, eu-2]",
		"syncMode: Push, taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoExecute}]",
	} {
		if errs := ValidateCluster(cluster(t, spec)); len(errs) > 0 {
			t.Errorf("%s: %v", spec, errs)
		}
	}
}

func TestABadClusterIsRefusedAtItsField(t *testing.T) {
	apitest.WantErrors(t, ValidateCluster(cluster(t, "")), "spec.syncMode")
	for _, tc := range []struct{ path, spec string }{
		{"apiEndpoint", "apiEndpoint: 'http://member.example'"},
		{"apiEndpoint", "apiEndpoint: 'member.example:6443'"},
		{"apiEndpoint", "apiEndpoint: 'https://:6443'"},
		{"apiEndpoint", "apiEndpoint: 'https://ann:hunter2@member.example'"},
		{"proxyURL", "proxyURL: 'ftp://ann:hunter2@proxy.example'"},
		{"proxyHeader", "proxyHeader: {Authorization: hunter2}"},
		{"proxyHeader", "proxyURL: 'http://proxy.example', proxyHeader: {'a b': hunter2}"},
		{"secretRef.namespace", "secretRef: {namespace: kube-system, name: a}"},
		{"secretRef.name", "secretRef: {namespace: skein-system}"},
		{"impersonatorSecretRef.namespace", "impersonatorSecretRef: {name: a}"},
		{"region", "region: 'north pole'"},
		{"zone", "zone: a, zones: [b]"},
		{"zones[0]", "zones: ['']"},
		{"zones[1]", "zones: [a, a]"},
		{"taints[0].key", "taints: [{effect: NoSchedule}]"},
		{"taints[0].effect", "taints: [{key: a, effect: PreferNoSchedule}]"},
		{"taints[1]", "taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]"},
		{"resourceModels[0].ranges[0].max", "resourceModels: [{ranges: [{name: cpu, min: 2, max: 1}]}]"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			errs := ValidateCluster(cluster(t, "syncMode: Push, "+tc.spec))
			apitest.WantErrors(t, errs, "spec."+tc.path)
			if len(errs) > 0 && strings.Contains(errs[0].Error(), "hunter2") {
				t.Errorf("%v quotes a password", errs[0])
			}
		})
	}
}

func TestANameMustMakeAValidExecutionNamespace(t *testing.T) {
	c := cluster(t, "syncMode: Push")
	c.Name = strings.Repeat("a", 52)
	apitest.WantErrors(t, ValidateCluster(c))
	for _, c.Name = range []string{strings.Repeat("a", 53), "a.b", "A"} {
		apitest.WantErrors(t, ValidateCluster(c), "metadata.name")
	}
}

func TestAnIDCanBeSetOnce(t *testing.T) {
	apitest.WantErrors(t, ValidateClusterChange(cluster(t, "id: a"), cluster(t, "")))
	apitest.WantErrors(t, ValidateClusterChange(cluster(t, "id: b"), cluster(t, "id: a")), "spec.id")
	apitest.WantErrors(t, ValidateClusterChange(cluster(t, ""), cluster(t, "id: a")), "spec.id")
}

func TestOnlyAClusterThatIsNotReadyIsReplacedAndOnlyByName(t *testing.T) {
	replacing := func(id, former string) *clusterv1alpha1.Cluster {
		return apitest.Parse[clusterv1alpha1.Cluster](t, "metadata: {annotations: {fleet.skein.dev/replaces: "+former+"}}, spec: {id: '"+id+"'}")
	}
	ready := apitest.Parse[clusterv1alpha1.Cluster](t, "spec: {id: a}, status: {conditions: [{type: Ready, status: 'True'}]}")
	apitest.WantErrors(t, ValidateClusterChange(replacing("b", "a"), cluster(t, "id: a")))
	apitest.WantErrors(t, ValidateClusterChange(replacing("b", "a"), ready), "spec.id")
	apitest.WantErrors(t, ValidateClusterChange(replacing("b", "earlier"), cluster(t, "id: a")), "spec.id")
	apitest.WantErrors(t, ValidateClusterChange(replacing("", "a"), cluster(t, "id: a")), "spec.id")
}
