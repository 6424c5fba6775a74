package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const shopPolicy = `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: ConfigMap}]
  placement: {clusterAffinity: {clusterNames: [member1, member2]}}
`

func TestTheManualsWaitsPassOnlyOnceAnEditHasArrived(t *testing.T) {
	e := parallel(t)
	config, err := clientcmd.LoadFromFile(e.fleet.kubeconfig)
	expect.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = e.ns
	dir := t.TempDir()
	expect.NoError(t, clientcmd.WriteToFile(*config, filepath.Join(dir, "fleet")))
	e.fleet.apply(shopPolicy)
	e.fleet.createDeployment("web", 1)
	e.fleet.kubectl("create", "configmap", "settings", "--from-literal=v=1")
	for i, waits := range codeBlocks(t, "docs/readiness.md", "sh") {
		image := "app:" + strings.Repeat("2", i+1)
		shell(t, dir, "export KUBECONFIG=fleet\nkubectl set image deployment/web app="+image+"\n"+waits)
		e.across("deployment/web", ".spec.template.spec.containers[0].image").Is(image + " " + image + " -")
	}

	e.fleet.apply(shopPolicy + "  suspension: {dispatchingOnClusters: {clusterNames: [member2]}}")
	e.fleet.skein("wait", "-n", e.ns, "pp/shop", "--timeout=90s")
	e.fleet.kubectl("patch", "configmap/settings", "-p", `data: {v: "2"}`)
	for _, name := range []string{"configmap/settings", "pp/shop"} {
		e.fleet.try("skein", "wait", "-n", e.ns, name, "--for=applied", "--timeout=3s").Refused("not applied in time")
	}
	e.fleet.condition("pp/shop", "Ready").ComesToContain("False")
	e.fleet.apply(shopPolicy)
	e.fleet.skein("wait", "-n", e.ns, "cm/settings", "--timeout=90s")
	e.across("configmap/settings", ".data.v").Is("2 2 -")

	e.fleet.try("skein", "wait", "-n", e.ns, "deployment/absent").Refused("not found")
	e.fleet.try("skein", "wait", "-n", e.ns, "deployment", "web").Refused("KIND/NAME")
	e.fleet.try("skein", "wait", "-n", e.ns, "deployment/web", "--for=done").Refused("--for", "ready or applied")
}

func TestHelmWaitsForAConfigMapThatAMemberRefuses(t *testing.T) {
	withEach(t, helmWaitsForARefusedConfigMap, helm4, helm3)
}

func helmWaitsForARefusedConfigMap(t *testing.T, e *env, h helm) {
	chart := t.TempDir()
	expect.NoError(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	for name, content := range map[string]string{
		"Chart.yaml":              "{apiVersion: v2, name: kiosk, version: 1.0.0}",
		"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {mode: new}",
		"templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app, envFrom: [{configMapRef: {name: settings}}]}]}`,
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(chart, name), []byte(content), 0o600))
	}
	e.member2.awaitNamespace()
	e.member2.kubectl("create", "configmap", "settings", "--from-literal=mode=old")
	e.fleet.apply(shopPolicy)
	h.run(e.fleet, "install", "kiosk", chart)
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("1")
	e.fleet.field("resourcebinding/web-deployment", ".status.aggregatedStatus[*].health").Becomes("Healthy Unknown")
	h.timesOut(e.fleet, "Deployment", "upgrade", "kiosk", chart, "--timeout=3s")
	e.fleet.try("skein", "explain", "-n", e.ns, "deployment/web").OK().Says("member2", "/settings is not applied there")

	e.member2.kubectl("delete", "configmap", "settings")
	h.run(e.fleet, "upgrade", "kiosk", chart, "--wait", "--timeout=90s")
	e.member2.field("configmap/settings", ".data.mode").Is("new")
}

