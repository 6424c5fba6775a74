package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// deploymentOf is a Deployment's manifest. container is more fields of its one container, in flow style.
func deploymentOf(name string, replicas int, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: "registry.example/app:1", %[3]s}]}
`, name, replicas, container)
}

func settingsOf(color string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {color: " + color + "}\n"
}

// policyFor is the manifest of a PropagationPolicy for one Deployment. terms is the rest of its spec.
func policyFor(name, deployment, terms string) string {
	return fmt.Sprintf(`---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: %s}
spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %s}], %s}
`, name, deployment, terms)
}

// overrideOf is the manifest of an OverridePolicy for all Deployments or Secrets or, given no kind, for everything.
func overrideOf(name, kind, terms string) string {
	selectors := map[string]string{"Deployment": "{apiVersion: apps/v1, kind: Deployment}", "Secret": "{apiVersion: v1, kind: Secret}"}
	return fmt.Sprintf("---\napiVersion: policy.karmada.io/v1alpha1\nkind: OverridePolicy\nmetadata: {name: %s}\nspec: {resourceSelectors: [%s], %s}\n",
		name, selectors[kind], terms)
}

// weighted is the placement that divides replicas among member1, member2... by these weights.
func weighted(weights ...int) string {
	var list []string
	for i, weight := range weights {
		list = append(list, fmt.Sprintf("{targetCluster: {clusterNames: [member%d]}, weight: %d}", i+1, weight))
	}
	return "placement: {replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {staticWeightList: [" + strings.Join(list, ", ") + "]}}}"
}

// clustersOf reads the clusters in a Deployment's binding.
func (e *env) clustersOf(deployment string) expect.Probe {
	return e.fleet.field("rb/"+deployment+"-deployment", ".spec.clusters[*].name")
}

func TestCapacityIsSpentOnceAndThenGoesToTheHighestPriority(t *testing.T) {
	e := serial(t)
	t.Cleanup(func() { // The next test needs the capacity.
		e.fleet.kubectl("delete", "deployments", "--all")
		for _, member := range e.members() {
			member.prints("get", "pods", "-o", "name").Becomes("")
		}
	})
	const large, packed = "resources: {requests: {cpu: 9}}", "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}"
	var workloads strings.Builder
	for i := range 10 { // A cluster has two nodes, and a node has capacity for one such pod.
		workloads.WriteString(deploymentOf(fmt.Sprint("large", i), 2, large))
	}
	e.fleet.apply(workloads.String())
	e.propagate("apps/v1", "Deployment", packed)
	ofBindings := func(jsonPath string) expect.Probe {
		return e.fleet.prints("get", "rb", "-o", "jsonpath={.items[*]"+jsonPath+"}").Map(sortedWords)
	}
	ofBindings(`.status.conditions[?(@.type=="Scheduled")].status`).Becomes(strings.Repeat("False ", 7) + "True True True")
	ofBindings(".spec.clusters[*].name").Is("member1 member2 member3")

	e.fleet.applyAndUndo("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 100}")
	e.fleet.apply(policyFor("urgent", "urgent", "schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: $NS}, "+packed) + deploymentOf("urgent", 2, large))
	e.fleet.field("rb/urgent-deployment", `.status.conditions[?(@.type=="Scheduled")].reason`).Becomes("Unschedulable")
	e.member2.prints("get", "deployments", "-o", "jsonpath={.items[*].status.readyReplicas}").Becomes("2")
	e.fleet.kubectl("delete", e.member2.kubectl("get", "deployments", "-o", "name"))
	e.clustersOf("urgent").Becomes("member2")
}
