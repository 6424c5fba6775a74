package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// snapshot copies the directories of a process or cluster, which it stops for that, and returns what puts them back.
// Both leave it stopped.
func (e *env) snapshot(name string, dirs ...string) (putBack func()) {
	e.t.Helper()
	saved := e.t.TempDir()
	e.demo("stop", name).OK()
	for _, dir := range dirs {
		expect.NoError(e.t, exec.CommandContext(e.t.Context(), "cp", "-a", dir, saved).Run())
	}
	return func() {
		e.t.Helper()
		e.demo("stop", name).OK()
		for _, dir := range dirs {
			expect.NoError(e.t, os.RemoveAll(dir))
			expect.NoError(e.t, exec.CommandContext(e.t.Context(), "cp", "-a", filepath.Join(saved, filepath.Base(dir)), dir).Run())
		}
	}
}

// inBoth reads something in the two members of a private demo, as "a|b".
func (e *env) inBoth(jsonPath string, args ...string) expect.Probe {
	return newProbe(e.t, fmt.Sprint(args, " in the members"), func() string {
		get := append([]string{"get", "--ignore-not-found", "-o", "jsonpath=" + jsonPath}, args...)
		return e.member1.prints(get...).Read() + "|" + e.member2.prints(get...).Read()
	})

}

// One member is pushed to and the other pulls.
func TestAMemberThatGoesBackInTimeIsRepaired(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2", "--pull=1").OK()
	e.propagate("v1", "ConfigMap", "placement: {}")
	e.propagate("v1", "Secret", "placement: {}, driftPolicy: Report")
	e.fleet.kubectl("create", "configmap", "shrunk", "--from-literal=a=1", "--from-literal=b=1")
	e.fleet.kubectl("create", "configmap", "deleted")
	e.fleet.kubectl("create", "secret", "generic", "grown", "--from-literal=a=1")
	names := e.inBoth("{.items[*].metadata.name}", "configmaps", "--selector=karmada.io/managed")
	shrunk, grown := e.inBoth("{.data.b}", "configmap/shrunk"), e.inBoth("{.data.b}", "secret/grown")
	names.Becomes("deleted shrunk|deleted shrunk")
	e.inBoth("{.data.a}", "secret/grown").Becomes("MQ==|MQ==")

	putBack := map[string]func(){}
	for _, name := range []string{"member1", "member2"} {
		putBack[name] = e.snapshot(name, filepath.Join(e.dir, "state", name, "etcd"))
		e.start(name)
	}
	// These take the members' revisions far beyond the snapshots'.
	var busy strings.Builder
	for i := range 200 {
		fmt.Fprintf(&busy, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: busy-%d}}\n", i)
	}
	e.member1.apply(busy.String())
	e.member2.apply(busy.String())
	e.fleet.kubectl("patch", "configmap/shrunk", "-p", `{"data":{"b":null}}`)
	e.fleet.kubectl("patch", "secret/grown", "-p", `{"data":{"b":"Mg=="}}`)
	e.fleet.kubectl("delete", "configmap", "deleted")
	e.fleet.kubectl("create", "configmap", "later")
	names.Becomes("later shrunk|later shrunk")
	shrunk.Becomes("|")
	grown.Becomes("Mg==|Mg==")

	for name, restore := range putBack {
		restore()
		e.start(name)
	}
	names.Becomes("deleted later shrunk|deleted later shrunk")
	shrunk.Becomes("|")
	grown.Becomes("Mg==|Mg==")
	e.awaitReview("ConfigMap default deleted")
	e.host.condition("fleet/default", "DeletionsHeld").Is("")
}
