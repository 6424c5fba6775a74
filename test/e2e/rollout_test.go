package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	image         = ".spec.template.spec.containers[0].image"
	canaryStage   = "{name: canary, clusters: {clusterNames: [member1]}}"
	approvalStage = "{name: prod, requireApproval: true, maxConcurrent: 1}"
	awaitApproval = "stages: [" + canaryStage + ", " + approvalStage + "]"
)

// stage applies a RolloutPolicy for every Deployment, ConfigMap and Secret named name. terms is the rest of its spec.
func (c target) stage(name, terms string) expect.Result {
	c.t.Helper()
	return c.apply(strings.ReplaceAll(`
apiVersion: fleet.skein.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: NAME}
spec: {resourceSelectors: [
  {apiVersion: apps/v1, kind: Deployment, name: NAME}, {apiVersion: v1, kind: ConfigMap, name: NAME}, {apiVersion: v1, kind: Secret, name: NAME}], `, "NAME", name) + terms + "}")
}

// progress reads as "Progressing 2 1 1": the phase, and each cluster's revision.
func (e *env) progress(policy string) expect.Probe {
	return e.fleet.field("rolloutpolicy/"+policy, ".status.phase} {.status.clusters[*].revision")
}

// rollout runs `skein rollout ARGS` in the test's namespace.
func (c target) rollout(args ...string) expect.Result {
	return c.try("skein", append([]string{"rollout", "--namespace", c.ns}, args...)...)
}

func (e *env) propagateEverywhere(kinds ...string) {
	e.t.Helper()
	for _, kind := range kinds {
		apiVersion, kind, _ := strings.Cut(kind, " ")
		e.propagate(apiVersion, kind, to("member1", "member2", "member3"))
	}
}

func TestARolloutOfABrokenImageReachesOnlyTheCanaryAndIsRolledBack(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 1)
	e.propagateEverywhere("apps/v1 Deployment")
	e.fleet.kubectl("rollout", "status", "deployment/web")
	generations := e.across("deployment/web", ".metadata.generation")
	before := generations.Read()
	e.fleet.stage("web", "onFailure: Rollback, stages: [{name: canary, clusters: {clusterNames: [member1]}, deadlineSeconds: 5}, {name: moon, clusters: {labelSelector: {matchLabels: {site: moon}}}}]").
		Says("spec.stages[1]: matches no cluster")
	e.fleet.rollout("status", "web").OK().Says("revision 1: Complete", "is in stage moon")
	generations.Is(before)

	e.fleet.kubectl("set", "image", "deployment/web", "app=registry.example/app:broken")
	e.fleet.rollout("status", "deployment/web").Refused("Updating member1", "RolledBack", "member1 missed its deadline of 5s")
	e.across("deployment/web", image).Becomes("registry.example/app:1 registry.example/app:1 registry.example/app:1")
	// A member keeps a ReplicaSet for each image that it has ever been sent.
	for i, member := range e.members() {
		if ever := member.kubectl("get", "replicasets", "-o", "jsonpath={.items[*]"+image+"}"); strings.Contains(ever, "broken") != (i == 0) {
			t.Errorf("%s has run %s", member.name, ever)
		}
	}
	e.fleet.field("deployment/web", image).Is("registry.example/app:broken")
	e.fleet.try("skein", "explain", "deployment/web", "-n", e.ns).OK().Says("RolledBack", "member2: A rollout keeps it at revision 1")

	// Scaling and repairs do not wait, and keep to the revision.
	e.fleet.kubectl("scale", "deployment/web", "--replicas=2")
	e.member2.kubectl("delete", "deployment/web")
	e.across("deployment/web", ".status.readyReplicas").Becomes("2 2 2")
	e.member2.field("deployment/web", image).Is("registry.example/app:1")
	e.fleet.try("kubectl", "rollout", "status", "deployment/web", "--timeout=90s").Refused("exceeded its progress deadline")
	e.progress("web").Is("RolledBack 1 1 1")

	e.fleet.rollout("undo", "web", "--to-revision=7").Refused("no revision 7", "[1, 2]")
	e.fleet.rollout("undo", "web").OK()
	e.fleet.rollout("status", "web").OK().Says("revision 3: Complete")
	e.fleet.kubectl("rollout", "status", "deployment/web")
	e.fleet.field("deployment/web", ".spec.replicas} {"+image).Is("2 registry.example/app:1")
}

