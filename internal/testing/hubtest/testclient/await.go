package testclient

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

const (
	// patience bounds every wait. It is long because the race detector on a busy machine is slow, and only a failing test uses it up.
	patience     = time.Minute
	pollInterval = 20 * time.Millisecond
)

// Poll waits until a condition is true, and reports whether it came to be.
func Poll(condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Eventually waits until a condition is true, and fails the test if it never is.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !Poll(condition) {
		t.Fatalf("Waited %s in vain until %s", patience, what)
	}
}

// Want fails the test unless an object exists, and a JSONPath template prints want for it.
func (c *Client) Want(ref, template, want string) {
	c.t.Helper()
	if got := c.Field(ref, template); got != c.expand(want) {
		c.t.Fatalf("In %s, %s of %s is %q, want %q", c.name, template, ref, got, want)
	}
}

// WantAbsent fails the test if an object exists.
func (c *Client) WantAbsent(ref string) {
	c.t.Helper()
	if c.Get(ref) != nil {
		c.t.Fatalf("%s has %s", c.name, ref)
	}
}

// Await waits until an object exists, and a JSONPath template prints want for it.
func (c *Client) Await(ref, template, want string) {
	c.t.Helper()
	c.await(ref, template, want, func(got, want string) bool { return got == want })
}

// AwaitContaining is Await for a part of what the template prints.
func (c *Client) AwaitContaining(ref, template, part string) {
	c.t.Helper()
	c.await(ref, template, part, strings.Contains)
}

func (c *Client) await(ref, template, want string, matches func(got, want string) bool) {
	c.t.Helper()
	var obj *unstructured.Unstructured
	if Poll(func() bool { obj = c.Get(ref); return obj != nil && matches(c.print(obj, template), c.expand(want)) }) {
		return
	}
	if obj == nil {
		c.t.Fatalf("%s has no %s after %s", c.name, ref, patience)
	}
	c.t.Fatalf("In %s, %s of %s is %q after %s, want %q", c.name, template, ref, c.print(obj, template), patience, want)
}

// AwaitPresent waits until an object exists.
func (c *Client) AwaitPresent(ref string) {
	c.t.Helper()
	c.Await(ref, "", "")
}

// AwaitGone waits until an object does not exist.
func (c *Client) AwaitGone(ref string) {
	c.t.Helper()
	Eventually(c.t, ref+" has gone from "+c.name, func() bool { return c.Get(ref) == nil })
}

// Fields returns, sorted, the words that a template prints for the objects of a resource in the client's namespace.
func (c *Client) Fields(resource, template string) string {
	c.t.Helper()
	var words []string
	for _, obj := range c.List(resource, c.namespace) {
		words = append(words, strings.Fields(c.print(&obj, template))...)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// AwaitFields waits until Fields returns want.
func (c *Client) AwaitFields(resource, template, want string) {
	c.t.Helper()
	var got string
	if !Poll(func() bool { got = c.Fields(resource, template); return got == c.expand(want) }) {
		c.t.Fatalf("In %s, %s of the %s is %q after %s, want %q", c.name, template, resource, got, patience, want)
	}
}

// Events returns a line "REASON: MESSAGE" for each time that an Event was recorded about an object of that name,
// in the client's namespace or in none.
func (c *Client) Events(name string) string {
	c.t.Helper()
	config := rest.CopyConfig(c.Config)
	hubconfig.TemplatesOnly(config) // Otherwise the fleet would ask its members for their pods' Events.
	stored := *c
	stored.client = dynamic.NewForConfigOrDie(config)
	var lines strings.Builder
	for _, event := range stored.List("events", "") {
		about, _, _ := unstructured.NestedStringMap(event.Object, "involvedObject")
		if about["name"] == c.expand(name) && (about["namespace"] == "" || about["namespace"] == c.namespace) {
			count, _, _ := unstructured.NestedInt64(event.Object, "count")
			lines.WriteString(strings.Repeat(c.print(&event, "{.reason}: {.message}")+"\n", max(int(count), 1)))
		}
	}
	return lines.String()
}

// AwaitEvent waits until Events contains a text.
func (c *Client) AwaitEvent(name, text string) {
	c.t.Helper()
	var got string
	if !Poll(func() bool { got = c.Events(name); return strings.Contains(got, c.expand(text)) }) {
		c.t.Fatalf("In %s, no Event about %s says %q after %s:\n%s", c.name, name, text, patience, got)
	}
}
