//go:build pods && linux

package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const (
	// patience is long enough for a busy machine. It costs nothing while tests pass.
	patience       = 3 * time.Minute
	commandTimeout = 6 * time.Minute
	pollInterval   = 500 * time.Millisecond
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
func (c target) try(program string, args ...string) result {
	if program == "kubectl" {
		args = append([]string{"--namespace=" + c.ns}, args...)
	}
	// Not the test's context, which has ended by the time of its cleanups.
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = root, append(os.Environ(), "KUBECONFIG="+c.kubeconfig), time.Minute
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		stderr.WriteString(err.Error())
	}
	return result{
		t: c.t, command: program + " " + strings.Join(args, " ") + " (on " + c.name + ")",
		stdout: strings.TrimSpace(stdout.String()), stderr: strings.TrimSpace(stderr.String()), code: cmd.ProcessState.ExitCode(),
	}
}

// kubectl must succeed, and returns its standard output.
func (c target) kubectl(args ...string) string {
	c.t.Helper()
	return c.try("kubectl", args...).ok().stdout
}

// skein must succeed, and returns its standard output. It is given no namespace.
func (c target) skein(args ...string) string {
	c.t.Helper()
	return c.try("skein", args...).ok().stdout
}

func (c target) apply(manifests string) {
	c.t.Helper()
	c.withInput(manifests).kubectl("apply", "-f", "-")
}

// prints reads what a program prints, or its error.
func (c target) prints(program string, args ...string) probe {
	return probe{t: c.t, what: program + " " + strings.Join(args, " ") + " on " + c.name, read: func() string {
		r := c.try(program, args...)
		if r.code != 0 {
			return r.output()
		}
		return r.stdout
	}}
}

// field reads a JSONPath of an object, or "-" if there is no such object.
func (c target) field(object, jsonPath string) probe {
	printed := c.prints("kubectl", "get", object, "--ignore-not-found", "-o", "jsonpath=={"+jsonPath+"}")
	return probe{t: c.t, what: object + " " + jsonPath + " on " + c.name, read: func() string {
		value := printed.read()
		if value == "" {
			return "-"
		}
		return strings.TrimPrefix(value, "=")
	}}
}

// A result is a command that has run.
type result struct {
	t                       *testing.T
	command, stdout, stderr string
	code                    int
}

func (r result) output() string { return strings.TrimSpace(r.stdout + "\n" + r.stderr) }

func (r result) err() error {
	if r.code != 0 {
		return fmt.Errorf("%s exited with %d:\n%s", r.command, r.code, r.output())
	}
	return nil
}

// ok requires success.
func (r result) ok() result {
	r.t.Helper()
	must(r.t, r.err())
	return r
}

// refused requires failure, with each of the texts in the output.
func (r result) refused(texts ...string) result {
	r.t.Helper()
	if r.code == 0 {
		r.t.Fatalf("%s succeeded, but should fail with %q:\n%s", r.command, texts, r.output())
	}
	return r.says(texts...)
}

// says requires each of the texts in the output.
func (r result) says(texts ...string) result {
	r.t.Helper()
	must(r.t, contains(r.command, r.output(), texts))
	return r
}

// A probe reads one value, as often as it is asked.
type probe struct {
	t    *testing.T
	what string
	read func() string
}

func (p probe) equals(want string) error {
	if got := p.read(); got != want {
		return fmt.Errorf("%s: want %q, got %q", p.what, want, got)
	}
	return nil
}

// is requires the value now.
func (p probe) is(want string) {
	p.t.Helper()
	must(p.t, p.equals(want))
}

// becomes requires the value soon.
func (p probe) becomes(want string) {
	p.t.Helper()
	eventually(p.t, func() error { return p.equals(want) })
}

// comesToContain requires soon a value that contains each of the texts.
func (p probe) comesToContain(texts ...string) {
	p.t.Helper()
	eventually(p.t, func() error { return contains(p.what, p.read(), texts) })
}

func contains(what, got string, texts []string) error {
	for _, text := range texts {
		if !strings.Contains(got, text) {
			return fmt.Errorf("%s does not say %q:\n%s", what, text, got)
		}
	}
	return nil
}

// eventually requires check to pass soon.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
