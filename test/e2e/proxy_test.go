package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/expect"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func proxyPath(cluster string) string {
	return "/apis/cluster.karmada.io/v1alpha1/clusters/" + cluster + "/proxy"
}

// through points the kubeconfig at a member's proxy.
func (c target) through(cluster string) target { return c.under(proxyPath(cluster)) }

func (c target) whoami() expect.Probe {
	return c.prints("auth", "whoami", "-o", "jsonpath={.status.userInfo.username} {.status.userInfo.groups[*]}")
}

// firstLine starts a command that runs until the test ends, and returns the first line that it prints.
func (c target) firstLine(name string, args ...string) string {
	c.t.Helper()
	cmd := c.command(c.t.Context(), name, args...)
	cmd.Stderr = c.t.Output()
	out, err := cmd.StdoutPipe()
	expect.NoError(c.t, err)
	expect.NoError(c.t, cmd.Start())
	c.t.Cleanup(func() { _ = cmd.Wait() }) // killed with the test's context
	defer time.AfterFunc(patience, func() { _ = out.Close() }).Stop()
	line, err := bufio.NewReader(out).ReadString('\n')
	expect.NoError(c.t, err)
	return line
}

// runPod returns when the pod web runs in a member.
func (c target) runPod() {
	c.t.Helper()
	c.awaitNamespace()
	c.kubectl("run", "web", "--image=nginx")
	c.field("pod/web", ".status.phase").Becomes("Running")
}

// impersonatorCan reads what a member answers about the rights of the proxy's account.
func (e *env) impersonatorCan(member target, verb, object string) expect.Probe {
	account := "system:serviceaccount:" + accountNamespace + ":skein-" + e.host.field("fleet/default", ".metadata.uid").Read() + "-impersonator"
	return newProbe(e.t, "whether "+member.name+"'s impersonator can "+verb+" "+object, func() string {
		return verdict(member.try("kubectl", "auth", "can-i", verb, object, "--as", account).Stdout)
	})

}

const proxyRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS, labels: {$NS: part}}
rules: [{apiGroups: [cluster.karmada.io], resources: [clusters/proxy], resourceNames: [%s], verbs: ['*']}]`

func (e *env) bindOnHost(role string, subjects ...string) {
	e.t.Helper()
	e.host.undo("delete", "clusterrolebinding", role, "--ignore-not-found")
	e.host.kubectl(append([]string{"create", "clusterrolebinding", role, "--clusterrole", role}, subjects...)...)
}

func TestTheProxyActsAsItsCallerForAsLongAsTheHostAllows(t *testing.T) {
	e := parallel(t)
	e.host.applyAndUndo(fmt.Sprintf(proxyRole, "member1") + `
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS-whole}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {$NS: part}}]}`)
	e.bindOnHost(e.ns+"-whole", "--user", e.ns, "--serviceaccount", e.ns+":robot")
	ann := e.host.as(e.ns, "unlisted").through("member1")
	ann.whoami().Becomes(e.ns + " system:authenticated")
	robot := "system:serviceaccount:" + e.ns + ":robot"
	e.host.as(robot).through("member1").whoami().ComesToContain(robot + " system:serviceaccounts")

	e.member1.awaitNamespace()
	ann.try("kubectl", "get", "configmaps").Refused(`User "` + e.ns + `" cannot list`)
	e.member1.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--user", e.ns)
	ann.prints("create", "configmap", "rehearsed", "--dry-run=server", "-o", "name").Becomes("configmap/rehearsed")
	ann.kubectl("create", "configmap", "made")
	e.holders("configmap/made").Is("member1")
	e.holders("configmap/rehearsed").Is("none")

	asAnn := func(path string) expect.Result { return e.host.as(e.ns).try("kubectl", "get", "--raw", path) }
	asAnn(proxyPath("member2")+"/version").Refused("Forbidden", "clusters/proxy")
	// kubectl would tidy this path.
	client, err := rest.HTTPClientFor(ann.config())
	expect.NoError(t, err)
	response, err := client.Get(ann.config().Host + "/../../member2/proxy/version")
	expect.NoError(t, err)
	expect.NoError(t, response.Body.Close())
	if response.StatusCode != http.StatusBadRequest {
		t.Errorf("a path that climbs gets %s", response.Status)
	}
	e.fleet.as(e.ns).try("kubectl", "get", "--raw", proxyPath("member1")+"/version").Refused("Forbidden", "fleets/proxy")
	e.impersonatorCan(e.member1, "impersonate", "users/"+e.ns).Is("yes")
	e.impersonatorCan(e.member1, "impersonate", "users/stranger").Is("no")
	e.impersonatorCan(e.member1, "impersonate", "groups/unlisted").Is("no")
	e.impersonatorCan(e.member1, "get", "secrets").Is("no")
	e.impersonatorCan(e.member2, "impersonate", "serviceaccounts/robot").Is("no")

	e.host.kubectl("delete", "clusterrolebinding", e.ns+"-whole")
	e.impersonatorCan(e.member1, "impersonate", "users/"+e.ns).Becomes("no")
	asAnn(proxyPath("member1") + "/version").Refused("Forbidden")
}

func TestAGroupOrAnAdministratorUsesTheProxyWithoutBeingNamed(t *testing.T) {
	e := parallel(t)
	e.host.applyAndUndo(fmt.Sprintf(proxyRole, "member2"))
	e.bindOnHost(e.ns, "--group", e.ns)
	e.host.as("bob", e.ns, "unlisted").through("member2").whoami().Becomes("bob " + e.ns + " system:authenticated")
	e.host.as("root", "system:masters").through("member3").whoami().Is("skein:administrator system:masters system:authenticated")
	e.fleet.through("member3").whoami().Is("admin system:masters system:authenticated")
}

func TestTheProxyStreams(t *testing.T) {
	e := parallel(t)
	e.member1.runPod()
	for _, server := range []target{e.host.through("member1"), e.fleet.through("member1")} {
		server.entersPod("web", "web")
	}
}

// A server ends an ordinary request at the time-out in its query, as it does after a minute without one.
func TestAProxiedWatchOutlivesTheRequestTimeOut(t *testing.T) {
	e := parallel(t)
	e.member1.awaitNamespace()
	for _, server := range []target{e.host, e.fleet} {
		began := time.Now()
		events, err := server.through("member1").kubeClient().CoreV1().RESTClient().Get().Namespace(e.ns).Resource("serviceaccounts").
			Param("watch", "true").Param("timeout", "1s").Param("timeoutSeconds", "3").DoRaw(t.Context())
		expect.NoError(t, err)
		if lasted := time.Since(began); lasted < 3*time.Second || !strings.Contains(string(events), "ADDED") {
			t.Errorf("the watch on %s ended after %s, with %s", server.name, lasted, events)
		}
	}
}

func TestASimulatedKubeletAnswersOnlyItsAPIServer(t *testing.T) {
	e := parallel(t)
	e.member1.field("node/node-0", ".status.addresses[*].address").Is("127.0.0.1")
	kubelet := "https://127.0.0.1:" + e.member1.field("node/node-0", ".status.daemonEndpoints.kubeletEndpoint.Port").Read()
	config := e.member1.config()
	config.Host, config.Insecure, config.CAData = kubelet, true, nil
	client, err := rest.HTTPClientFor(config)
	expect.NoError(t, err)
	if response, err := client.Get(kubelet + "/containerLogs/a/b/c"); err == nil {
		expect.NoError(t, response.Body.Close())
		t.Errorf("the kubelet answers the cluster's administrator with %s", response.Status)
	}
}

func TestOnlyAReaderOfACredentialSaysWhereItGoes(t *testing.T) {
	e := parallel(t)
	e.host.applyAndUndo(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules: [{apiGroups: [cluster.karmada.io], resources: [clusters], verbs: ['*']}]`)
	e.bindOnHost(e.ns, "--user", e.ns)
	editor := e.host.as(e.ns)
	patch := func(who target, spec string) expect.Result {
		return who.try("kubectl", "patch", "cluster", "member1", "--dry-run=server", "--type=merge", "-p", "spec: {"+spec+"}")
	}
	editor.prints("auth", "can-i", "patch", "clusters", "-A").Becomes("yes")
	patch(editor, "region: west").OK()
	theirs := "{namespace: skein-system, name: " + e.host.field("cluster/member2", ".spec.secretRef.name").Read() + "}"
	for _, spec := range []string{
		"apiEndpoint: 'https://127.0.0.1:1'", "proxyURL: 'http://127.0.0.1:1'", "insecureSkipTLSVerification: true",
		"secretRef: " + theirs, "secretRef: null, impersonatorSecretRef: " + theirs,
	} {
		patch(editor, spec).Refused("the right to get its Secret")
		patch(e.host, spec).OK()
	}
	editor.tryApply(`
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: $NS}
spec: {syncMode: Push, apiEndpoint: 'https://127.0.0.1:1', secretRef: `+theirs+`}`, "--dry-run=server").Refused("the right to get its Secret")
	for _, field := range []string{"secretRef", "impersonatorSecretRef"} {
		patch(e.host, field+": {namespace: kube-system}").Refused("spec."+field+".namespace", "must be skein-system")
		patch(e.host, field+": {name: skein-encryption-key}").Refused("spec."+field, "encryption key")
	}
	server := e.host.as("system:serviceaccount:skein-system:skein-apiserver")
	server.in("skein-system").try("kubectl", "get", "secrets").Refused("Forbidden")
	server.in("kube-system").try("kubectl", "get", "secret", "any").Refused("Forbidden")
}

