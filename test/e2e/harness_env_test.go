package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// An env is one test's view of a demo. A typical test reads:
//
//	e := parallel(t)
//	e.fleet.apply(manifests)
//	e.across("deployment/web", ".spec.replicas").Becomes("2 4 -")
type env struct {
	t   *testing.T
	dir string
	// ns is the test's own namespace. It is the default of every command, and replaces $NS in manifests.
	ns string

	host, fleet               target
	member1, member2, member3 target
}

// parallel begins a test that touches only its own namespace, and cluster-scoped objects named after it.
func parallel(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	return serial(t)
}

// serial begins a test that has the fleet to itself. It may change clusters or stop processes, and puts them back.
func serial(t *testing.T) *env {
	t.Helper()
	e := newEnv(t, sharedDir, "e2e-"+rand.String(8))
	e.fleet.kubectl("create", "namespace", e.ns)
	e.fleet.undo("delete", "namespace", e.ns, "--wait=false", "--ignore-not-found")
	return e
}

// private begins a test with a demo of its own, which the test brings up with e.demo("up", ...). Its namespace is default.
func private(t *testing.T) *env {
	t.Helper()
	e := newEnv(t, filepath.Join(t.TempDir(), ".demo"), "default")
	down, err := expect.DownOnExit(program("skein"), e.dir)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, down()) })
	return e
}

func newEnv(t *testing.T, dir, ns string) *env {
	at := func(name string) target {
		return target{t: t, name: name, ns: ns, kubeconfig: filepath.Join(dir, name+".kubeconfig")}
	}
	return &env{
		t: t, dir: dir, ns: ns,
		host: at("host"), fleet: at("fleet"), member1: at("member1"), member2: at("member2"), member3: at("member3"),
	}
}

func (e *env) members() []target { return []target{e.member1, e.member2, e.member3} }

// across reads a field of an object in the three members, as "2 4 -".
func (e *env) across(object, jsonPath string) expect.Probe {
	return newProbe(e.t, object+" "+jsonPath+" in the members", func() string {
		var values []string
		for _, member := range e.members() {
			values = append(values, member.field(object, jsonPath).Read())
		}
		return strings.Join(values, " ")
	})

}

// holders reads which members have an object, as "member1 member3" or "none".
func (e *env) holders(object string) expect.Probe {
	return newProbe(e.t, "the members that have "+object, func() string {
		var names []string
		for _, member := range e.members() {
			if r := member.try("kubectl", "get", object, "--ignore-not-found", "-o", "name"); r.Code != 0 {
				return r.Output()
			} else if r.Stdout != "" {
				names = append(names, member.name)
			}
		}
		if len(names) == 0 {
			return "none"
		}
		return strings.Join(names, " ")
	})

}

// demo runs `skein demo ARGS` in the test's demo.
func (e *env) demo(args ...string) expect.Result {
	if args[0] == "up" {
		args = append(args, skew()...)
	}
	return e.host.try("skein", append([]string{"demo", "--dir", e.dir}, args...)...)
}

// stop stops a process (hub-controller) or a cluster (member2) until start is called or the test ends.
func (e *env) stop(name string) {
	e.t.Helper()
	e.t.Cleanup(func() { e.start(name) })
	e.demo("stop", name).OK()
}

// kill is kill -9 of one process, until start is called or the test ends.
func (e *env) kill(name string) {
	e.t.Helper()
	e.t.Cleanup(func() { e.start(name) })
	expect.NoError(e.t, syscall.Kill(e.pid(name), syscall.SIGKILL))
}

// start returns when a process or cluster is ready again.
func (e *env) start(name string) {
	e.t.Helper()
	e.demo("start", name).OK()
}

func (e *env) pid(name string) int {
	e.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(expect.ReadFile(e.t, filepath.Join(e.dir, name+".pid"))))
	expect.NoError(e.t, err)
	return pid
}
