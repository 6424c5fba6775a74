package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// processes reads how many live processes have the demo's directory on their command line.
func (e *env) processes() expect.Probe {
	return newProbe(e.t, "the number of the demo's processes", func() string {
		table, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
		expect.NoError(e.t, err)
		count := 0
		for line := range strings.Lines(string(table)) {
			if strings.Contains(line, "="+e.dir+"/") {
				count++
			}
		}
		return strconv.Itoa(count)
	})

}

func TestADemoLivesThroughOutagesUntilItIsTakenDown(t *testing.T) {
	e := private(t)
	expect.NoError(t, os.MkdirAll(e.dir, 0o700))
	notes := filepath.Join(e.dir, "notes.log")
	expect.NoError(t, os.WriteFile(notes, []byte("mine"), 0o600))

	e.demo("up", "--members=1", "--bare").OK()
	e.processes().Is("9")
	e.fleet.field("cluster/member1", ".status.nodeSummary.readyNum").Is("2")
	e.fleet.prints("get", "deployments,propagationpolicies,resourcebindings", "-A", "-o", "name").Is("")
	e.host.try("kubectl", "explain", "propagationpolicy.spec").OK().Says("resourceSelectors")

	// A bare member runs no workload, but still deletes namespaces.
	e.member1.kubectl("create", "namespace", "bare")
	e.member1.in("bare").kubectl("create", "deployment", "idle", "--image=registry.example/app:1")
	e.member1.in("bare").prints("get", "replicasets", "-o", "name").Stays("", time.Second)
	e.member1.kubectl("delete", "namespace", "bare")

	e.fleet.kubectl("create", "configmap", "kept", "--from-literal=in=fleet")
	e.member1.kubectl("create", "configmap", "kept", "--from-literal=in=member")
	for _, name := range []string{"hub-apiserver", "hub-kube-apiserver", "hub-etcd", "member1-etcd"} {
		expect.NoError(t, syscall.Kill(e.pid(name), syscall.SIGKILL))
		e.start(name)
		e.fleet.field("configmap/kept", ".data.in").Becomes("fleet")
	}
	e.member1.field("configmap/kept", ".data.in").Becomes("member")

	e.demo("stop", "hub").OK()
	e.demo("stop", "hub").OK()
	e.processes().Is("4")
	e.start("hub-apiserver") // and the two that it needs
	e.processes().Is("7")
	e.fleet.field("configmap/kept", ".data.in").Is("fleet")
	e.start("hub")
	e.processes().Is("9")
	e.demo("stop", "member2").Refused("hub-controller, member1, member1-etcd")

	untouched := e.pid("hub-etcd")
	e.demo("stop", "member1").OK()
	e.demo("up", "--members=2").Refused("skein demo down")
	e.demo("up", "--members=1", "--bare").OK()
	e.member1.field("configmap/kept", ".data.in").Is("member")
	if e.pid("hub-etcd") != untouched {
		t.Error("a second up restarted a running process")
	}

	e.demo("down").OK()
	e.processes().Is("0")
	e.demo("down").OK().Says("No demo is up")
	e.demo("start", "hub").Refused("no demo is up")

	e.demo("up", "--members=0").OK()
	e.fleet.field("configmap/kept", ".data.in").Is("-")
	e.fleet.prints("get", "clusters", "-o", "name").Is("")
	if _, err := os.Stat(e.member1.kubeconfig); !errors.Is(err, os.ErrNotExist) || expect.ReadFile(t, notes) != "mine" {
		t.Errorf("the earlier demo's kubeconfig: %v; someone else's file: %q", err, expect.ReadFile(t, notes))
	}
}

func TestAnInterruptedUpLeavesNothingRunning(t *testing.T) {
	e := private(t)
	up := e.host.command(t.Context(), "skein", "demo", "up", "--dir", e.dir, "--members=1")
	expect.NoError(t, up.Start())
	expect.Eventually(t, patience, func() error {
		_, err := os.Stat(filepath.Join(e.dir, "member1-kube-apiserver.pid"))
		return err
	})
	expect.NoError(t, up.Process.Signal(os.Interrupt))
	if up.Wait() == nil {
		t.Error("an interrupted up reports success")
	}
	e.processes().Is("0")
}

func TestAFailedUpNamesItsCauseAndLeavesNothingRunning(t *testing.T) {
	e := private(t)
	programs := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(programs, "skein"), []byte(expect.ReadFile(t, program("skein"))), 0o700))
	up := func(want string) {
		t.Helper()
		cmd := exec.Command(filepath.Join(programs, "skein"), "demo", "up", "--dir", e.dir, "--members=1")
		cmd.Env = []string{"PATH=" + programs}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Fatalf("want a failure with %q, got %v:\n%s", want, err, out)
		}
		e.processes().Is("0")
	}
	up("cannot find kube-apiserver and kube-controller-manager")

	for _, name := range []string{"kube-apiserver", "kube-controller-manager"} {
		expect.NoError(t, os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\necho the disk is full; exit 1\n"), 0o700))
	}
	up("kube-apiserver.log ends:\n  the disk is full")
}

func TestMakeDemoShowsWhereTheExampleLandedAndCanBeRunTwice(t *testing.T) {
	e := private(t)
	var out string
	for range 2 {
		out = shell(t, root, `hack/demo.sh "`+e.dir+`"`)
		for _, row := range []string{"member1 3/3 registry.example/", "member2 2/2 registry.example/", "member3 1/1 mirror.example/"} {
			if !strings.Contains(strings.Join(strings.Fields(out), " "), row) {
				t.Fatalf("no row %q in:\n%s", row, out)
			}
		}
	}
	tried := shell(t, root, strings.Join(regexp.MustCompile(`(?m)^  (export|kubectl|skein) .*$`).FindAllString(out, -1), "\n"))
	expect.Printed(t, "the suggested commands", tried).Says(".member3/web] ", "its weight is 3", "rolled back")
	e.member1.field("deployment/web", ".spec.replicas} {"+image).Becomes("6 registry.example/shop/web:1.0")
}

func TestTheManualsCommandsForTheDemoAndForClustersWork(t *testing.T) {
	for page, want := range map[string]string{"demo.md": "member1 is ready", "clusters.md": "eu-west"} {
		t.Run(page, func(t *testing.T) {
			e := private(t)
			block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", page)))
			if out := shell(t, filepath.Dir(e.dir), block[1]); !strings.Contains(out, want) {
				t.Errorf("no %q in:\n%s", want, out)
			}
		})
	}
}

// shell runs a script in dir, with the project's programs on PATH. Every line must succeed.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+program("")+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s\n%s", err, script, out)
	}
	return string(out)
}