// httpProxy returns the URL of an HTTP proxy that leads only to member, and only those who send the header Ticket.
func httpProxy(t *testing.T, member target, connections *atomic.Int32) string {
	address := strings.TrimPrefix(member.config().Host, "https://")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != address || r.Header.Get("Ticket") != "a,b" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		connections.Add(1)
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAMemberIsReachedThroughItsProxyURLOrIsNamedWithTheReason(t *testing.T) {
	e := serial(t)
	e.member3.runPod()
	var connections atomic.Int32
	url := httpProxy(t, e.member3, &connections)
	route := func(spec string) {
		e.host.kubectl("patch", "cluster", "member3", "--type=merge", "-p", "spec: {"+spec+"}")
	}
	t.Cleanup(func() {
		route("proxyURL: null, proxyHeader: null")
		e.host.condition("cluster/member3", "Ready").Becomes("True")
	})

	route("proxyURL: '" + url + "', proxyHeader: {ticket: 'a,b'}")
	// Nobody has used the proxy yet, so this is the controller.
	newProbe(t, "whether the tunnel is used", func() string { return fmt.Sprint(connections.Load() > 0) }).Becomes("true")
	before := connections.Load()
	e.host.try("skein", "exec", "web", "-n", e.ns, "--clusters=member3", "--", "hello").OK().Says("hello")
	if connections.Load() == before {
		t.Error("the proxy went past the tunnel")
	}

	route("proxyHeader: null")
	e.host.try("skein", "get", "nodes").Refused("member1", "member2", "member3: ", "Proxy Authentication Required", "no result from member3")
}

func TestAPullMemberWithNoTunnelIsReachedAtItsEndpoint(t *testing.T) {
	e := serial(t)
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: e.ns}, Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Pull}}
	_, err := e.host.skeinClient().ClusterV1alpha1().Clusters().Create(t.Context(), cluster, metav1.CreateOptions{})
	expect.NoError(t, err)
	works := e.fleet.in(clusterv1alpha1.ExecutionNamespace(e.ns))
	t.Cleanup(func() {
		e.host.kubectl("delete", "cluster", e.ns, "--wait=false")
		// There is no agent to let the Works go.
		for work := range strings.FieldsSeq(works.kubectl("get", "works", "-o", "name")) {
			works.try("kubectl", "patch", work, "--type=merge", "-p", "metadata: {finalizers: null}")
		}
		e.host.field("cluster/"+e.ns, ".kind").Becomes("-")
	})
	version := func(name string) expect.Result {
		return e.host.try("kubectl", "get", "--raw", proxyPath(name)+"/version")
	}
	version(e.ns).Refused("its agent has no tunnel open")
	version("nowhere").Refused("NotFound", `"nowhere"`)

	// member1 stands in for the member.
	e.host.kubectl("patch", "cluster", e.ns, "--type=merge", "-p", fmt.Sprintf("spec: {apiEndpoint: '%s', impersonatorSecretRef: %s}",
		e.member1.config().Host, e.host.field("cluster/member1", ".spec.impersonatorSecretRef").Read()))
	version(e.ns).OK().Says("gitVersion")
	works.field("work/skein-impersonator", ".spec.workload.manifests[*].kind").Becomes("ClusterRole ClusterRoleBinding")
	e.host.kubectl("patch", "cluster", e.ns, "--type=merge", "-p", "spec: {impersonatorSecretRef: null}")
	works.field("work/skein-impersonator", ".metadata.deletionGracePeriodSeconds").Becomes("0")
}
