package migrate

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/model/template"
)

const (
	// divided and duplicated are parts of a policy's spec, and of a binding's.
	divided    = "placement: {replicaScheduling: {replicaSchedulingType: Divided}},"
	duplicated = "placement: {},"

	idA = "aaaaaaaa-0000-4000-8000-000000000000"
)

func inventory(t *testing.T, manifests ...string) Inventory {
	t.Helper()
	v := Inventory{}
	for _, text := range manifests {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), obj); err != nil {
			t.Fatalf("fixture %s: %v", text, err)
		}
		v[template.KeyOf(obj)] = obj
	}
	return v
}

func karmada(t *testing.T, manifests ...string) *Source {
	t.Helper()
	source, err := NewSource(inventory(t, manifests...))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, rest)
}

// cluster is ready, and has capacity for no pod.
func cluster(name, spec string) string {
	return object("cluster.karmada.io/v1alpha1", "Cluster", "name: "+name, `spec: {`+spec+`},
		status: {conditions: [{type: Ready, status: "True"}], resourceSummary: {allocatable: {pods: 1}, allocated: {pods: 1}}}`)
}

const pushed = "syncMode: Push, secretRef: {namespace: vault, name: access},"

var credential = object("v1", "Secret", "namespace: vault, name: access", "data: {token: dG9rZW4=, caBundle: Y2E=}")

func web(replicas int, image string) string {
	return object("apps/v1", "Deployment", "namespace: shop, name: web, labels: {propagationpolicy.karmada.io/permanent-id: x}", fmt.Sprintf(`spec: {replicas: %d,
		template: {spec: {containers: [{name: app, image: %q, envFrom: [{secretRef: {name: key}}]}]}}}`, replicas, image))
}

func secret(value string) string {
	return object("v1", "Secret", "namespace: shop, name: key", "data: {password: "+value+"}")
}

func policy(name, spec string) string {
	return object("policy.karmada.io/v1alpha1", "PropagationPolicy", "namespace: shop, name: "+name,
		"spec: {"+spec+" resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}")
}

// webBinding is claimed by the policy named own. Its spec and status are given in flow style.
func webBinding(spec, status string) string {
	return object("work.karmada.io/v1alpha2", "ResourceBinding", "namespace: shop, name: web-deployment, annotations: {propagationpolicy.karmada.io/name: own}",
		"spec: {"+spec+" resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}}, status: {"+status+"}")
}

func work(cluster, name, manifest string) string {
	return object("work.karmada.io/v1alpha1", "Work", "namespace: karmada-es-"+cluster+", name: "+name, "spec: {workload: {manifests: ["+manifest+"]}}")
}
