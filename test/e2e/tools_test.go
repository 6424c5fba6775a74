package e2e

import (
	"bufio"
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestAHelmChartLivesItsWholeLifeThroughTheFleet(t *testing.T) {
	withEach(t, chartLivesItsWholeLife, helm4, helm3)
}

func chartLivesItsWholeLife(t *testing.T, e *env, h helm) {
	chart := filepath.Join(t.TempDir(), "shop")
	h.run(e.fleet, "create", chart)
	e.fleet.apply(codeBlocks(t, "docs/gitops.md", "yaml")[0])
	running := e.across("deployment/shop", ".spec.template.spec.containers[0].image}={.status.updatedReplicas}/{.status.availableReplicas")
	onHost := e.host.prints("get", "deployments,replicasets,pods,services", "-o", "name")

	// What follows each --wait is checked at once: the wait must not have ended early.
	h.run(e.fleet, "install", "shop", chart, "--wait", "--timeout=90s", "--set=image.tag=1,replicaCount=2")
	running.Is("nginx:1=2/2 nginx:1=2/2 -")
	e.holders("service/shop").Becomes("member1 member2")
	onHost.Is("")

	h.run(e.fleet, "upgrade", "shop", chart, "--wait", "--timeout=90s", "--set=image.tag=2,replicaCount=3")
	running.Is("nginx:2=3/3 nginx:2=3/3 -")

	h.timesOut(e.fleet, "Deployment", "upgrade", "shop", chart, "--timeout=5s", "--set=image.tag=broken")

	h.run(e.fleet, "rollback", "shop", "1", "--wait", "--timeout=90s")
	running.Is("nginx:1=2/2 nginx:1=2/2 -")
	onHost.Is("")

	h.run(e.fleet, "uninstall", "shop", "--wait", "--timeout=90s")
	for _, object := range []string{"deployment/shop", "service/shop", "serviceaccount/shop"} {
		e.holders(object).Becomes("none")
	}
}

func TestAChartWithACRDAHookAndRBACInstallsAndNamesTheMemberThatFails(t *testing.T) {
	withEach(t, chartNamesTheMemberThatFails, helm4, helm3)
}

func chartNamesTheMemberThatFails(t *testing.T, e *env, h helm) {
	chart, group := e.chartWithCRDs("ledger", "chart.example")
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: ledger}
spec:
  propagateDeps: true
  placement: {clusterAffinity: {clusterNames: [member1, member2]}}
  resourceSelectors:
  - {apiVersion: $NS.chart.example/v1, kind: Ledger}
  - {apiVersion: batch/v1, kind: Job}
  - {apiVersion: apps/v1, kind: StatefulSet}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}`)

	h.run(e.fleet, "install", "ledger", chart, "--wait", "--timeout=120s")
	e.across("job/migrate", ".status.succeeded").Is("1 1 -")
	e.across("statefulset/db", ".status.readyReplicas").Is("2 2 -")
	e.member2.field("ledgers."+group+"/books", ".spec.currency").Becomes("EUR")
	e.member2.as("system:serviceaccount:"+e.ns+":db").prints("auth", "can-i", "get", "ledgers."+group).ComesToContain("yes")

	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: spoil}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: StatefulSet}]
  overrideRules:
  - targetCluster: {clusterNames: [member2]}
    overriders: {imageOverrider: [{component: Tag, operator: add, value: -broken}]}`)
	h.timesOut(e.fleet, "StatefulSet", "upgrade", "ledger", chart, "--timeout=5s", "--set-string=tag=2")
	e.fleet.field("resourcebinding/db-statefulset", ".status.aggregatedStatus[*].health").Becomes("Healthy Unhealthy")
	if explained := e.fleet.skein("explain", "statefulset/db", "-n", e.ns); !regexp.MustCompile(`(?m)^member2 .*Unhealthy`).MatchString(explained) {
		t.Errorf("member2 is not named as unhealthy in:\n%s", explained)
	}
}

const webDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "registry.example/app:1"}]}`

func TestKubectlWorksOnTheFleetEndpoint(t *testing.T) {
	e := parallel(t)
	e.propagate("apps/v1", "Deployment", to("member2"))
	image := e.member2.field("deployment/web", ".spec.template.spec.containers[0].image")
	second := strings.Replace(webDeployment, "app:1", "app:2", 1)

	e.fleet.apply(webDeployment)
	image.Becomes("registry.example/app:1")
	e.fleet.withInput(webDeployment).try("kubectl", "diff", "-f", "-").OK()
	e.fleet.withInput(second).try("kubectl", "diff", "-f", "-").Refused("+      - image: registry.example/app:2")

	e.fleet.apply(second, "--server-side")
	image.Becomes("registry.example/app:2")

	editor := expect.TempFile(e.t, "editor.sh", `sed s/app:2/app:3/ "$1" >"$1.new" && mv "$1.new" "$1"`)
	e.fleet.withEnv("KUBE_EDITOR=sh "+editor).kubectl("edit", "deployment/web")
	e.fleet.kubectl("scale", "deployment/web", "--replicas=3")
	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	image.Is("registry.example/app:3")
	e.member2.field("deployment/web", ".status.availableReplicas").Is("3")

	e.fleet.try("kubectl", "explain", "deployment.spec.replicas").OK().Says("Number of desired pods")
	for _, server := range []target{e.fleet, e.host} {
		server.try("kubectl", "explain", "pp.spec.placement").OK().Says("clusterAffinity", "replicaScheduling")
	}
	e.fleet.prints("auth", "can-i", "create", "deployments").Is("yes")
	e.fleet.try("kubectl", "get", "all", "-o", "name").OK().Says("deployment.apps/web", "replicaset.apps/web-", ".member2")
}

// Servers and proxies cut ordinary requests after a minute.
func TestAWatchThroughTheHostOutlastsTwoMinutes(t *testing.T) {
	e := parallel(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute+patience)
	defer cancel()
	watch := e.fleet.command(ctx, "kubectl", "get", "configmaps", "--watch", "-o", "name")
	stdout, err := watch.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, watch.Start())
	defer func() { cancel(); _ = watch.Wait() }()
	lines := bufio.NewScanner(stdout)
	shows := func(name string) {
		e.fleet.kubectl("create", "configmap", name)
		if !lines.Scan() || lines.Text() != "configmap/"+name {
			t.Fatalf("the watch ended, or printed %q, before it showed %s", lines.Text(), name)
		}
	}

	shows("early")
	<-time.After(2*time.Minute + 5*time.Second) // the passing of time is what is tested
	shows("late")
}

func TestAPodTemplateIsListedAsReadyAndCanBeAttachedTo(t *testing.T) {
	e := parallel(t)
	e.propagate("v1", "Pod", to("member1", "member2"))
	e.fleet.apply("{apiVersion: v1, kind: Pod, metadata: {name: shell}, spec: {containers: [{name: app, image: app, stdin: true}]}}")
	e.fleet.kubectl("wait", "--for=condition=Ready", "pod/shell", "--timeout=90s")
	e.fleet.try("kubectl", "get", "pod/shell").OK().Says("1/1")
	e.fleet.withInput("anybody there?").try("kubectl", "attach", "-i", "shell.member2").OK().Says("anybody there?")

	e.fleet.kubectl("run", "stuck", "--image=broken")
	e.fleet.field("pod/stuck", ".status.phase").Becomes("Running")
	e.fleet.try("kubectl", "get", "pod/stuck").OK().Says("0/1")
}
