//go:build upgrade

package upgrade

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	// patience is long enough for a busy machine. It costs nothing while tests pass.
	patience       = 3 * time.Minute
	commandTimeout = 10 * time.Minute

	// pullMember has an agent. The other members are pushed to.
	pullMember = "member3"
)

var (
	members = []string{"member1", "member2", pullMember}

	bin = absolute("../../bin")
	// released has the source of the last release, and its skein.
	released = filepath.Join(bin, ".last-release")

	kubectl  = filepath.Join(bin, "kubectl")
	oldSkein = filepath.Join(released, "skein")
	newSkein = filepath.Join(bin, "skein")
)

func absolute(path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		panic(err)
	}
	return path
}

// A fleet is a demo, in the shape that the released manual assumes.
type fleet struct {
	dir string
	// installed is the file from which the demo starts Skein's processes. Replacing it stands for a new image.
	installed string
}

// startReleased brings a demo up with the last release, and takes it down when the test or its process ends.
func startReleased(t *testing.T) fleet {
	t.Helper()
	for _, program := range []string{kubectl, oldSkein, newSkein} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v: run these tests with `make test-upgrade`", err)
		}
	}
	scratch := t.TempDir()
	t.Setenv("KUBECACHEDIR", filepath.Join(scratch, "cache"))
	t.Setenv("KUBERC", "off")
	f := fleet{dir: filepath.Join(scratch, "demo"), installed: filepath.Join(scratch, "skein")}
	f.install(t, oldSkein)

	down, err := expect.DownOnExit(oldSkein, f.dir)
	expect.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			f.logTails(t)
		}
		expect.NoError(t, down())
	})
	f.demo(t, f.installed, "up", "--members=3", "--pull=1", "--kubernetes="+bin)
	return f
}

// install replaces the demo's program. Processes that are running keep the old one.
func (f fleet) install(t *testing.T, program string) {
	t.Helper()
	expect.NoError(t, os.WriteFile(f.installed+".new", []byte(expect.ReadFile(t, program)), 0o700))
	expect.NoError(t, os.Rename(f.installed+".new", f.installed))
}

func (f fleet) logTails(t *testing.T) {
	for _, process := range []string{"hub-apiserver", "hub-controller", pullMember + "-agent"} {
		if log, err := os.ReadFile(filepath.Join(f.dir, process+".log")); err == nil {
			lines := strings.Split(string(log), "\n")
			t.Logf("The end of %s.log:\n%s", process, strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
	}
}

// kubeconfig is that of fleet, host or a member.
func (f fleet) kubeconfig(endpoint string) string {
	return filepath.Join(f.dir, endpoint+".kubeconfig")
}

// dataDir is the volume of Skein's API server.
func (f fleet) dataDir() string { return filepath.Join(f.dir, "state", "hub", "skein") }

func (f fleet) config(t *testing.T, endpoint string) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", f.kubeconfig(endpoint))
	expect.NoError(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}

// try runs a program against an endpoint, and returns its standard output. The error has all that it printed.
func (f fleet) try(ctx context.Context, endpoint, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+f.kubeconfig(endpoint))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s, on %s: %w\n%s%s", cmd, endpoint, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// run is try for what must succeed.
func (f fleet) run(t *testing.T, endpoint, program string, args ...string) string {
	t.Helper()
	out, err := f.try(t.Context(), endpoint, program, args...)
	expect.NoError(t, err)
	return out
}

func (f fleet) demo(t *testing.T, skein string, args ...string) {
	t.Helper()
	f.run(t, "host", skein, append([]string{"demo", "--dir", f.dir}, args...)...)
}

// await waits until a JSONPath of an object has the wanted value.
func (f fleet) await(t *testing.T, endpoint, namespace, object, jsonPath, want string) {
	t.Helper()
	expect.Eventually(t, patience, func() error {
		got, err := f.try(t.Context(), endpoint, kubectl, "get", "-n", namespace, object, "-o", "jsonpath={"+jsonPath+"}")
		if err == nil && got != want {
			return fmt.Errorf("%s of %s/%s on %s is %q, want %q", jsonPath, namespace, object, endpoint, got, want)
		}
		return err
	})
}

// awaitMembers is await in each member, with a value for each or one for all.
func (f fleet) awaitMembers(t *testing.T, namespace, object, jsonPath string, want ...string) {
	t.Helper()
	for i, member := range members {
		f.await(t, member, namespace, object, jsonPath, want[i%len(want)])
	}
}
