package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	appImage      = ".spec.template.spec.containers[0].image"
	appliedReason = `.status.conditions[?(@.type=="FullyApplied")].reason`
)

// drift reads what `skein drift` prints for the test's namespace, with single spaces and no ages.
func (c target) drift(flags ...string) expect.Probe {
	return newProbe(c.t, "skein drift on "+c.name, func() string {
		out := c.try("skein", append([]string{"drift", "-n", c.ns}, flags...)...).Output()
		return regexp.MustCompile(` +(\d+[smh])* *`).ReplaceAllString(out, " ")
	})

}

func TestDriftIsReportedAndLeftAloneUntilThePolicySaysRepair(t *testing.T) {
	e := parallel(t)
	manual := expect.ReadFile(t, filepath.Join(root, "docs", "drift.md"))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(manual)[1]
	}
	e.fleet.createDeployment("web", 1)
	e.fleet.kubectl("label", "deployment/web", "resourcetemplate.karmada.io/retain-replicas=true")
	e.fleet.apply(block("yaml"))
	e.fleet.condition("resourcebinding/web-deployment", "FullyApplied").Becomes("True")
	e.fleet.drift().ComesToContain("No drift in namespace " + e.ns)
	e.fleet.try("skein", "drift", "--cluster=nowhere").Refused(`no cluster "nowhere"`)

	// What a member adds or controls is not drift.
	e.member2.kubectl("patch", "deployment/web", "-p", `{"spec": {"replicas": 2, "template": {"spec": {"containers": [{"name": "sidecar", "image": "proxy"}]}}}}`)
	e.member1.kubectl("set", "image", "deployment/web", "app=registry.example/app:hotfix")
	const row = `deployment/web member1 Drifted kubectl-set .spec.template.spec.containers[name="app"].image `
	e.fleet.drift().ComesToContain(row + `"registry.example/app:1" "registry.example/app:hotfix"`)
	e.fleet.field("resourcebinding/web-deployment", appliedReason).Is("Drifted")
	e.fleet.events("web").ComesToContain("Drifted: The copy in member1 was changed")
	e.member1.field("deployment/web", appImage).Stays("registry.example/app:hotfix", time.Second)
	e.fleet.drift("--cluster=member2").ComesToContain("No drift")

	e.host.as(e.userWith(false, "skein-view")).drift().ComesToContain(row + "(withheld) (withheld)")
	if binding := e.fleet.kubectl("get", "resourcebinding/web-deployment", "-o", "yaml"); strings.Contains(binding, "hotfix") {
		t.Errorf("the binding has a value:\n%s", binding)
	}

	e.member2.kubectl("delete", "deployment/web")
	e.fleet.drift().ComesToContain("member2 Drifted - (deleted)")
	e.holders("deployment/web").Is("member1")

	script := strings.ReplaceAll(block("sh"), "kubectl ", "kubectl -n "+e.ns+" ")
	if out := shell(t, root, "export KUBECONFIG="+e.fleet.kubeconfig+"\n"+script); !strings.Contains(out, "manager: kubectl-set") {
		t.Errorf("the manual's commands print:\n%s", out)
	}
	e.across("deployment/web", appImage).Becomes("registry.example/app:1 registry.example/app:1 -")
	e.fleet.condition("resourcebinding/web-deployment", "FullyApplied").Becomes("True")
	e.fleet.drift().ComesToContain("member1 Repaired kubectl-set")
}

func TestASecretsDriftIsMaskedAndAnEditEndsIt(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "secret", "generic", "key", "--from-literal=password=hunter2")
	e.propagate("v1", "Secret", to("member1"))
	password := e.member1.field("secret/key", ".data.password")
	password.Becomes("aHVudGVyMg==")
	e.member1.kubectl("patch", "secret/key", "-p", `{"stringData": {"password": "letmein"}}`)
	e.fleet.drift().ComesToContain("secret/key member1 Repaired kubectl-patch .data.password *** ***")
	password.Is("aHVudGVyMg==")

	// A replacement also takes the marks by which the copy is watched.
	e.propagate("v1", "Secret", "driftPolicy: Report, "+to("member1"))
	works := []string{"get", "works", "-n", "karmada-es-member1", "-o"}
	const ours = `jsonpath={.items[?(@.metadata.annotations.resourcebinding\.karmada\.io/namespace=="`
	e.fleet.prints(append(works, ours+e.ns+`")].spec.driftPolicy}`)...).Becomes("Report")
	e.member1.withInput("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: letmein}}").kubectl("replace", "-f", "-")
	e.fleet.drift().ComesToContain("Drifted kubectl-replace .data.password *** ***")
	shown := e.fleet.drift("-o", "json").Read() + e.fleet.events("key").Read() + e.fleet.kubectl(append(works, ours+e.ns+`")].status}`)...) +
		e.fleet.kubectl("get", "resourcebinding/key-secret", "-o", "yaml") + expect.ReadFile(t, filepath.Join(e.dir, "hub-controller.log"))
	if leak := regexp.MustCompile("hunter2|aHVudGVyMg|letmein|bGV0bWVpbg").FindString(shown); leak != "" {
		t.Errorf("%s is shown", leak)
	}

	e.fleet.kubectl("patch", "secret/key", "-p", `{"stringData": {"password": "new"}}`)
	password.Becomes("bmV3")
	e.fleet.condition("resourcebinding/key-secret", "FullyApplied").Becomes("True")
}

func TestAnObjectIsAdoptedOnlyWhereItShowsNoDrift(t *testing.T) {
	e := parallel(t)
	for _, member := range []target{e.member1, e.member2} {
		member.awaitNamespace()
		member.apply(deploymentOf("web", 1, "args: [a]"))
	}
	e.member2.apply(deploymentOf("web", 2, "args: [a], workingDir: /local"))
	e.fleet.apply(deploymentOf("web", 1, "args: [a]"))
	e.propagate("apps/v1", "Deployment", "conflictResolution: AdoptIfIdentical, "+to("member1", "member2"))
	e.fleet.field("resourcebinding/web-deployment", ".status.aggregatedStatus[1].appliedMessage").
		ComesToContain(`differs in .spec.replicas, .spec.template.spec.containers[name="app"].workingDir:`)
	e.across("deployment/web", `.spec.replicas}{.metadata.labels.karmada\.io/managed`).Becomes("1true 2 -")
}

func reportsDrift(e *env) {
	e.fleet.kubectl("create", "configmap", "drifting", "--from-literal=mode=fleet")
	e.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: drifting},
    spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: drifting}], driftPolicy: Report}}`)
	e.fleet.condition("resourcebinding/drifting-configmap", "FullyApplied").Becomes("True")
	e.member1.kubectl("patch", "configmap/drifting", "-p", `{"data": {"mode": "local"}}`)
	e.fleet.drift().ComesToContain(`configmap/drifting member1 Drifted kubectl-patch .data.mode "fleet" "local"`)
	e.fleet.kubectl("delete", "configmap/drifting", "propagationpolicy/drifting")
	e.member1.field("configmap/drifting", ".kind").Becomes("-")
}
