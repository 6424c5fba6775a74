package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/testing/expect"
)

const chart = "artifacts/chart"

// manualsValues is the manual's example of the form for an external etcd.
func manualsValues(t *testing.T) string {
	return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", "install.md")))[1]
}

func objectsIn(t *testing.T, manifests string) map[string]*unstructured.Unstructured {
	t.Helper()
	infos, err := resource.NewLocalBuilder().Unstructured().Stream(strings.NewReader(manifests), "manifests").Do().Infos()
	expect.NoError(t, err)
	objects := map[string]*unstructured.Unstructured{}
	for _, info := range infos {
		object := info.Object.(*unstructured.Unstructured)
		objects[install.Name(object)] = object
	}
	return objects
}

func TestHelmAndInitRenderTheSameObjectsAndTheHostAdmitsTheirPods(t *testing.T) {
	e := parallel(t)
	pods := e.host.kubeClient().CoreV1().Pods("skein-system")
	e.host.in("skein-system").try("kubectl", "run", "plain", "--image=app", "--dry-run=server").Refused(`violates PodSecurity "restricted`)
	for form, values := range map[string]string{
		"embedded": "image: registry.example/skein:v1",
		"external": manualsValues(t),
		"awkward": `
image: "1e3"
imagePullSecrets: [{name: "true"}]
volume: {size: 1.5Ti, storageClass: "0123"}
encryptionSecret: "null"
apiserver: {args: ["--a=\"b\": {{ c }} #d", "--e=<no value>&'\\", "--f=x\n---\nkind: é"], resources: {limits: null, requests: {cpu: 0.5, memory: 1073741824}}}
controller: {args: ["--controllers=*,-a", --dedicated-host], metricsSecret: "0"}
pull: {enabled: true}
hostObjects: {kinds: [secrets, "*", deployments.apps]}
networkPolicy: {apiserverFrom: [{ipBlock: {cidr: 10.0.0.0/28}}], metricsFrom: [{namespaceSelector: {}}], egress: [{}]}
audit: {log: false, policySecret: "0123", webhookSecret: hook}
podUser: {assigned: true}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: null, on-call: "no"}
tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 10000000}]`,
	} {
		file := expect.TempFile(e.t, "values.yaml", values)
		byHelm := objectsIn(t, e.host.try("helm", "template", "skein", chart, "--values", file).OK().Stdout)
		byInit := objectsIn(t, e.host.skein("init", "--values", file, "--dry-run", "-o", "yaml", "--kubeconfig=absent"))
		if diff := cmp.Diff(byHelm, byInit); diff != "" {
			t.Errorf("%s: -helm +init\n%s", form, diff)
		}
		for _, name := range []string{install.Server, install.Controller} {
			template, _, err1 := unstructured.NestedMap(byInit["Deployment skein-system/"+name].Object, "spec", "template")
			text, err2 := json.Marshal(template)
			var pod corev1.Pod
			expect.NoError(t, errors.Join(err1, err2, json.Unmarshal(text, &pod)))
			pod.Name = name
			if _, err := pods.Create(t.Context(), &pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
				t.Errorf("%s: %v", form, err)
			}
		}
	}
	e.host.try("helm", "template", "skein", chart).Refused("make images")
	e.host.try("skein", "init", "--dry-run").Refused("make images")
}

func TestARefusedUpgradeChangesNothing(t *testing.T) {
	e := parallel(t)
	const image = "registry.example/skein:refused"
	upgrade := func(values string) expect.Result {
		return e.host.try("skein", "init", "--image", image, "--values", expect.TempFile(e.t, "values.yaml", values))
	}
	upgrade(manualsValues(t)).Refused("the fleet's data is in the embedded store")
	upgrade("volume: {size: 1Gi}").Refused("PersistentVolumeClaim skein-system/skein-data")
	upgrade("controller: {resources: {limits: {memory: 1Mi}}}").Refused("Deployment skein-system/skein-controller")
	e.host.as("nobody").try("skein", "init", "--image", image).Refused("an administrator's credentials are needed")
	e.fleet.try("skein", "init", "--image", image, "--dry-run=server").OK().Says("would apply Deployment skein-system/skein-apiserver")
	if found := e.host.in("skein-system").kubectl("get", "deployments,configmaps", "-o", "yaml"); strings.Contains(found, image) {
		t.Errorf("the image is in:\n%s", found)
	}
}

