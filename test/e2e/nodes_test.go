package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// Most of these use the host's nodes, which are like the members', so as not to take capacity that other tests count on.

func TestSimulatedPodsRunWithAddressesThatAreUniqueInTheFleet(t *testing.T) {
	e := parallel(t)
	var addresses []string
	for _, member := range e.members() {
		member.awaitNamespace()
		member.kubectl("create", "deployment", "local", "--image=registry.example/app:1", "--replicas=2")
		member.field("deployment/local", ".status.readyReplicas").Becomes("2")
		addresses = append(addresses, strings.Fields(member.kubectl("get", "pods", "-o", "jsonpath={.items[*].status.podIP}"))...)
		member.kubectl("delete", "deployment/local", "--cascade=foreground")
		member.prints("get", "pods", "-o", "name").Is("")
	}
	if slices.Sort(addresses); len(slices.Compact(slices.Clone(addresses))) != 6 {
		t.Errorf("six pods have the addresses %v", addresses)
	}
}

func TestSimulatedNodesRunDaemonSetsAndFinishJobsUnlessBroken(t *testing.T) {
	e := parallel(t)
	e.host.apply(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec: {containers: [{name: app, image: "registry.example/app:1"}]}`)
	e.host.kubectl("create", "job", "stuck", "--image=registry.example/app:broken")
	e.host.kubectl("create", "job", "quick", "--image=registry.example/app:1")

	e.host.field("daemonset/logs", ".status.numberReady").Becomes("2")
	e.host.condition("job/quick", "Complete").Becomes("True")
	e.host.prints("get", "pods", "-l", "job-name=stuck", "-o", "jsonpath={.items[*].status.phase} {.items[*].status.containerStatuses[0].ready}").Becomes("Running false")
	e.host.kubectl("delete", "pods", "-l", "job-name=stuck")
	e.host.field("job/stuck", ".status.failed").Becomes("1")
}

func TestAPodThatFitsNoSimulatedNodeWaitsForCapacity(t *testing.T) {
	e := parallel(t)
	e.host.awaitNamespace()
	create := func(name string) {
		e.host.apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec: {containers: [{name: app, image: "registry.example/app:1", resources: {requests: {cpu: 10}}}]}`, name))
	}
	for _, name := range []string{"first", "second"} {
		create(name)
		e.host.condition("pod/"+name, "Ready").Becomes("True")
	}
	create("third")
	e.host.field("pod/third", ".status.conditions[0].reason} {.status.conditions[0].message").
		Becomes("Unschedulable 0/2 nodes are available: 2 Insufficient cpu.")

	e.host.kubectl("delete", "pod/first")
	e.host.condition("pod/third", "Ready").Becomes("True")
}

func TestSimulatedNodesStayAliveByLeasesAlone(t *testing.T) {
	e := parallel(t)
	node := e.host.field("node/node-0", ".status.conditions")
	lease := e.host.in("kube-node-lease").field("lease/node-0", ".spec.renewTime")
	conditions, renewed := node.Read(), lease.Read()
	expect.Eventually(t, patience, func() error {
		if lease.Read() == renewed {
			return fmt.Errorf("the Lease was last renewed at %s", renewed)
		}
		return nil
	})
	node.Is(conditions)
	e.host.condition("node/node-0", "Ready").Is("True")
}
