package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// The demo's nodes report the pods, and fail those whose image is named so. test/pods has the same on real kubelets.
func TestABadUpgradeLeavesTheHubAndTheAgentWorking(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=1", "--pull=1").OK()
	for _, step := range []struct {
		name string
		run  func(*env)
	}{
		{"an image that fails its trial changes nothing", failsItsTrial},
		{"a server that fails is put back", isPutBack},
		{"register judges the agent's pod, and keeps its settings", registerJudgesThePod},
		{"the agent uses its proxy, and is not ready without", agentUsesItsProxy},
		{"Helm takes over, and tries its upgrades too", helmTakesOver},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(newEnv(t, e.dir, e.ns)) }) {
			return
		}
	}
}

// installation reads what an upgrade changes.
func (e *env) installation() expect.Probe {
	return e.host.in("skein-system").prints("get", "deployments,configmaps,networkpolicies,persistentvolumeclaims,priorityclasses", "-l", "fleet.skein.dev/install",
		"-o", "jsonpath={range .items[*]}{.metadata.name} {.spec.template} {.spec.resources} {.data}\n{end}")
}

func (e *env) serverPods(jsonPath string) expect.Probe {
	return e.host.in("skein-system").prints("get", "pods", "-l", "app.kubernetes.io/name=skein-apiserver", "-o", "jsonpath={.items[*]"+jsonPath+"}")
}

func failsItsTrial(e *env) {
	e.host.skein("init", "--set", "tolerations=[{key: a, operator: Exists}]", "--set", "audit.policySecret=policy")
	e.serverPods(".spec.priority").Is("1000000000")
	before, pod := e.installation().Read(), e.serverPods(".metadata.uid").Read()
	e.host.try("skein", "init", "--image=registry.example/unpullable").Refused("nothing was changed", "ImagePullBackOff")
	e.host.try("skein", "init", "--image=registry.example/unpullable", "--wait=false").Refused("nothing was changed")
	e.host.try("skein", "init", "--set", "priorityClassName=mistyped").Refused("nothing was changed", "mistyped")
	e.installation().Is(before)
	e.serverPods(".metadata.uid").Is(pod)
	e.host.in("skein-system").field("pod/skein-trial", ".kind").Is("-")
}

func isPutBack(e *env) {
	system, before := e.host.in("skein-system"), e.installation().Read()
	ended := e.host.begin("skein", "init", "--image=registry.example/skein:v2", "--set", "apiserver.resources.requests.cpu=1000",
		"--set", `audit.policySecret=""`, "--set", "networkPolicy.enabled=false", "--set", "controller.shards=1")
	// No node has room for the new server, so the test decides how it fares.
	e.serverPods(".status.conditions[0].reason").Becomes("Unschedulable")
	pod, node := e.serverPods(".metadata.name").Read(), e.host.kubectl("get", "nodes", "-o", "jsonpath={.items[0].metadata.name}")
	system.kubectl("set", "image", "pod/"+pod, "apiserver=registry.example/unpullable")
	system.withInput("{apiVersion: v1, kind: Binding, metadata: {name: "+pod+"}, target: {name: "+node+"}}").kubectl("create", "-f", "-")
	ended().Refused("the earlier version is back and ready", "ImagePullBackOff")
	e.installation().Is(before)

	e.t.Log("The next upgrade starts from the values that worked, and can remove what was put back")
	e.host.skein("init", "--set", `audit.policySecret=""`)
	system.field("deployment/skein-apiserver", ".spec.template.spec.containers[0].image} {.spec.template.spec.volumes[*].name").Is("registry.example/skein data")
}

// registerAgain has only the flags that it is given.
func (e *env) registerAgain(flags ...string) expect.Result {
	return e.member1.try("skein", slices.Concat(e.invite("member1"), []string{"--cluster-kubeconfig", e.member1.kubeconfig}, flags)...)
}

