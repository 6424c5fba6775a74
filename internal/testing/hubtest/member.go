package hubtest

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Member describes a Push member. It has one ready node, named node-0.
type Member struct {
	Name string
	// Labels are its Cluster's.
	Labels map[string]string
	// CPU and Memory are the node's, and by default 16 and 64Gi.
	CPU, Memory string
}

// Member returns the server of a member that has joined.
func (h *Hub) Member(name string) *Server {
	h.t.Helper()
	if h.members[name] == nil {
		h.t.Fatalf("The hub has no member %q: give it to Start or Join", name)
	}
	return h.members[name].For(h.t, h.Namespace)
}

// Join adds a member, and returns its server once its Cluster is ready. The controllers must be running.
func (h *Hub) Join(m Member) *Server {
	h.t.Helper()
	h.enrol(m, h.startMember(m.Name)())
	h.awaitMember(m.Name)
	return h.Member(m.Name)
}

func (h *Hub) startMember(name string) (await func() *Server) {
	h.t.Helper()
	if name == "" || name == Fleet || name == Host || h.members[name] != nil {
		h.t.Fatalf("Member.Name: %q is empty or taken: choose another", name)
	}
	return h.startStandIn(name)
}

// enrol gives a member its node, and the hub its Cluster and credential.
func (h *Hub) enrol(m Member, s *Server) {
	h.t.Helper()
	h.members[m.Name] = s
	s.Create(manifest.Node("node-0", cmp.Or(m.CPU, "16"), cmp.Or(m.Memory, "64Gi")))
	labels, err := json.Marshal(m.Labels)
	h.must(err)
	front := h.front(m.Name, s.Config)
	h.Host.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {%s: %s, %s: %q}}`,
		fleetv1alpha1.SystemNamespace, m.Name, clusterv1alpha1.SecretTokenKey, front.BearerToken, clusterv1alpha1.SecretCABundleKey, front.CAData))
	h.Fleet.Apply(fmt.Sprintf(`
apiVersion: %s
kind: Cluster
metadata: {name: %s, labels: %s}
spec: {id: %q, syncMode: Push, apiEndpoint: %q, secretRef: {namespace: %s, name: %[2]s}}`,
		clusterv1alpha1.SchemeGroupVersion, m.Name, labels, s.Get("namespaces/kube-system").GetUID(), front.Host, fleetv1alpha1.SystemNamespace))
}

func (h *Hub) awaitMember(name string) {
	h.t.Helper()
	h.Fleet.Await("clusters/"+name, `{.status.conditions[?(@.type=="Ready")].status} {.spec.taints}`, "True ")
	h.Fleet.AwaitPresent("namespaces/" + clusterv1alpha1.ExecutionNamespace(name))
}
