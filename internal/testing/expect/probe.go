package expect

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// Absent is what the Probe of a field reads when there is no such object.
const Absent = "-"

// A Probe reads one value, as often as it is asked.
type Probe struct {
	t        testing.TB
	patience time.Duration
	what     string
	Read     func() string
}

// NewProbe returns a Probe that waits no longer than patience for a value. Failures call the value what.
func NewProbe(t testing.TB, patience time.Duration, what string, read func() string) Probe {
	return Probe{t: t, patience: patience, what: what, Read: read}
}

// Field reads a JSONPath of an object, or Absent. The function kubectl returns the Probe of what kubectl prints for some arguments.
func Field(kubectl func(args ...string) Probe, object, jsonPath string) Probe {
	// The sign tells an empty field from a missing object.
	return kubectl("get", object, "--ignore-not-found", "-o", "jsonpath=={"+jsonPath+"}").Map(func(value string) string {
		if value == "" {
			return Absent
		}
		return strings.TrimPrefix(value, "=")
	})
}

// Map returns a Probe that passes each value through f.
func (p Probe) Map(f func(string) string) Probe {
	read := p.Read
	p.Read = func() string { return f(read()) }
	return p
}

// Equals returns the check that the value is want.
func (p Probe) Equals(want string) func() error {
	return func() error {
		if got := p.Read(); got != want {
			return fmt.Errorf("%s: want %q, got %q", p.what, want, got)
		}
		return nil
	}
}

// Is requires the value now.
func (p Probe) Is(want string) {
	p.t.Helper()
	NoError(p.t, p.Equals(want)())
}

// Becomes requires the value soon.
func (p Probe) Becomes(want string) {
	p.t.Helper()
	Eventually(p.t, p.patience, p.Equals(want))
}

// Leaves requires soon another value than this one, of an object that exists.
func (p Probe) Leaves(old string) {
	p.t.Helper()
	Eventually(p.t, p.patience, func() error {
		if got := p.Read(); got == old || got == Absent {
			return fmt.Errorf("%s: want another value than %q, got %q", p.what, old, got)
		}
		return nil
	})
}

// ComesToContain requires soon a value that contains each of the texts.
func (p Probe) ComesToContain(texts ...string) {
	p.t.Helper()
	Eventually(p.t, p.patience, func() error { return contains(p.what, p.Read(), texts) })
}

// Stays requires the value from now on, for a period.
func (p Probe) Stays(want string, period time.Duration) {
	p.t.Helper()
	NoError(p.t, HoldsFor(period, p.Equals(want)))
}