// unpackRelease builds this platform's archive, checks it, and returns the directory that it unpacks to.
func unpackRelease(t *testing.T) string {
	dist := t.TempDir()
	shell(t, root, fmt.Sprintf("make dist DIST=%q VERSION=v9.9.9 PLATFORMS=%s/%s", dist, runtime.GOOS, runtime.GOARCH))
	archives, err := filepath.Glob(filepath.Join(dist, "*.tar.gz"))
	expect.NoError(t, err)
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(expect.ReadFile(t, archives[0]))), filepath.Base(archives[0])); expect.ReadFile(t, filepath.Join(dist, "SHA256SUMS")) != want {
		t.Errorf("SHA256SUMS is not %q", want)
	}
	shell(t, dist, "tar -xzf *.tar.gz")
	return strings.TrimSuffix(archives[0], ".tar.gz")
}

func TestTheModuleHasNothingThatGoInstallRefuses(t *testing.T) {
	if found := regexp.MustCompile(`(?m)^(replace|exclude)\b.*`).FindString(expect.ReadFile(t, filepath.Join(root, "go.mod"))); found != "" {
		t.Errorf("go.mod has %q", found)
	}
}

func TestAReleaseIsInstalledUpgradedAndRemovedWhileWorkloadsRun(t *testing.T) {
	t.Parallel()
	e := private(t)
	release, system := unpackRelease(t), e.host.in("skein-system")
	released := func(script string) string {
		t.Helper()
		return shell(t, t.TempDir(), fmt.Sprintf("export PATH=%q:$PATH KUBECONFIG=%q; %s", release, e.host.kubeconfig, script))
	}
	alone := exec.Command(filepath.Join(release, "skein"), "demo", "up", "--dir", e.dir)
	alone.Dir, alone.Env = release, []string{"PATH=" + release}
	if out, err := alone.CombinedOutput(); err == nil || !strings.Contains(string(out), "cannot find kube-apiserver and kube-controller-manager") {
		t.Fatalf("without Kubernetes' programs: %v\n%s", err, out)
	}
	out := released(fmt.Sprintf(`kubectl skein demo up --members=2 --pull=1 --dir %q; kubectl skein version; kubectl skein --help
		kubectl __complete skein dein; skein completion bash | bash`, e.dir))
	expect.Printed(t, "kubectl skein", out).Says("skein v9.9.9", "server v9.9.9", "kubectl skein [command]", "\ndeinit\t")

	t.Log("The manual's commands give a kubeconfig, by which the fleet gets its data")
	commands := strings.Join(codeBlocks(t, "docs/install.md", "sh"), "\n")
	released(fmt.Sprintf("%s\ncp fleet.kubeconfig %q", commands, e.fleet.kubeconfig))
	e.fleet.kubectl("create", "namespace", "shop")
	shop := newEnv(t, e.dir, "shop")
	shop.fleet.createDeployment("web", 2)
	shop.fleet.kubectl("create", "secret", "generic", "password", "--from-literal=is=kept")
	shop.propagate("apps/v1", "Deployment", to("member1", "member2"))
	copies := func(jsonPath string) expect.Probe {
		return newProbe(t, jsonPath+" of the copies", func() string {
			return shop.member1.field("deployment/web", jsonPath).Read() + " " + shop.member2.field("deployment/web", jsonPath).Read()
		})

	}
	copies(".status.readyReplicas").Becomes("2 2")
	uids, password := copies(".metadata.uid").Read(), shop.fleet.field("secret/password", ".data.is").Read()
	works := func(replicas string) {
		t.Helper()
		shop.fleet.field("secret/password", ".data.is").Is(password)
		shop.fleet.kubectl("scale", "deployment/web", "--replicas", replicas)
		copies(".spec.replicas").Becomes(replicas + " " + replicas)
		copies(".metadata.uid").Is(uids)
	}
	secrets := system.prints("get", "secrets", "skein-encryption-key", "skein-serving-certificate", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	authorities := e.host.field("apiservice/v1alpha2.work.karmada.io", ".spec.caBundle")
	untouched, trusted := secrets.Read(), authorities.Read()

	t.Log("An upgrade prunes, and keeps the values, the features that are in use, the Secrets and the data")
	shop.host.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: hosts, labels: {" + consent + ": 'true'}}}")
	shop.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: hosts},
  spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: hosts}], placement: {}}}`)
	shop.member1.field("configmap/hosts", ".kind").Becomes("ConfigMap")
	features := system.field("configmap/skein-features", ".data.pull} {.data.hostKinds")
	features.Is("true configmaps,deployments.apps,secrets")
	system.kubectl("delete", "configmap/skein-features") // The first release had none.
	e.host.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: skein-old, labels: {fleet.skein.dev/install: skein}}}")
	e.host.try("skein", "init", "--image=registry.example/skein:v2", "--values", expect.TempFile(e.t, "values.yaml", "controller: {args: [-v=1]}")).OK().
		Says("Deleted ClusterRole skein-old", "upgraded and ready")
	e.host.skein("init", "--image=registry.example/skein:v3")
	system.field("deployment/skein-controller", ".spec.template.spec.containers[0].args[-1]").Is("-v=1")
	features.Is("true configmaps")
	secrets.Is(untouched)
	authorities.Is(trusted)

	t.Log("A new authority is published and followed, and the controller is not restarted")
	system.kubectl("delete", "secret", "skein-serving-certificate")
	expect.Eventually(t, patience, func() error {
		if authorities.Read() == trusted {
			return errors.New("the APIService has the old authority")
		}
		return nil
	})
	e.direct("").prints("get", "--raw", "/readyz").Becomes("ok")
	e.demo("stop", "hub-apiserver").OK()
	expect.Eventually(t, patience, func() error {
		if r := e.host.try("skein", "doctor"); r.Code != 1 || !strings.Contains(r.Stdout, "trouble  API server") {
			return errors.New(r.Output())
		}
		return nil
	})
	e.start("hub-apiserver")
	works("3")

	t.Log("Removal, with Skein still running, leaves only what a return needs")
	system.try("skein", "deinit").OK().Says("The data and its key are kept")
	nothingLeft := func() {
		t.Helper()
		left := e.host.kubectl("get", "apiservices,clusterroles,clusterrolebindings,roles,rolebindings,deployments,leases,networkpolicies,priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings", "-A", "-o", "name") +
			e.host.kubectl("get", "namespaces", "-o", "jsonpath={.items[*].metadata['name', 'finalizers']}")
		left = strings.NewReplacer("skein-system", "", "skein-demo-admin", "").Replace(left)
		if strings.Contains(left, "skein") || strings.Contains(left, "karmada") {
			t.Fatalf("Skein left something in:\n%s", regexp.MustCompile(`\S*(skein|karmada)\S*`).FindAllString(left, -1))
		}
		copies(".metadata.uid").Is(uids)
	}
	nothingLeft()
	e.host.skein("deinit")
	e.host.try("skein", "doctor").Refused("run `skein init`")
	e.demo("stop", "hub-controller").OK()
	e.demo("stop", "hub-apiserver").OK()

	t.Log("Karmada's CRDs are in the way of both installers")
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: remedies.remedy.karmada.io}, spec: {group: remedy.karmada.io,
  scope: Cluster, names: {kind: Remedy, plural: remedies}, versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	e.host.apply(crd)
	remedies := e.host.field("apiservice/v1alpha1.remedy.karmada.io", ".spec.group")
	remedies.Becomes("remedy.karmada.io")
	helmInstall := []string{"upgrade", "--install", "skein", filepath.Join(release, "chart"), "--take-ownership", "--set", "image=registry.example/skein:v4"}
	e.host.try("skein", "init").Refused("CRD remedies.remedy.karmada.io")
	system.try("helm", helmInstall...).Refused("Karmada's CRDs")
	e.host.kubectl("delete", "crd", "remedies.remedy.karmada.io")
	remedies.Becomes("-")

	t.Log("A second init brings the fleet back")
	e.host.try("skein", "init", "--wait=false").OK().Says("skein kubeconfig >fleet.kubeconfig")
	e.start("hub-controller")
	works("1")
	e.host.try("skein", "doctor").OK().Says("ok       store: ", "ok       member member2: ready, Pull")

	t.Log("A purge works while Skein is dead, and revokes tools' accounts")
	e.host.skein("kubeconfig", "--for", "flux")
	e.demo("stop", "hub-controller").OK()
	e.demo("stop", "hub-apiserver").OK()
	e.host.skein("deinit", "--purge")
	nothingLeft()
	e.host.field("namespace/skein-system", ".metadata.name").Is("-")

	t.Log("Helm installs a new fleet, upgrades it and removes it")
	system.helm(append(helmInstall, "--create-namespace")...)
	e.start("hub-controller")
	e.fleet.prints("get", "clusters", "-o", "name").Is("")
	runsOnDefaults(e)
	untouched, trusted = secrets.Read(), authorities.Read()
	e.fleet.apply("{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: lyon}, spec: {syncMode: Pull}}")
	e.fleet.field("cluster/lyon", ".status.conditions[0].message").ComesToContain("pull.enabled=true")
	system.kubectl("delete", "configmap/skein-features")
	system.helm(append(helmInstall, "--reuse-values", "--set", "controller.args={-v=1}")...)
	features.ComesToContain("true")
	secrets.Is(untouched)
	authorities.Is(trusted)
	system.try("helm", append(helmInstall, "--values", expect.TempFile(e.t, "values.yaml", manualsValues(t)))...).Refused("another store")
	e.host.try("skein", "init").Refused("helm upgrade skein -n skein-system")
	system.helm("uninstall", "skein")
	e.host.try("skein", "deinit").OK().Says("The data and its key are kept")
	nothingLeft()
	system.kubectl("get", "pvc/skein-data", "secret/skein-encryption-key")
	copies(".status.readyReplicas").Is("1 1")
}
