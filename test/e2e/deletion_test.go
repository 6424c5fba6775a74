package e2e

import (
	"strings"
	"testing"
	"time"
)

const (
	// identity changes when an object is deleted, or begins to be.
	identity = ".metadata.uid}{.metadata.deletionTimestamp"

	booksWithAClaim = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: books}, spec: {selector: {matchLabels: {app: books}}, template: {metadata: {labels: {app: books}},
  spec: {containers: [{name: app, image: "registry.example/books:1"}], volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}}}}`

	setThatOwnsItsClaims = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "registry.example/db:1"}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
)

func TestARetainedClaimIsNamedEverywhereAndGoesByTheManualsCommand(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(booksWithAClaim)
	e.propagate("apps/v1", "Deployment", "propagateDeps: true, "+to("member1"))
	e.holders("deployment/books").Becomes("member1")
	claim := e.member1.field("pvc/data", identity).Read()
	e.fleet.try("skein", "leftovers", "delete", "member1", "pvc/data", "-n", e.ns).Refused("is no leftover in member1")

	move := `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: deployment},
  spec: {propagateDeps: true, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
    placement: {clusterAffinities: [{affinityName: main, clusterNames: [member2]}, {affinityName: spare, clusterNames: [member3]}]}}}`
	e.fleet.withInput(move).try("skein", "preview", "-n", e.ns, "-f", "-").Refused(
		"data: Its copy in member1 stays, because it has data", "books: Its copy in member1 is removed")
	e.fleet.apply(move)
	e.holders("deployment/books").Becomes("member2")
	e.fleet.field("resourcebinding/data-persistentvolumeclaim", ".status.retainedCopies[*].clusterName").Becomes("member1")

	e.fleet.try("skein", "status", "-n", e.ns).OK().Says("member1 (Retained)")
	e.fleet.try("skein", "explain", "pvc/data", "-n", e.ns).OK().Says("its copy stays, because it has data")
	for _, member := range []string{"member1", "member2"} { // One has retained the claim, and the other would.
		e.fleet.try("skein", "drain", member, "--dry-run").Says("PersistentVolumeClaim " + e.ns + "/data stays")
	}
	e.member1.field("pvc/data", identity).Is(claim)

	commands := strings.Split(strings.TrimSpace(strings.ReplaceAll(codeBlocks(t, "docs/deletion.md", "sh")[0], "shop", e.ns)), "\n")
	for i, want := range []string{e.ns, "is deleted from member1"} {
		e.fleet.try("skein", strings.Fields(commands[i])[1:]...).OK().Says(want)
	}
	e.holders("pvc/data").Is("member2")
}

func TestATypoDrawsAWarningAndIsATrouble(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member1"))
	e.holders("deployment/web").Becomes("member1")
	running := e.member1.field("deployment/web", identity).Read()

	e.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: deployment}, spec: {
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], placement: {clusterAffinity: {labelSelector: {matchLabels: {env: prdo}}}}}}`).
		Says("spec.placement: matches no cluster")
	e.fleet.condition("resourcebinding/web-deployment", "Scheduled").Becomes("False")
	e.fleet.try("skein", "status", "-n", e.ns).OK().Says("Unscheduled", "its copies stay where they are")
	e.member1.field("deployment/web", identity).Stays(running, 2*time.Second)
}

func TestAStatefulSetsClaimsGoOnlyWithItsTemplate(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(setThatOwnsItsClaims)
	e.propagate("apps/v1", "StatefulSet", "placement: {clusterAffinity: {clusterNames: [member3]}, replicaScheduling: {replicaSchedulingType: Divided}}")
	owners := e.member3.prints("get", "pvc", "-o", "jsonpath={.items[*].metadata.ownerReferences[*].kind}")
	owners.Becomes("StatefulSet StatefulSet")
	claims := e.member3.prints("get", "pvc", "-o", "jsonpath={.items[*].metadata.uid}{.items[*].metadata.deletionTimestamp}")
	before := claims.Read()

	// One claim has no pod when the copy goes.
	e.fleet.kubectl("scale", "statefulset/db", "--replicas=1")
	e.member3.prints("get", "pods", "-o", "name").Becomes("pod/db-0")
	e.fleet.kubectl("scale", "statefulset/db", "--replicas=0")
	e.member3.prints("get", "statefulsets,pods", "-o", "name").Becomes("")
	owners.Is("")
	claims.Is(before)

	e.fleet.kubectl("scale", "statefulset/db", "--replicas=2")
	owners.Becomes("StatefulSet StatefulSet")
	claims.Is(before)
	e.fleet.kubectl("delete", "statefulset/db", "--cascade=foreground", "--timeout=90s")
	e.member3.prints("get", "statefulsets,pods,pvc", "-o", "name").Becomes("")
}

func TestASuccessorAdoptsThePodsOfAnOrphaningDeletion(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member3"))
	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	pods := e.member3.prints("get", "pods", "-o", "jsonpath={.items[*].metadata.uid}{.items[*].metadata.deletionTimestamp}")
	before := pods.Read()

	e.fleet.kubectl("delete", "deployment/web", "--cascade=orphan", "--timeout=90s")
	e.holders("deployment/web").Becomes("none")
	e.fleet.createDeployment("web", 1)
	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	pods.Is(before)
}
