package e2e

import (
	"fmt"
	"strings"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// propagate applies a PropagationPolicy, named after the kind, for every such object in the test's
// namespace. terms is the rest of its spec, in flow style. More of the selector may follow the kind, after a comma.
func (e *env) propagate(apiVersion, kind, terms string) {
	e.t.Helper()
	name, _, _ := strings.Cut(kind, ",")
	e.fleet.apply(fmt.Sprintf(`
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: %s}
spec: {resourceSelectors: [{apiVersion: %s, kind: %s}], %s}`, strings.ToLower(name), apiVersion, kind, terms))
}

// to is the placement that names these clusters.
func to(clusters ...string) string {
	return "placement: {clusterAffinity: {clusterNames: [" + strings.Join(clusters, ", ") + "]}}"
}

// createDeployment makes a Deployment of one container, named app.
func (c target) createDeployment(name string, replicas int) {
	c.t.Helper()
	c.kubectl("create", "deployment", name, "--image=registry.example/app:1", fmt.Sprintf("--replicas=%d", replicas))
}

// createGadgetCRD defines, until the test ends, a schemaless kind Gadget in group.
func (c target) createGadgetCRD(group string) {
	c.t.Helper()
	c.applyAndUndo(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.%s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, group))
	c.kubectl("wait", "--for=condition=Established", "crd/gadgets."+group)
}

// events reads the reasons and messages of the Events about objects of a name.
func (c target) events(name string) expect.Probe {
	return c.prints("get", "events", "--all-namespaces", "--field-selector=involvedObject.name="+name, "-o", `jsonpath={range .items[*]}{.reason}: {.message}{"\n"}{end}`)
}
