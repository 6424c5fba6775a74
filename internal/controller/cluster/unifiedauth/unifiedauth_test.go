package unifiedauth_test

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/controller/cluster/unifiedauth"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	impersonator = "impersonatorSecretRef: {namespace: skein-system, name: impersonator}"
	// users prints the names in the ClusterRole's rule for users.
	users = `{.spec.workload.manifests[0].rules[?(@.resources[0]=="users")].resourceNames[*]}`
)

func workOf(cluster string) string { return "works/karmada-es-" + cluster + "/skein-impersonator" }

func cluster(name, spec string) string {
	return manifest.Cluster(name, spec) + manifest.Namespace("karmada-es-"+name)
}

// mayUseProxy lets a user use the proxy of one cluster.
func mayUseProxy(user, cluster string) string {
	return manifest.Object("rbac.authorization.k8s.io/v1", "ClusterRole", user,
		"rules: [{apiGroups: [cluster.karmada.io], resources: [clusters/proxy], resourceNames: ["+cluster+"], verbs: [get]}]") +
		manifest.Object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", user,
			"roleRef: {kind: ClusterRole, name: "+user+"}, subjects: [{kind: User, name: "+user+"}]")
}

func newHub(t *testing.T) (h *fakehub.Hub, run func()) {
	t.Helper()
	t.Parallel()
	h = fakehub.New(t)
	h.Fleet.Apply(cluster("east", impersonator))
	h.Host.Apply(mayUseProxy("alice", "east"))
	r, err := unifiedauth.New(h.Cache, h.Config.Host)
	if err != nil {
		t.Fatal(err)
	}
	return h, func() { h.Run(r.Run) }
}

func TestAMembersImpersonatorActsAsThoseWhoMayUseItsProxy(t *testing.T) {
	h, run := newHub(t)
	run()
	h.Fleet.Apply(cluster("west", impersonator))
	h.Host.Apply(mayUseProxy("bob", "west"))
	h.Fleet.Await(workOf("east"), users, "alice skein:administrator")
	h.Fleet.Await(workOf("west"), users, "bob skein:administrator")
	h.Fleet.Want(workOf("east"), "{.spec.workload.manifests[1].subjects[*].name}", "skein-"+string(h.Cache.UID)+"-impersonator")
	h.Fleet.WantRequests("update works karmada-es-east", 0)

	h.Host.Delete("clusterrolebindings/alice")
	h.Fleet.Await(workOf("east"), users, "skein:administrator")
	h.Host.Patch("clusterroles/bob", "rules: []")
	h.Fleet.Await(workOf("west"), users, "skein:administrator")
}

func TestNothingIsWrittenFromAPartOfTheHostsRBAC(t *testing.T) {
	h, run := newHub(t)
	answer := h.Host.Delay("watch clusterroles")
	run()
	h.Host.AwaitRequests("watch clusterrolebindings", 1)
	h.Host.AwaitRequests("watch clusterroles", 1)
	answer()
	h.Fleet.AwaitPresent(workOf("east"))
	if first := h.Fleet.Requests("create works")[0]; !strings.Contains(first.Body, "alice") {
		t.Errorf("The first Work lacks a user: %s", first.Body)
	}
}

func TestAnEditedWorkIsRepairedAndItGoesWithTheImpersonator(t *testing.T) {
	h, run := newHub(t)
	run()
	h.Fleet.AwaitPresent(workOf("east"))
	h.Fleet.Patch(workOf("east"), "spec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap}]}}")
	h.Fleet.Await(workOf("east"), users, "alice skein:administrator")

	h.Fleet.Patch("clusters/east", "spec: {impersonatorSecretRef: null}")
	h.Fleet.AwaitContaining(workOf("east"), "{.metadata.deletionTimestamp}", "T")
}

func TestTheImpersonatorIsInTheNamespaceOfItsCredentialOrElseInKubeSystem(t *testing.T) {
	const namespace = "{.spec.workload.manifests[1].subjects[*].namespace}"
	h, run := newHub(t)
	h.Host.Apply(manifest.Object("v1", "Secret", "impersonator, namespace: skein-system", "data: {token: dG9rZW4=}"))
	run()
	h.Fleet.Await(workOf("east"), namespace, "kube-system")
	h.Host.Patch("secrets/skein-system/impersonator", "data: {namespace: dG9vbHM=}")
	h.Fleet.Await(workOf("east"), namespace, "tools")
}
