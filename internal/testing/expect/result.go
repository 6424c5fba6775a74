// Package expect runs real programs for the tests under test/, and judges or awaits what they print.
package expect

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// A Result is a command that has run. Its output has no space around it.
type Result struct {
	t                       testing.TB
	Command, Stdout, Stderr string
	Code                    int
}

// Run runs a command to its end, and leaves the verdict to the caller. Failures call it by the description.
func Run(t testing.TB, description string, cmd *exec.Cmd) Result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		stderr.WriteString(err.Error())
	}
	return Result{
		t: t, Command: description,
		Stdout: strings.TrimSpace(stdout.String()), Stderr: strings.TrimSpace(stderr.String()), Code: cmd.ProcessState.ExitCode(),
	}
}

// Printed is the Result of a command that the test has run in another way, and that succeeded.
func Printed(t testing.TB, description, output string) Result {
	return Result{t: t, Command: description, Stdout: strings.TrimSpace(output)}
}

// Output is all that the command printed.
func (r Result) Output() string { return strings.TrimSpace(r.Stdout + "\n" + r.Stderr) }

// Answer is the standard output of a command that succeeded, and otherwise all that it printed.
func (r Result) Answer() string {
	if r.Code != 0 {
		return r.Output()
	}
	return r.Stdout
}

// Err is nil if the command succeeded.
func (r Result) Err() error {
	if r.Code != 0 {
		return fmt.Errorf("%s exited with %d:\n%s", r.Command, r.Code, r.Output())
	}
	return nil
}

// OK requires success.
func (r Result) OK() Result {
	r.t.Helper()
	NoError(r.t, r.Err())
	return r
}

// Refused requires failure, with each of the texts in the output.
func (r Result) Refused(texts ...string) Result {
	r.t.Helper()
	if r.Code == 0 {
		r.t.Fatalf("%s succeeded, but should fail with %q:\n%s", r.Command, texts, r.Output())
	}
	return r.Says(texts...)
}

// Says requires each of the texts in the output.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	NoError(r.t, contains(r.Command, r.Output(), texts))
	return r
}

// Omits requires that none of the texts is in the output.
func (r Result) Omits(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Output(), text) {
			r.t.Fatalf("%s says %q:\n%s", r.Command, text, r.Output())
		}
	}
}

func contains(what, got string, texts []string) error {
	for _, text := range texts {
		if !strings.Contains(got, text) {
			return fmt.Errorf("%s does not say %q:\n%s", what, text, got)
		}
	}
	return nil
}
