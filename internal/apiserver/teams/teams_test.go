package teams

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestATeamReachesOnlyDiscoveryAndReadsInANamespaceOfAMember(t *testing.T) {
	for want, paths := range map[bool][]string{
		true: {
			"/version", "/api", "/api/v1", "/apis", "/apis/apps/v1", "/openapi/v3/apis/apps/v1", "/api/v1/namespaces/shop",
			"/api/v1/namespaces/shop/pods", "/api/v1/namespaces/shop/pods/web/log", "/apis/apps/v1/namespaces/shop/deployments/web/scale",
		},
		false: {
			"", "/", "/metrics", "/logs", "/debug/pprof", "/api/v1/nodes", "/api/v1/pods", "/api/v1/namespaces", "/api/v1/nodes/a/proxy",
			"/api/v1/namespaces/shop/pods/web/exec", "/api/v1/namespaces/shop/pods/web/proxy", "/api/v1/namespaces/shop/services/web/proxy/log",
			"/api/v1/namespaces/shop/pods/web/log/more", "/api/v1/proxy/namespaces/shop/pods/web", "/api/v1/namespaces/shop/../other/pods",
			"/api/v1/namespaces//pods", "/api/v1/namespaces/shop/secrets", "/api/v1/namespaces/skein-system/pods", "/openapi/../api/v1/secrets", "/apis/work.karmada.io/v1alpha1/namespaces/shop/works",
		},
	} {
		for _, path := range paths {
			if _, ok := parseRead(path); ok != want {
				t.Errorf("%q: allowed is %t", path, ok)
			}
		}
	}
}

func TestATeamsClusterHasNoAddressAndNamesNoCredential(t *testing.T) {
	cluster := fixture.Parse[clusterv1alpha1.Cluster](`
metadata: {name: east, labels: {env: test}, annotations: {kubectl.kubernetes.io/last-applied-configuration: hidden}, managedFields: [{manager: hidden}]}
spec: {syncMode: Push, region: eu, apiEndpoint: hidden, proxyURL: hidden, proxyHeader: {a: hidden}, secretRef: {name: hidden}, impersonatorSecretRef: {name: hidden}}
status: {kubernetesVersion: v1.34.0, conditions: [{type: Ready, status: "False", reason: Down, message: hidden}]}`)
	shown, err := json.Marshal(narrowCluster(cluster))
	if err != nil || strings.Contains(string(shown), "hidden") {
		t.Errorf("%v: %s", err, shown)
	}
	for _, want := range []string{`"env":"test"`, `"region":"eu"`, "v1.34.0", `"reason":"Down"`} {
		if !strings.Contains(string(shown), want) {
			t.Errorf("no %s in %s", want, shown)
		}
	}
	if cluster.Status.Conditions[0].Message != "hidden" {
		t.Error("the cached Cluster was changed")
	}
}
