// Package manifest has the YAML and the JSONPath templates that many tests need. Only tests import it.
// Each document ends with a separator, so they can be joined with +. Fields are given in flow style, without braces.
package manifest

import (
	"fmt"
	"strings"
)

// These are JSONPath templates.
const (
	Name     = "{.metadata.name}"
	UID      = "{.metadata.uid}"
	Replicas = "{.spec.replicas}"
	Image    = "{.spec.template.spec.containers[0].image}"
	// Managed is the label that a copy has.
	Managed = `{.metadata.labels.karmada\.io/managed}`
)

// OnHost is the field of the metadata that makes a host object a template.
const OnHost = "labels: {fleet.skein.dev/template: 'true'}"

// Condition is the JSONPath template for a field of a condition.
func Condition(kind, field string) string {
	return fmt.Sprintf("{.status.conditions[?(@.type==%q)].%s}", kind, field)
}

// Object is any object. More of its metadata may follow the name, after a comma.
func Object(apiVersion, kind, name, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n---\n", apiVersion, kind, name, fields)
}

// Namespace is a namespace.
func Namespace(name string) string { return Object("v1", "Namespace", name, "") }

// ConfigMap has the given data.
func ConfigMap(name, data string) string { return Object("v1", "ConfigMap", name, "data: {"+data+"}") }

// Deployment has one container, named app, with the image app:1 and more fields.
func Deployment(name string, replicas int, container string) string {
	return Object("apps/v1", "Deployment", name, fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {app: app}},
  template: {metadata: {labels: {app: app}}, spec: {containers: [{name: app, image: "app:1", %s}]}}}`, replicas, container))
}

// Ready is the status of a Deployment whose replicas are all available.
func Ready(generation string, replicas int) string {
	return fmt.Sprintf("{observedGeneration: %s, replicas: %d, updatedReplicas: %[2]d, readyReplicas: %[2]d, availableReplicas: %[2]d}", generation, replicas)
}

// Node is ready.
func Node(name, cpu, memory string) string {
	return Object("v1", "Node", name+", labels: {kubernetes.io/hostname: "+name+"}", fmt.Sprintf(`status: {
  capacity: {cpu: %q, memory: %q, pods: "110"}, allocatable: {cpu: %[1]q, memory: %[2]q, pods: "110"},
  conditions: [{type: Ready, status: "True"}], nodeInfo: {architecture: amd64, containerRuntimeVersion: "containerd://2.1.4"}}`, cpu, memory))
}

// GadgetCRD defines the schemaless kind Gadget in a group.
func GadgetCRD(group string) string {
	return Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "gadgets."+group, `spec: {
  group: `+group+`, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`)
}

// Policy is a PropagationPolicy with one selector, and more of its spec.
func Policy(name, selector, spec string) string {
	return Object("policy.karmada.io/v1alpha1", "PropagationPolicy", name, "spec: {resourceSelectors: [{"+selector+"}], "+spec+"}")
}

// Propagate is a Policy, named after the kind, for every such object in its namespace.
func Propagate(apiVersion, kind, spec string) string {
	return Policy(strings.ToLower(kind), "apiVersion: "+apiVersion+", kind: "+kind, spec)
}

// ClusterPolicy is a ClusterPropagationPolicy. Its selectors have their braces.
func ClusterPolicy(name, selectors, spec string) string {
	return Object("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", name, "spec: {resourceSelectors: ["+selectors+"], "+spec+"}")
}

// To is the placement that names these clusters.
func To(clusters ...string) string {
	return "placement: {clusterAffinity: {clusterNames: [" + strings.Join(clusters, ", ") + "]}}"
}

// Tenant is named after the client's namespace, and gives that these clusters.
func Tenant(clusters ...string) string {
	return Object("fleet.skein.dev/v1alpha1", "Tenant", "$NS", "spec: {namespaces: [$NS], clusters: {clusterNames: ["+strings.Join(clusters, ", ")+"]}}")
}

// Cluster is in Push mode, and has more of its spec.
func Cluster(name, spec string) string {
	return Object("cluster.karmada.io/v1alpha1", "Cluster", name, "spec: {syncMode: Push, "+spec+"}")
}

// Binding is the ResourceBinding of a template in its namespace, with more of its spec. More of its metadata may follow the name.
func Binding(apiVersion, kind, name, spec string) string {
	name, metadata, _ := strings.Cut(name, ",")
	return Object("work.karmada.io/v1alpha2", "ResourceBinding", name+"-"+strings.ToLower(kind)+", "+metadata,
		fmt.Sprintf("spec: {resource: {apiVersion: %s, kind: %s, namespace: $NS, name: %s}, %s}", apiVersion, kind, name, spec))
}

// Service has the port http.
func Service(name string) string {
	return Object("v1", "Service", name, "spec: {selector: {app: app}, ports: [{name: http, port: 80, targetPort: 8080}]}")
}

// EndpointSlice gives a Service one ready endpoint.
func EndpointSlice(name, service, address string) string {
	return Object("discovery.k8s.io/v1", "EndpointSlice", name+", labels: {kubernetes.io/service-name: "+service+"}",
		"addressType: IPv4, ports: [{name: http, port: 8080}], endpoints: [{addresses: ["+address+"], conditions: {ready: true}, nodeName: node-0}]")
}
