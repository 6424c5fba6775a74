package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const dbStatefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: app, image: "registry.example/app:1"}]}`

// pods reads a JSONPath of each pod, with no warning.
func (c target) pods(jsonPath string, flags ...string) expect.Probe {
	return c.prints(append([]string{"get", "pods", "--warnings-as-errors", "-o", "jsonpath={range .items[*]}{" + jsonPath + "} {end}"}, flags...)...)
}

// runDB returns when the fleet shows a pod db-0 in each of the clusters.
func (e *env) runDB(clusters ...string) {
	e.t.Helper()
	e.fleet.apply(dbStatefulSet)
	e.propagate("apps/v1", "StatefulSet", to(clusters...))
	e.fleet.pods(".metadata.name}={.status.phase", "-l", "app=db").Becomes("db-0." + strings.Join(clusters, "=Running db-0.") + "=Running")
}

// entersPod requires logs, exec and port-forward to reach a pod, over both of kubectl's protocols.
func (c target) entersPod(name, inMember string) {
	c.t.Helper()
	if line := c.firstLine("kubectl", "logs", name, "--follow"); !strings.Contains(line, "pod "+inMember+" has started") {
		c.t.Errorf("the log on %s begins %q", c.name, line)
	}
	for _, websocket := range []string{"true", "false"} {
		server := c.withEnv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websocket, "KUBECTL_PORT_FORWARD_WEBSOCKETS="+websocket)
		// The log shows that kubectl did not fall back from one protocol to the other.
		r := server.withInput("input").try("kubectl", "exec", "-i", name, "-v=4", "--", "say", "hello").OK().Says("say hello\ninput")
		if strings.Contains(r.Stderr, "fallback") {
			c.t.Errorf("%s: %s", r.Command, r.Stderr)
		}
		address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(server.firstLine("kubectl", "port-forward", name, ":80", "--address=127.0.0.1"))
		response, err := http.Get("http://" + address)
		expect.NoError(c.t, err)
		body, err := io.ReadAll(response.Body)
		expect.NoError(c.t, err)
		expect.NoError(c.t, response.Body.Close())
		if string(body) != "simulated pod "+inMember+", port 80\n" {
			c.t.Errorf("the port forwarded on %s answers %q", c.name, body)
		}
	}
}

func TestTheFleetShowsThePodsOfItsCopiesAsOneClusterWould(t *testing.T) {
	e := parallel(t)
	e.member1.runPod() // Skein did not place it.
	e.runDB("member1", "member2")
	e.fleet.pods(`.metadata.labels.fleet\.skein\.dev/cluster`).Is("member1 member2")
	e.fleet.pods(".metadata.ownerReferences[0].uid", "-l", "fleet.skein.dev/cluster=member2").Is(e.fleet.field("statefulset/db", ".metadata.uid").Read())
	e.fleet.pods(".metadata.name", "--chunk-size=1").Is("db-0.member1 db-0.member2")
	e.fleet.pods(".metadata.name", "--field-selector=status.phase=Pending").Is("")
	e.fleet.pods(".metadata.name", "-A", "--field-selector=metadata.namespace="+e.ns).Is("db-0.member1 db-0.member2")
	e.fleet.try("kubectl", "get", "pods", "-o", "wide").OK().Says("READY", "1/1", "Running", "node-")
	e.fleet.entersPod("db-0.member2", "db-0")
	for _, args := range [][]string{{"get", "pod"}, {"logs"}, {"delete", "pod"}} {
		e.fleet.try("kubectl", append(args, "web.member1")...).Refused("NotFound")
	}
	e.fleet.try("kubectl", "get", "--raw", "/api/v1/namespaces/"+e.ns+"/pods/web.member1/log").Refused("NotFound")

	t.Log("Its Events and metrics come from its member")
	uid := e.member2.field("pod/db-0", ".metadata.uid").Read()
	e.member2.apply(`{apiVersion: v1, kind: Event, metadata: {name: hiccup}, reason: Hiccup, message: it has one, type: Warning,
  involvedObject: {apiVersion: v1, kind: Pod, namespace: $NS, name: db-0, uid: ` + uid + `}}`)
	e.fleet.try("kubectl", "describe", "pod", "db-0.member2").OK().Says("Hiccup", "StatefulSet/db")
	e.member2.apply(`{apiVersion: v1, kind: Event, metadata: {name: foreign}, reason: Hiccup, message: it is of no copy, type: Warning,
  involvedObject: {apiVersion: v1, kind: Pod, namespace: $NS, name: other, uid: other}}`)
	e.fleet.prints("get", "events", "--field-selector=reason=Hiccup", "-o", "jsonpath={range .items[*]}{.metadata.name}={.involvedObject.name} {end}").
		Becomes("hiccup.member2=db-0.member2")
	e.fleet.try("kubectl", "get", "events").OK().Says("Hiccup", "pod/db-0.member2")
	e.fleet.try("kubectl", "describe", "events").OK().Says("it has one")
	e.fleet.try("kubectl", "get", "event/foreign.member2").Refused("not found")
	e.member2.kubectl("annotate", "statefulset/db", demoLoad+"=cpu=123m")
	e.fleet.prints("top", "pods", "-l", "fleet.skein.dev/cluster=member2", "--no-headers").ComesToContain("db-0.member2   123m")

	t.Log("It is never a template, and a deletion restarts only it")
	e.propagate("v1", "Pod", to("member3"))
	e.fleet.try("kubectl", "label", "pod", "db-0.member2", "a=b").Refused("change the template instead")
	e.fleet.withInput(e.fleet.kubectl("get", "pod", "db-0.member2", "-o", "json")).try("kubectl", "create", "-f", "-").Refused("AlreadyExists")
	other := e.member1.field("pod/db-0", ".metadata.uid").Read()
	e.fleet.kubectl("delete", "pod", "db-0.member2", "--dry-run=server")
	e.fleet.field("pod/db-0.member2", ".metadata.uid").Is(uid)
	// kubectl 1.34 can wait for ever, in any cluster, if a pod of the same name appears between its get and its list. The wait is
	// tried on a Job's pod below.
	e.fleet.kubectl("delete", "pod", "db-0.member2", "--wait=false")
	e.member2.field("pod/db-0", ".metadata.uid").Leaves(uid)
	e.fleet.field("pod/db-0.member2", ".metadata.uid} {.status.phase").Becomes(e.member2.field("pod/db-0", ".metadata.uid").Read() + " Running")
	e.fleet.kubectl("delete", "--raw", "/api/v1/namespaces/"+e.ns+"/pods")
	e.member1.field("pod/db-0", ".metadata.uid").Is(other)

	t.Log("A Pod template is listed once, and has logs")
	e.fleet.kubectl("run", "solo", "--image=registry.example/app:1")
	e.fleet.pods(".metadata.name}={.status.phase").Becomes("db-0.member1=Running db-0.member2=Running solo=Running")
	e.fleet.prints("logs", "solo").ComesToContain("pod solo has started")
	e.fleet.prints("get", "resourcebindings", "-o", "jsonpath={.items[*].metadata.name}").Is("db-statefulset solo-pod")

	t.Log("A Job's pods are found by its own selector")
	e.fleet.kubectl("create", "job", "once", "--image=registry.example/app:1")
	e.propagate("batch/v1", "Job", to("member1"))
	e.fleet.prints("logs", "job/once").ComesToContain("has started")
	pod := e.fleet.kubectl("get", "pods", "-l", "job-name=once", "-o", "jsonpath={.items[0].metadata.name}")
	e.fleet.kubectl("delete", "pod", pod, "--timeout=90s")
	e.fleet.try("kubectl", "get", "pod", pod).Refused("NotFound")
}

func TestThePodsPageWorksAsWritten(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member1", "member2"))
	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	out := e.fleet.script(strings.Join(codeBlocks(t, "docs/pods.md", "sh"), ""))
	for _, want := range []string{".member1", ".member2", "has started", "REVISION", "rolled back"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	e.across("deployment/web", ".spec.template.spec.containers[0].image").Becomes("registry.example/app:1 registry.example/app:1 -")
}

// script runs commands of the manual with this target as kubectl's default.
func (c target) script(commands string) string {
	c.t.Helper()
	config, err := clientcmd.LoadFromFile(c.kubeconfig)
	expect.NoError(c.t, err)
	config.Contexts[config.CurrentContext].Namespace = c.ns
	dir := c.t.TempDir()
	expect.NoError(c.t, clientcmd.WriteToFile(*config, filepath.Join(dir, "kubeconfig")))
	return shell(c.t, dir, "export KUBECONFIG=$PWD/kubeconfig\n"+commands)
}

func TestTheRightsToPodsAreThoseOfTheirNamespace(t *testing.T) {
	e := parallel(t)
	e.runDB("member1")
	const pod = "db-0.member1"
	viewer, editor := e.fleet.as(e.userWith(true, "view")), e.fleet.as(e.userWith(true, "edit"))
	viewer.pods(".metadata.name").Is(pod)
	viewer.try("kubectl", "logs", pod).OK().Says("has started")
	for _, websocket := range []string{"true", "false"} {
		viewer.withEnv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websocket).try("kubectl", "exec", pod, "--", "date").Refused("orbidden")
	}
	for _, subresource := range []string{"exec", "attach", "portforward"} {
		viewer.try("kubectl", "get", "--raw", "/api/v1/namespaces/"+e.ns+"/pods/"+pod+"/"+subresource).Refused("Forbidden")
	}
	viewer.try("kubectl", "delete", "pod", pod).Refused("Forbidden")
	viewer.try("kubectl", "get", "pods", "-A").Refused("Forbidden")
	editor.try("kubectl", "exec", pod, "--", "date").OK().Says("date")
	editor.kubectl("delete", "pod", pod, "--wait=false")

	t.Log("A copy in one namespace gives no way into another")
	elsewhere := e.member1.in(e.ns + "-other")
	e.member1.kubectl("create", "namespace", elsewhere.ns)
	e.member1.undo("delete", "namespace", elsewhere.ns, "--wait=false")
	elsewhere.runPod()
	e.fleet.in(elsewhere.ns).try("kubectl", "get", "--raw", "/api/v1/namespaces/"+elsewhere.ns+"/pods/web.member1/log").Refused("NotFound")
	e.fleet.in(elsewhere.ns).pods(".metadata.name").Is("")
}

// A podWatch follows the fleet's pods as an informer does, and remembers which it was told are deleted.
type podWatch struct {
	mu      sync.Mutex
	deleted []string
	store   cache.Store
}

func (e *env) watchPods() *podWatch {
	w := &podWatch{}
	var controller cache.Controller
	w.store, controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(e.fleet.kubeClient().CoreV1().RESTClient(), "pods", e.ns, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{DeleteFunc: func(pod any) {
			w.mu.Lock()
			defer w.mu.Unlock()
			name, _ := cache.DeletionHandlingObjectToName(pod)
			w.deleted = append(w.deleted, name.Name)
		}},
	})
	go controller.RunWithContext(e.t.Context())
	return w
}

func (w *podWatch) String() string {
	var pods []string
	for _, obj := range w.store.List() {
		pods = append(pods, fmt.Sprint(obj.(*corev1.Pod).Name, "=", obj.(*corev1.Pod).Status.Phase))
	}
	slices.Sort(pods)
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Sprint(strings.Join(pods, " "), ", deleted ", w.deleted)
}

// podWatches reads how many watches of one namespace's pods a member serves.
func (c target) podWatches() expect.Probe {
	return newProbe(c.t, "the watches of a namespace's pods in "+c.name, func() string {
		match := regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*resource="pods",scope="namespace",subresource="",verb="WATCH".*\} (\d+)$`).
			FindStringSubmatch(c.kubectl("get", "--raw", "/metrics"))
		if match == nil {
			return "0"
		}
		return match[1]
	})

}

