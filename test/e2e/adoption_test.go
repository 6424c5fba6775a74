package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestPromoteAdoptsAWorkloadAndItsDependenciesWithoutRestartingAPod(t *testing.T) {
	e := parallel(t)
	// The namespace is the member's alone, and a broad policy would take the workload elsewhere.
	ns := e.ns + "-legacy"
	member, fleet := e.member1.in(ns), e.fleet.in(ns)
	member.applyAndUndo("{apiVersion: v1, kind: Namespace, metadata: {name: " + ns + "}}")
	member.apply(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: old}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hunter2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: app
        image: registry.example/app:1
        envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: key}}, {secretRef: {name: absent, optional: true}}]`)
	member.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	e.fleet.undo("delete", "namespace", ns, "--wait=false", "--ignore-not-found")
	running := member.prints("get", "pods,replicasets,deployments", "-o", "jsonpath={.items[*].metadata.uid}")
	before := running.Read()

	promote := func(args ...string) expect.Result {
		return e.host.try("skein", append([]string{"promote", "-n", ns, "--cluster", "member1"}, args...)...)
	}
	promote("deploy/none").Refused("member1", "not found")
	promote(member.kubectl("get", "replicasets", "-o", "name")).Refused("promote that instead")
	promote("deploy/web", "--dry-run").OK().Says("deployment.apps/web promoted (dry run)")
	e.fleet.field("namespace/"+ns, ".kind").Is("-")

	e.fleet.kubectl("create", "namespace", ns)
	fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: broad},
    spec: {priority: 7, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}}`)
	fleet.kubectl("create", "configmap", "settings", "--from-literal=mode=other")
	promote("deploy/web").Refused("the fleet has a different configmap/settings")
	fleet.kubectl("delete", "configmap/settings")

	promote("deploy/web").OK().Says("configmap/settings promoted", "secret/key promoted", "secret/absent skipped")
	promote("deploy", "web").OK().Says("already")
	fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	running.Is(before)
	e.member2.in(ns).field("deployment/web", ".kind").Is("-")

	fleet.kubectl("patch", "configmap/settings", "-p", `{"data": {"mode": "new"}}`)
	member.field("configmap/settings", ".data.mode").Becomes("new")
}

func TestSkeinApplySendsManifestsToTheClustersNamed(t *testing.T) {
	e := parallel(t)
	apply := func(manifests string, args ...string) expect.Result {
		return e.host.withInput(manifests).try("skein", append([]string{"apply", "-n", e.ns, "-f", "-"}, args...)...)
	}
	apply(webDeployment).Refused("--cluster", "--all-clusters")
	apply(webDeployment, "--cluster", "member9").Refused(`no cluster "member9"`)
	apply("{apiVersion: apps/v1, kind: Deployment, metadata: {name: bad}}", "--all-clusters").Refused("spec.selector")
	apply(webDeployment, "--all-clusters", "--dry-run").OK().Says("deployment.apps/web applied (dry run)")
	e.fleet.prints("get", "deployments,propagationpolicies", "-o", "name").Is("")

	apply("\ufeff---\r\n"+webDeployment+"\r\n---\r\n", "--cluster", "member3,member1").OK()
	e.holders("deployment/web").Becomes("member1 member3")
	apply(webDeployment, "--all-clusters").OK().Says("updated")
	e.holders("deployment/web").Becomes("member1 member2 member3")
}

func TestTheManualsCommandsForAdoptionWork(t *testing.T) {
	e := parallel(t)
	e.member1.awaitNamespace()
	e.member1.createDeployment("legacy", 1)
	manifests := expect.TempFile(e.t, "shop.yaml", webDeployment)
	for _, line := range regexp.MustCompile(`(?m)^skein (.*)$`).FindAllStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", "adoption.md")), -1) {
		e.fleet.skein(append(strings.Fields(strings.Replace(line[1], "shop.yaml", manifests, 1)), "-n", e.ns)...)
	}
	e.holders("deployment/web").Becomes("member1 member2")
	e.fleet.field("deployment/legacy", ".status.readyReplicas").Becomes("1")
}