func registerJudgesThePod(e *env) {
	member, deployment := e.member1.in(accountNamespace), "deployment/"+e.agentName()
	const pod = ".spec.template.spec"
	settings := member.field(deployment, pod+".containers[0].image} {"+pod+".containers[0].args[3]} {"+pod+".imagePullSecrets[*].name} {"+pod+".nodeSelector.pool")
	settings.Is("registry.example/skein --controllers=*,certRotation")
	member.kubectl("scale", deployment, "--replicas=1")
	member.field(deployment, ".status.availableReplicas").Becomes("1")
	e.member1.kubectl("label", "nodes", "--all", "pool=infra")

	e.registerAgain("--image=registry.example/unpullable", "--cert-rotation=false", "--image-pull-secret=registry", "--node-selector=pool=infra").
		Refused("its agent is not ready", "ImagePullBackOff")
	e.host.condition("cluster/member1", "Ready").Is("True")
	e.registerAgain("--image=registry.example/skein:v2").OK().Says("registered and ready")
	e.registerAgain().OK()
	settings.Is("registry.example/skein:v2 --controllers=*,-certRotation registry infra")

	e.registerAgain("--node-selector=pool").Refused("--node-selector takes KEY=VALUE")
	e.registerAgain("--image-pull-secret=a/b").Refused("--image-pull-secret")
	if r := e.registerAgain("--agent-proxy-url=ftp://me:hidden@proxy").Refused("--agent-proxy-url"); strings.Contains(r.Output(), "hidden") {
		e.t.Errorf("the password is printed: %s", r.Output())
	}
	e.host.try("skein", append(e.invite("lyon"), "--cluster-kubeconfig", e.host.kubeconfig)...).Refused("with --image")
	e.host.field("cluster/lyon", ".kind").Is("-")
}

// connectProxy serves CONNECT to the host alone while open is true, and counts the connections that it has made.
func (e *env) connectProxy(open *atomic.Bool, connections *atomic.Int32) string {
	host, err := url.Parse(e.host.config().Host)
	expect.NoError(e.t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !open.Load() || r.Host != host.Host {
			http.Error(w, "closed", http.StatusForbidden)
			return
		}
		upstream, err := net.Dial("tcp", host.Host)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		connections.Add(1)
		// An error only ends the connection.
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
		_, _ = io.Copy(client, upstream)
	}))
	e.t.Cleanup(proxy.Close)
	return proxy.URL
}

func agentUsesItsProxy(e *env) {
	var open atomic.Bool
	var connections atomic.Int32
	proxy := e.connectProxy(&open, &connections)
	waiting := e.member1.begin("skein", append(e.invite("member1"), "--cluster-kubeconfig", e.member1.kubeconfig, "--agent-proxy-url", proxy)...)
	e.host.condition("cluster/member1", "Ready").Becomes("Unknown")
	open.Store(true)
	waiting().OK().Says("has not reached the host", "registered and ready")
	if connections.Load() == 0 {
		e.t.Error("the agent is ready, and has not used its proxy")
	}
	e.host.prints("get", "--raw", "/apis/cluster.karmada.io/v1alpha1/clusters/member1/proxy/api").ComesToContain("APIVersions")

	e.registerAgain().OK()
	if got := string(e.agentSecret(e.member1)["proxy-url"]); got != proxy {
		e.t.Errorf("a second run left the proxy %q", got)
	}
	open.Store(false)
	e.registerAgain("--agent-proxy-url=").OK()
}

func helmTakesOver(e *env) {
	system := e.host.in("skein-system")
	e.host.skein("deinit")
	e.demo("stop", "hub-controller").OK()
	e.demo("stop", "hub-apiserver").OK()
	upgrade := []string{"upgrade", "--install", "skein", chart, "--take-ownership", "--set", "pull.enabled=true,hostObjects.kinds={secrets}", "--set"}
	system.helm(append(upgrade, "image=registry.example/skein:v3")...)
	e.start("hub-controller")
	e.host.condition("cluster/member1", "Ready").Becomes("True")
	system.field("configmap/skein-features", ".data.hostKinds").Is("secrets")
	system.field("deployment/skein-apiserver", ".status.availableReplicas").Becomes("1")

	before := e.installation().Read()
	system.try("helm", append(upgrade, "image=registry.example/unpullable", "--timeout=5s")...).Refused("pre-upgrade hooks failed")
	system.field("pod/skein-trial", ".status.containerStatuses[0].state.waiting.reason").Becomes("ImagePullBackOff")
	e.installation().Is(before)
	system.helm(append(upgrade, "image=registry.example/skein:v4")...)
	system.field("deployment/skein-apiserver", ".spec.template.spec.containers[0].image").Is("registry.example/skein:v4")
	system.field("pod/skein-trial", ".kind").Becomes("-")
}