func TestHelmWaitsForAnUpgradeThatChangesOnlyAConfigMap(t *testing.T) {
	e, chart := parallel(t), t.TempDir()
	expect.NoError(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	for name, content := range map[string]string{
		"Chart.yaml":              "{apiVersion: v2, name: kiosk, version: 1.0.0}",
		"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  mode: {{ .Values.mode }}",
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(chart, name), []byte(content), 0o600))
	}
	modes := e.across("configmap/settings", ".data.mode")
	e.fleet.apply(shopPolicy)
	helm4.run(e.fleet, "install", "kiosk", chart, "--set=mode=a", "--wait", "--timeout=90s")
	modes.Is("a a -")
	helm4.run(e.fleet, "upgrade", "kiosk", chart, "--set=mode=b", "--wait", "--timeout=90s")
	modes.Is("b b -")

	e.fleet.kubectl("patch", "pp/shop", "--type=merge", "-p", "spec: {suspension: {dispatchingOnClusters: {clusterNames: [member2]}}}")
	e.fleet.field("resourcebinding/settings-configmap", ".spec.suspension.dispatchingOnClusters.clusterNames[0]").Becomes("member2")
	helm4.timesOut(e.fleet, "ConfigMap", "upgrade", "kiosk", chart, "--set=mode=c", "--timeout=10s")
	modes.Becomes("c b -")
	helm4.run(e.fleet, "uninstall", "kiosk", "--wait", "--timeout=90s")
}

func TestAWaitOnAWildcardOutlastsACRDThatIsDeletedMeanwhile(t *testing.T) {
	e := parallel(t)
	herds := e.defineHerds(storedV1(anySchema))
	e.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: all},
  spec: {resourceSelectors: [{apiVersion: "*", kind: "*", labelSelector: {matchLabels: {app: shop}}}], ` + to("member1") + `}}`)
	wait := e.fleet.command(t.Context(), "skein", "wait", "propagationpolicy/all", "-n", e.ns, "--timeout=120s")
	stderr, err := wait.StderrPipe()
	expect.NoError(t, err)
	expect.NoError(t, wait.Start())
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !strings.Contains(lines.Text(), "it claims no template") { // By then it has read which kinds there are.
		t.Log(lines.Text())
	}

	e.fleet.kubectl("delete", "crd", herds)
	e.fleet.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {app: shop}}}")
	for lines.Scan() {
		t.Log(lines.Text())
	}
	expect.NoError(t, wait.Wait())
	e.holders("configmap/settings").Is("member1")
}

func TestPodsReasonsComeFromAPullMemberToo(t *testing.T) {
	e := private(t)
	e.demo("up", "--members=1", "--pull=1").OK()
	e.propagate("apps/v1", "Deployment", "placement: {}")
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: mirror}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: mirrored}]
  overrideRules: [{overriders: {imageOverrider: [{component: Registry, operator: replace, value: unpullable.example}]}}]`)
	e.fleet.createDeployment("mirrored", 1)
	e.fleet.kubectl("create", "deployment", "crashing", "--image=crashing")
	e.fleet.kubectl("create", "deployment", "leaking", "--image=leaking")
	e.fleet.createDeployment("huge", 1)
	e.member1.field("deployment/huge", ".spec.replicas").Becomes("1")
	e.fleet.kubectl("set", "resources", "deployment/huge", "--requests=cpu=10000")

	for name, words := range map[string][]string{
		"mirrored": {"ImagePullBackOff", "unpullable.example/app:1", "OverridePolicy " + e.ns + "/mirror"},
		"crashing": {"CrashLoopBackOff", "code 1"},
		"leaking":  {"OOMKilled"},
		"huge":     {"Unschedulable", "nodes are available"},
	} {
		e.fleet.field("resourcebinding/"+name+"-deployment", ".status.aggregatedStatus[0].healthReason").Becomes(words[0])
		e.fleet.events(name).ComesToContain(words[0])
		e.fleet.try("skein", "explain", "-n", e.ns, "deployment/"+name).OK().Says(words...)
		e.fleet.try("skein", "status", "-n", e.ns).OK().Says(words...)
	}
}
