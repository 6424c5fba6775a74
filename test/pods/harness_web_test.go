//go:build pods && linux

package pods

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// These end a PropagationPolicy's spec.
const (
	everywhere = `
  placement: {}`
	parisOrElseLyon = `
  placement:
    clusterAffinities: [{affinityName: first, clusterNames: [paris]}, {affinityName: second, clusterNames: [lyon]}]
  failover: {failback: {healthySeconds: 1}}`
)

const deploymentsEverywhere = `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: deployments}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]` + everywhere

// webPorts counts the node ports that tests have taken.
var webPorts atomic.Int32

// A web is an HTTP server in the fleet. It serves a ConfigMap at /, and what is in its volume `data` under /data/.
type web struct {
	e    *env
	port int32
}

// deployWeb applies a web whose page says "hello". The volume is a source, such as `emptyDir: {}`.
func (e *env) deployWeb(policy, volume string) web {
	e.t.Helper()
	w := web{e, 30000 + webPorts.Add(1)}
	e.fleet.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: page}
data: {index.html: hello}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  minReadySeconds: 3 # for kube-proxy to learn of a new pod
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: httpd
          image: %s
          command: [httpd, -f, -vv, -p, "8080", -h, /www]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 30}
          volumeMounts:
            - {name: page, mountPath: /www/index.html, subPath: index.html}
            - {name: data, mountPath: /www/data}
      volumes:
        - {name: page, configMap: {name: page}}
        - {name: data, %s}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: %d}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}, {apiVersion: v1, kind: Service, name: web}]
  propagateDeps: true%s`, busyboxImage, volume, w.port, policy))
	return w
}

// get reads a page from one member: its text, or else the status or the error.
func (w web) get(member cluster, path string) expect.Probe {
	url := fmt.Sprintf("http://%s:%d%s", member.node.address, w.port, path)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return expect.NewProbe(w.e.t, patience, path+" in "+member.name, func() string {
		response, err := client.Get(url)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return response.Status
		}
		text, err := io.ReadAll(response.Body)
		if err != nil {
			return err.Error()
		}
		return strings.TrimSpace(string(text))
	})

}

// awaitEverywhere returns when both members answer. The returned function requires that they still do, from the same containers.
func (w web) awaitEverywhere() (unharmed func()) {
	w.e.t.Helper()
	pods := map[string]string{}
	for _, member := range w.e.members() {
		w.get(member, "/").Becomes("hello")
		pods[member.name] = member.pods().Read()
	}
	return func() {
		w.e.t.Helper()
		for _, member := range w.e.members() {
			w.get(member, "/").Is("hello")
			member.pods().Is(pods[member.name])
		}
	}
}

// awaitDelivery shows that the hub and the agent work, by an edit that reaches both members and restarts no pod.
func (w web) awaitDelivery(note string) {
	w.e.t.Helper()
	expect.Eventually(w.e.t, patience, func() error {
		return w.e.fleet.try("kubectl", "patch", "configmap/page", "-p", `{"data": {"note": "`+note+`"}}`).Err()
	})
	for _, member := range w.e.members() {
		member.field("configmap/page", ".data.note").Becomes(note)
	}
}

// traffic sends requests as a load balancer would: to the member that last answered, and then to the other. Reading the probe ends
// it, and says who answered in turn, as "paris nobody lyon".
func (w web) traffic() expect.Probe {
	ctx, cancel := context.WithCancel(w.e.t.Context())
	members := w.e.members()
	request := func() string {
		for range members {
			if w.get(members[0], "/").Read() == "hello" {
				return members[0].name
			}
			slices.Reverse(members)
		}
		return "nobody"
	}
	answers, ended := []string{request()}, make(chan struct{})
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
			answers = append(answers, request())
		}
	}()
	return expect.NewProbe(w.e.t, patience, "the members that answered", func() string {
		cancel()
		<-ended
		return strings.Join(slices.Compact(append(answers, request())), " ")
	})

}

// pods reads the UID and restarts of each pod in the namespace.
func (c target) pods() expect.Probe {
	return c.prints("kubectl", "get", "pods", "-o", "jsonpath={range .items[*]}{.metadata.uid}:{.status.containerStatuses[*].restartCount} {end}")
}
