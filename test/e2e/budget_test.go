package e2e

import "testing"

func TestADisruptionBudgetHoldsAMoveAndLetsItGoOnByItself(t *testing.T) {
	e := parallel(t)
	const (
		binding = "resourcebinding/web-deployment"
		terms   = "disruptionBudget: {maxUnavailable: 1}, placement: {clusterAffinities: ["
		spare   = "{affinityName: spare, clusterNames: [member2, member3]}]}"
		held    = "The move from member3 waits: disruptionBudget.maxUnavailable allows 1, and member1 is unhealthy, member2 is being left"
	)
	e.spoil("member1")
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", terms+spare)
	e.fleet.field(binding, ".status.aggregatedStatus[*].health").Becomes("Healthy Healthy")
	e.propagate("apps/v1", "Deployment", terms+"{affinityName: main, clusterNames: [member1]}, "+spare)
	e.fleet.field(binding, ".spec.placement.clusterAffinities[0].affinityName").Becomes("main")

	e.fleet.applyAndUndo(`{apiVersion: apps.karmada.io/v1alpha1, kind: WorkloadRebalancer, metadata: {name: $NS},
    spec: {workloads: [{apiVersion: apps/v1, kind: Deployment, namespace: $NS, name: web}]}}`)
	e.fleet.field(binding, `.status.conditions[?(@.type=="MoveHeld")].message`).ComesToContain(held)
	e.fleet.field(binding, ".spec.clusters[*].name").Is("member1 member3")
	e.fleet.try("skein", "explain", "deployment/web", "-n", e.ns).Says(held)
	e.fleet.try("skein", "drain", "member3", "--dry-run").Says(e.ns + "/web waits. " + held)

	e.fleet.kubectl("delete", "overridepolicy/spoil")
	e.holders("deployment/web").Becomes("member1")
	e.fleet.condition(binding, "MoveHeld").Becomes("")
}
