package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// webService has a named port, whose number the pods do not share.
const webService = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}`

// backends reads a JSONPath of each of a Service's slices, sorted.
func (c target) backends(service, jsonPath string) expect.Probe {
	return c.prints("get", "endpointslices", "-l", "kubernetes.io/service-name="+service, "-o", "jsonpath={.items[*]"+jsonPath+"}").Map(sortedWords)
}

const (
	readyAddresses = ".endpoints[?(@.conditions.ready==true)].addresses[0]"
	allAddresses   = ".endpoints[*].addresses[0]"
)

// runningIPs waits until each member runs that many pods of web, and returns their addresses, sorted.
func runningIPs(replicas int, members ...target) string {
	var ips []string
	for _, member := range members {
		member.field("deployment/web", ".status.readyReplicas").Becomes(fmt.Sprint(replicas))
		ips = append(ips, strings.Fields(member.kubectl("get", "pods", "-o", "jsonpath={.items[*].status.podIP}"))...)
	}
	slices.Sort(ips)
	return strings.Join(ips, " ")
}

func multiClusterService(roles string) string {
	return "---\n{apiVersion: networking.karmada.io/v1alpha1, kind: MultiClusterService, metadata: {name: web}, spec: {types: [CrossCluster], " + roles + "}}"
}

func TestAMultiClusterServiceGivesConsumersEachEndpointOnce(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("apply", "-f", "artifacts/examples/services/shared.yaml")
	e.fleet.field("mcs/web", ".status.conditions[*].message").ComesToContain("check that the fleet has Service")
	e.fleet.apply(webService)
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member1", "member3"))
	e.member2.backends("web", allAddresses).Becomes(runningIPs(1, e.member1))
	e.member2.backends("web", ".ports[*]['name', 'port']").Is("8080 http")
	e.holders("service/web").Is("member1 member2")
	e.fleet.try("skein", "explain", "service/web", "-n", e.ns).OK().Says("its MultiClusterService")

	// Now every cluster consumes and provides, so an endpoint that was passed on would show twice.
	e.fleet.apply(multiClusterService(""))
	e.fleet.kubectl("scale", "deployment/web", "--replicas=2")
	all := runningIPs(2, e.member1, e.member3)
	for _, member := range e.members() {
		member.backends("web", allAddresses).Becomes(all)
	}
	e.fleet.field("mcs/web", ".status.conditions[*].status").Becomes("True True")
	e.member2.backends("web", allAddresses).Is(all)

	e.fleet.kubectl("delete", "mcs/web")
	e.holders("service/web").Becomes("none")
	e.member2.backends("web", allAddresses).Becomes("")
	expect.Eventually(t, patience, func() error {
		if works := e.fleet.kubectl("get", "works", "-A", "-o", "name"); strings.Contains(works, e.ns+".web.") {
			return fmt.Errorf("reports are left among:\n%s", works)
		}
		return nil
	})
}

func TestADeadProvidersEndpointsAreWithdrawn(t *testing.T) {
	e := serial(t)
	e.fleet.createDeployment("web", 1)
	e.fleet.apply(webService + "\n" + multiClusterService("providerClusters: [{name: member1}, {name: member2}]"))
	e.propagate("apps/v1", "Deployment", to("member1", "member2"))
	both, alive := runningIPs(1, e.member1, e.member2), runningIPs(1, e.member1)
	e.member3.backends("web", allAddresses).Becomes(both)

	// To the hub this is a death, and it spares the suite a member's restart.
	address := e.fleet.field("cluster/member2", ".spec.apiEndpoint").Read()
	e.fleet.undo("wait", "--for=condition=Ready", "cluster/member2", "--timeout=90s")
	moveTo := func(address string) []string {
		return []string{"patch", "cluster/member2", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"apiEndpoint": %q}}`, address)}
	}
	e.fleet.undo(moveTo(address)...)
	e.fleet.kubectl(moveTo(deadServer(t))...)
	e.member3.backends("web", allAddresses).Becomes(alive)
	e.fleet.kubectl(moveTo(address)...)
	e.member3.backends("web", allAddresses).Becomes(both)
}

// deadServer returns the address of a server that is never ready.
func deadServer(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnExportedServiceIsDerivedWhereItIsImported(t *testing.T) {
	e := parallel(t)
	const policy = "clusterpropagationpolicy/multicluster-services"
	e.fleet.kubectl("apply", "-f", "artifacts/policies/multicluster-services.yaml")
	e.fleet.undo("delete", policy)
	e.fleet.kubectl("patch", policy, "--type=merge", "-p", `{"spec": {"withdrawOnDeletion": true}}`)
	e.holders("crd/serviceimports.multicluster.x-k8s.io").Becomes("member1 member2 member3")

	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member1"))
	e.fleet.apply(webService)
	e.fleet.kubectl("apply", "-f", "artifacts/examples/services/imported.yaml")
	e.across("service/derived-web", ".spec.ports[0].name").Becomes("- http -")
	ip := runningIPs(1, e.member1)
	e.member2.backends("derived-web", readyAddresses).Becomes(ip)
	e.member2.backends("derived-web", ".metadata.name").ComesToContain("imported-member1-web-")

	e.fleet.kubectl("patch", "serviceimport/web", "--type=merge", "-p", `{"spec": {"type": "Headless", "ipFamilies": ["IPv4", "IPv6"]}}`)
	e.member2.field("service/derived-web", ".spec.clusterIP").Becomes("None")
	e.member2.backends("derived-web", readyAddresses).Becomes(ip)

	e.fleet.kubectl("delete", "serviceexport/web")
	e.member2.backends("derived-web", allAddresses).Becomes("")
	e.fleet.kubectl("delete", "serviceimport/web")
	e.fleet.field("service/derived-web", ".kind").Becomes("-")
	e.holders("service/derived-web").Becomes("none")
}