func TestARolloutWaitsForApprovalSurvivesAKillAndCompletes(t *testing.T) {
	e := serial(t)
	e.fleet.createDeployment("web", 1)
	e.fleet.kubectl("create", "configmap", "late", "--from-literal=v=1")
	e.fleet.stage("web", awaitApproval)
	e.propagateEverywhere("apps/v1 Deployment", "v1 ConfigMap")
	e.progress("web").Becomes("Complete 1 1 1")
	e.fleet.kubectl("set", "image", "deployment/web", "app=app:2")
	e.progress("web").Becomes("AwaitingApproval 2 1 1")
	e.across("configmap/late", ".data.v").Becomes("1 1 1")

	e.kill("hub-controller")
	// The next controller finds a policy and an edit at once.
	e.fleet.stage("late", awaitApproval)
	e.fleet.kubectl("patch", "configmap/late", "-p", `{"data": {"v": "2"}}`)
	e.start("hub-controller")
	e.progress("late").Becomes("AwaitingApproval 2 1 1")
	e.across("configmap/late", ".data.v").Is("2 1 1")
	e.across("deployment/web", image).Is("app:2 registry.example/app:1 registry.example/app:1")

	e.fleet.rollout("approve", "web").OK()
	e.fleet.rollout("status", "web").OK()
	e.across("deployment/web", image).Is("app:2 app:2 app:2")
}

func TestAHelmUpgradeIsOneRolloutThatOnlyAnApproverLetsThrough(t *testing.T) {
	withEach(t, helmUpgradeIsOneRollout, helm4, helm3)
}

func helmUpgradeIsOneRollout(t *testing.T, e *env, h helm) {
	chart := filepath.Dir(expect.TempFile(e.t, "Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"))
	expect.NoError(t, os.Mkdir(chart+"/templates", 0o700))
	expect.NoError(t, os.WriteFile(chart+"/templates/all.yaml", []byte(`
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {v: "{{ .Values.v }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: app}
stringData: {password: "hunter{{ .Values.v }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: app, image: "app:{{ .Values.v }}"}]}`), 0o600))
	editor, approver, viewer := e.fleet.as(e.userWith(true, "edit")), e.fleet.as(e.userWith(true, "skein-view")), e.fleet.as(e.userWith(true, "view"))
	e.host.kubectl("create", "rolebinding", "approver", "--clusterrole=skein-approver", "--user", e.ns+"-skein-view-true")
	e.propagate("v1", "ConfigMap", to("member1", "member2"))
	e.propagateEverywhere("apps/v1 Deployment", "v1 Secret")
	h.run(editor, "install", "app", chart, "--set=v=1", "--wait")
	editor.stage("app", awaitApproval)
	editor.rollout("status", "app").OK().Says("revision 1: Complete")

	h.timesOut(editor, "Deployment", "upgrade", "app", chart, "--set=v=2", "--timeout=8s")
	e.progress("app").Becomes("AwaitingApproval 2 1 1")
	e.across("configmap/app", ".data.v").Is("2 1 -")
	e.propagateEverywhere("v1 ConfigMap")
	e.across("configmap/app", ".data.v").Becomes("2 1 1") // A newcomer gets the last good revision.
	if waiting := viewer.rollout("status", "app", "--watch=false").Says("Stage prod needs an approval of revision 2"); waiting.Code != 2 {
		t.Errorf("the status of an unfinished rollout exits with %d", waiting.Code)
	}
	diff := editor.rollout("diff", "app").OK().Says("+      - image: app:2", `+  v: "2"`, "password: '*** (after)'").Output()
	if strings.Contains(diff, "hunter") || strings.Contains(diff, "aHVudGVy") {
		t.Errorf("the diff shows a Secret:\n%s", diff)
	}
	viewer.rollout("diff", "app").Refused("forbidden")

	editor.rollout("approve", "app").Refused("forbidden", "rolloutpolicies/approval")
	approver.rollout("approve", "app", "--revision=1").Refused("only the newest revision")
	approver.rollout("approve", "app", "--revision=2").OK()
	editor.rollout("status", "app").OK()
	viewer.rollout("history", "app").OK().Says("prod by " + e.ns + "-skein-view-true")
	e.across("configmap/app", ".data.v").Is("2 2 2")
}