func TestWatchersOfPodsShareOneWatchAndOutlastOutages(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2").OK()
	e.runDB("member1", "member2")
	watched := newProbe(t, "the watch", e.watchPods().String)
	watched.Becomes("db-0.member1=Running db-0.member2=Running, deleted []")

	ctx, endWatches := context.WithCancel(t.Context())
	defer endWatches()
	pods := e.fleet.kubeClient().CoreV1().Pods(e.ns)
	for range 100 {
		w, err := pods.Watch(ctx, metav1.ListOptions{})
		expect.NoError(t, err)
		if first := <-w.ResultChan(); first.Type != watch.Added {
			t.Fatalf("a watch began with %v", first)
		}
	}
	e.member1.podWatches().Is("1")
	endWatches()

	t.Log("A member that hangs is named, and its pods are not reported as deleted")
	hung := e.pid("member2-kube-apiserver")
	t.Cleanup(func() { _ = syscall.Kill(hung, syscall.SIGCONT) })
	expect.NoError(t, syscall.Kill(hung, syscall.SIGSTOP))
	e.fleet.pods(".metadata.name").ComesToContain("the pods of cluster member2 are not known at present")
	watched.Becomes("db-0.member1=Running db-0.member2=Unknown, deleted []")
	e.fleet.try("kubectl", "get", "pods").OK().Says("db-0.member1", "ClusterUnreachable")
	expect.NoError(t, syscall.Kill(hung, syscall.SIGCONT))
	watched.Becomes("db-0.member1=Running db-0.member2=Running, deleted []")

	t.Log("The watch goes on after a restart of the server")
	e.kill("hub-apiserver")
	e.start("hub-apiserver")
	e.fleet.prints("scale", "statefulset/db", "--replicas=2").Becomes("statefulset.apps/db scaled")
	watched.Becomes("db-0.member1=Running db-0.member2=Running db-1.member1=Running db-1.member2=Running, deleted []")

	t.Log("A server that starts while a member is down lets no watcher take that member's pods as deleted")
	list, err := pods.List(t.Context(), metav1.ListOptions{})
	expect.NoError(t, err)
	// Left running, the member's own controllers would back off for up to a minute after the outage.
	member2 := []string{"member2-kube-apiserver", "member2-kube-controller-manager", "member2-nodes"}
	for _, process := range member2 {
		e.kill(process)
	}
	e.kill("hub-apiserver")
	e.start("hub-apiserver")
	e.fleet.prints("scale", "statefulset/db", "--replicas=3").Becomes("statefulset.apps/db scaled")
	e.fleet.field("cluster/member2", `.status.conditions[?(@.type=="Ready")].status`).Becomes("False")
	e.fleet.prints("get", "pods", "-o", "jsonpath={.items[*].metadata.name}").Becomes("db-0.member1 db-1.member1 db-2.member1")
	// The client asks ten more times, a second apart, and twice that outlasts the time for which a member is new.
	for range 2 {
		if _, err := pods.List(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion}); !apierrors.IsTooManyRequests(err) {
			t.Fatalf("a client that has seen member2's pods lists again, and gets the error %v", err)
		}
	}
	for _, process := range member2 {
		e.start(process)
	}
	watched.Becomes("db-0.member1=Running db-0.member2=Running db-1.member1=Running db-1.member2=Running db-2.member1=Running db-2.member2=Running, deleted []")
}
