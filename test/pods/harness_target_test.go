//go:build pods && linux

package pods

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	// patience is long enough for a busy machine. It costs nothing while tests pass.
	patience       = 3 * time.Minute
	commandTimeout = 6 * time.Minute
)

// A target is one API endpoint, as its administrator sees it from one namespace.
type target struct {
	t                           *testing.T
	name, kubeconfig, ns, stdin string
}

// in makes another namespace the default of kubectl.
func (c target) in(namespace string) target {
	c.ns = namespace
	return c
}

func (c target) withInput(text string) target {
	c.stdin = text
	return c
}

// try runs a program from the top of the repository, and leaves the verdict to the caller.
func (c target) try(program string, args ...string) expect.Result {
	if program == "kubectl" {
		args = append([]string{"--namespace=" + c.ns}, args...)
	}
	// Not the test's context, which has ended by the time of its cleanups.
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = root, append(os.Environ(), "KUBECONFIG="+c.kubeconfig), time.Minute
	cmd.Stdin = strings.NewReader(c.stdin)
	return expect.Run(c.t, program+" "+strings.Join(args, " ")+" (on "+c.name+")", cmd)
}

// kubectl must succeed, and returns its standard output.
func (c target) kubectl(args ...string) string {
	c.t.Helper()
	return c.try("kubectl", args...).OK().Stdout
}

// skein must succeed, and returns its standard output. It is given no namespace.
func (c target) skein(args ...string) string {
	c.t.Helper()
	return c.try("skein", args...).OK().Stdout
}

func (c target) apply(manifests string) {
	c.t.Helper()
	c.withInput(manifests).kubectl("apply", "-f", "-")
}

// write sends a file to a pod by kubectl exec. On a busy machine the command's input can end before its first byte, and does so as often
// in a cluster's own exec as through the fleet. Only an input that arrived empty is sent again.
func (c target) write(pod, path, text string) {
	c.t.Helper()
	const attempts = 8
	for range attempts {
		if c.withInput(text).kubectl("exec", "-i", pod, "--", "tee", path) != "" {
			return
		}
	}
	c.t.Fatalf("kubectl exec on %s gave %s an empty input %d times", c.name, pod, attempts)
}

// prints reads what a program prints, or its error.
func (c target) prints(program string, args ...string) expect.Probe {
	return expect.NewProbe(c.t, patience, program+" "+strings.Join(args, " ")+" on "+c.name, func() string { return c.try(program, args...).Answer() })
}

// field reads a JSONPath of an object, or "-" if there is no such object.
func (c target) field(object, jsonPath string) expect.Probe {
	return expect.Field(func(args ...string) expect.Probe { return c.prints("kubectl", args...) }, object, jsonPath)
}
