//go:build pods && linux

package pods

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// values are the chart's defaults, but for Pull mode, an outage that shows sooner, and Leases that outlast a busy machine.
const values = `
pull: {enabled: true}
controller:
  args:
    - --cluster-status-update-frequency=2s
    - --cluster-failure-threshold=15s
    - --cluster-success-threshold=2s
    - --eviction-settle-time=2s
    - --cluster-monitor-grace-period=2m
    - --leader-elect-lease-duration=30s
`

// shared is the fleet of all the tests. The first of them starts it.
var shared struct {
	once  sync.Once
	nodes map[string]*node
	ready bool
}

// An env is one test's view of the fleet. `skein init` has installed Skein on host, paris has joined in Push mode, and lyon in Pull mode.
type env struct {
	t *testing.T
	// ns is the test's own namespace. It is the default of kubectl.
	ns                string
	fleet             target
	host, paris, lyon cluster
}

// parallel begins a test that touches only its own namespace.
func parallel(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	return serial(t)
}

// serial begins a test that has the fleet to itself, and leaves it working.
func serial(t *testing.T) *env {
	t.Helper()
	shared.once.Do(func() {
		shared.nodes = bootNodes(t)
		newEnv(t, "default").install()
		shared.ready = true
	})
	if !shared.ready {
		t.Fatal("the fleet did not start: see the first test")
	}
	e := newEnv(t, "pods-"+rand.String(8))
	e.awaitMembers()
	e.fleet.kubectl("create", "namespace", e.ns)
	t.Cleanup(func() {
		if !t.Failed() {
			e.fleet.kubectl("delete", "namespace", e.ns, "--wait=false")
		}
	})
	return e
}

func newEnv(t *testing.T, ns string) *env {
	t.Helper()
	e := &env{t: t, ns: ns, fleet: target{t: t, name: "the fleet", kubeconfig: filepath.Join(scratch, "fleet.kubeconfig"), ns: ns}}
	e.host, e.paris, e.lyon = clusterOn(t, shared.nodes["host"], ns), clusterOn(t, shared.nodes["paris"], ns), clusterOn(t, shared.nodes["lyon"], ns)
	for _, n := range shared.nodes {
		n.requireRunning(t)
	}
	t.Cleanup(e.describeFailure)
	return e
}

func (e *env) members() []cluster { return []cluster{e.paris, e.lyon} }

// install does what the manual tells a new user to.
func (e *env) install() {
	e.t.Helper()
	e.host.addVolume()
	e.host.skein("init", "--image", skeinImage, "--values", expect.TempFile(e.t, "values.yaml", values))
	expect.NoError(e.t, os.WriteFile(e.fleet.kubeconfig, []byte(e.host.skein("kubeconfig")), 0o600))
	e.host.skein("join", "paris", "--cluster-kubeconfig", e.paris.kubeconfig, "--timeout", patience.String())
	e.register().OK()
}

// register registers lyon with a new token. Flags that are given win.
func (e *env) register(flags ...string) expect.Result {
	e.t.Helper()
	printed := strings.Fields(e.host.skein("token", "create", "lyon"))
	args := slices.Concat(printed[1:], []string{"--cluster-kubeconfig", e.lyon.kubeconfig, "--image", skeinImage}, flags)
	return e.lyon.try("skein", args...)
}

// awaitMembers returns when the hub answers, and both members are Ready and have no taint.
func (e *env) awaitMembers() {
	e.t.Helper()
	for _, member := range e.members() {
		e.fleet.field("cluster/"+member.name, `.status.conditions[?(@.type=="Ready")].status}{.spec.taints[*].key`).Becomes("True")
	}
}

// awaitHealth returns when `skein doctor` finds no trouble.
func (c cluster) awaitHealth() {
	c.t.Helper()
	expect.Eventually(c.t, patience, func() error { return c.try("skein", "doctor").Err() })
}

func (e *env) describeFailure() {
	if !e.t.Failed() {
		return
	}
	for _, c := range []cluster{e.host, e.paris, e.lyon} {
		c.node.requireRunning(e.t)
		pods := c.try("kubectl", "get", "pods", "-A", "--request-timeout=10s")
		warnings := c.try("kubectl", "events", "-A", "--types=Warning", "--request-timeout=10s")
		e.t.Logf("%s:\n%s\n%s", c.name, pods.Output(), warnings.Output())
	}
	e.t.Log(e.host.try("skein", "status").Output())
}