func TestARolloutStagesOverridesAndKeepsLargeSecrets(t *testing.T) {
	e := parallel(t)
	noise := make([]byte, 1<<20-100)
	_, _ = rand.Read(noise) // It never fails.
	e.fleet.apply("{apiVersion: v1, kind: Secret, metadata: {name: app}, data: {key: "+base64.StdEncoding.EncodeToString(noise)+"}}", "--server-side")
	e.fleet.kubectl("create", "configmap", "app", "--from-literal=v=1")
	override := func(value string) string {
		return `
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: app, namespace: $NS}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]
  overrideRules: [{overriders: {plaintext: [{path: /data/v, operator: replace, value: ` + value + `}]}}]`
	}
	e.fleet.apply(override("old"))
	e.fleet.stage("app", awaitApproval+", revisionHistoryLimit: 1")
	e.propagate("v1", "Secret", to("member1"))
	e.propagateEverywhere("v1 ConfigMap")
	values := e.across("configmap/app", ".data.v")
	values.Becomes("old old old")
	e.holders("secret/app").Becomes("member1")

	e.fleet.withInput(override("changed")).try("skein", "preview", "-f", "-").Says("when that cluster's stage comes")
	e.fleet.apply(override("changed"))
	e.progress("app").Becomes("AwaitingApproval 2 1 1")
	values.Is("changed old old")
	e.fleet.rollout("diff", "app").OK().Says("OverridePolicy", "value: changed")
	e.fleet.rollout("undo", "app").OK().Says("OverridePolicy")
	e.fleet.rollout("status", "app").OK().Says("revision 3: Complete")
	values.Is("old old old")
	snapshots := e.fleet.prints("get", "rolloutsnapshots", "-o", "jsonpath={.items[*].spec.source.kind}")
	snapshots.Becomes("ConfigMap OverridePolicy Secret")

	// A policy that takes over keeps what the clusters run, and so does one that goes, until the template is next edited.
	e.fleet.apply(override("last"))
	e.progress("app").Becomes("AwaitingApproval 4 3 3")
	e.fleet.applyAndUndo(`
apiVersion: fleet.skein.dev/v1alpha1
kind: ClusterRolloutPolicy
metadata: {name: $NS}
spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, namespace: $NS}], stages: [` + approvalStage + `]}`)
	e.fleet.field("clusterrolloutpolicy/"+e.ns, ".status.phase").Becomes("AwaitingApproval")
	e.fleet.field("rolloutpolicy/app", ".status.conditions[*].message").ComesToContain("follows ClusterRolloutPolicy " + e.ns)
	values.Is("last old old")
	e.fleet.kubectl("delete", "rolloutpolicy/app", "clusterrolloutpolicy/"+e.ns)
	values.Stays("last old old", 3*time.Second)
	e.fleet.kubectl("patch", "configmap/app", "-p", `{"data": {"v": "2"}}`)
	values.Becomes("last last last")
	snapshots.Becomes("")
}

func TestAFailoverDoesNotWaitForARollout(t *testing.T) {
	e := parallel(t)
	const groups = "propagateDeps: true, placement: {clusterAffinities: [{affinityName: first, clusterNames: [member2]}, {affinityName: second, clusterNames: [member3]}]}"
	e.member2.awaitNamespace()
	e.member2.kubectl("create", "quota", "none", "--hard=pods=0")
	e.fleet.createDeployment("web", 1)
	e.fleet.stage("web", "paused: true, "+awaitApproval)
	e.propagate("apps/v1", "Deployment", groups)
	e.holders("deployment/web").Becomes("member2")
	e.fleet.kubectl("set", "image", "deployment/web", "app=app:2")
	e.progress("web").Becomes("Paused 1")

	e.propagate("apps/v1", "Deployment", groups+", failover: {application: {decisionConditions: {tolerationSeconds: 5}}}")
	e.across("deployment/web", image).Becomes("- - registry.example/app:1")
}

func TestTheManualsRolloutCommandsWork(t *testing.T) {
	e := parallel(t)
	config, err := clientcmd.LoadFromFile(e.fleet.kubeconfig)
	expect.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = e.ns
	kubeconfig := expect.TempFile(e.t, "kubeconfig", "")
	expect.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))

	manual := expect.ReadFile(t, filepath.Join(root, "docs", "rollouts.md"))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(manual)[1]
	}
	if !strings.HasSuffix(expect.ReadFile(t, filepath.Join(root, "artifacts", "examples", "rollout.yaml")), block("yaml")) {
		t.Error("the manual's policy is not the example")
	}
	shell(t, root, "export KUBECONFIG="+kubeconfig+"\n"+block("sh"))
	e.progress("web").Becomes("AwaitingApproval 3 2 2")
	e.across("deployment/web", image).Is("registry.example/shop/web:1.0 registry.example/shop/web:2.0 mirror.example/shop/web:2.0")
}
