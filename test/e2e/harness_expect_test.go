package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	// patience is long enough for a busy machine. It costs nothing while tests pass.
	patience     = 90 * time.Second
	pollInterval = 250 * time.Millisecond
)

// A result is a command that has run.
type result struct {
	t                       *testing.T
	command, stdout, stderr string
	code                    int
}

func (r result) output() string { return strings.TrimSpace(r.stdout + "\n" + r.stderr) }

// ok requires success.
func (r result) ok() result {
	r.t.Helper()
	if r.code != 0 {
		r.t.Fatalf("%s exited with %d:\n%s", r.command, r.code, r.output())
	}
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
	for _, text := range texts {
		if !strings.Contains(r.output(), text) {
			r.t.Fatalf("%s does not say %q:\n%s", r.command, text, r.output())
		}
	}
	return r
}

// A probe reads one value, as often as it is asked.
type probe struct {
	t    *testing.T
	what string
	read func() string
}

func (p probe) equals(want string) func() error {
	return func() error {
		if got := p.read(); got != want {
			return fmt.Errorf("%s: want %q, got %q", p.what, want, got)
		}
		return nil
	}
}

// is requires the value now.
func (p probe) is(want string) {
	p.t.Helper()
	must(p.t, p.equals(want)())
}

// becomes requires the value soon.
func (p probe) becomes(want string) {
	p.t.Helper()
	eventually(p.t, p.equals(want))
}

// leaves requires soon another value than this one, of an object that exists.
func (p probe) leaves(old string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if got := p.read(); got == old || got == "-" {
			return fmt.Errorf("%s: want another value than %q, got %q", p.what, old, got)
		}
		return nil
	})
}

// comesToContain requires soon a value that contains the text.
func (p probe) comesToContain(text string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if got := p.read(); !strings.Contains(got, text) {
			return fmt.Errorf("%s: want %q in %q", p.what, text, got)
		}
		return nil
	})
}

// stays requires the value from now on, for a period.
func (p probe) stays(want string, period time.Duration) {
	p.t.Helper()
	consistently(p.t, period, p.equals(want))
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

// consistently requires check to pass throughout a period, and once more after it.
func consistently(t *testing.T, period time.Duration, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(period); time.Now().Before(deadline); time.Sleep(pollInterval) {
		must(t, check())
	}
	must(t, check())
}
