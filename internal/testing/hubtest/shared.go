package hubtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Run runs a parallel subtest on the same hub, in a new namespace that the host and every member have.
// It may touch only that namespace, and cluster-scoped objects that are named after it.
func (h *Hub) Run(name string, test func(*testing.T, *Hub)) {
	h.t.(*testing.T).Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, h.inNewNamespace(t))
	})
}

// RunAlone is Run for a subtest that has the hub to itself, before the parallel ones. It may change Clusters,
// delay watches and restart the controllers, and puts back what the others need.
func (h *Hub) RunAlone(name string, test func(*testing.T, *Hub)) {
	h.t.(*testing.T).Run(name, func(t *testing.T) { test(t, h.inNewNamespace(t)) })
}

func (h *Hub) inNewNamespace(t *testing.T) *Hub {
	t.Helper()
	namespace := "test-" + rand.String(8)
	view := &Hub{Fleet: h.Fleet.For(t, namespace), Host: h.Host.For(t, namespace), Namespace: namespace, t: t, installation: h.installation}
	view.Fleet.Create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	for name := range h.members {
		view.Member(name).AwaitPresent("namespaces/$NS")
	}
	return view
}

// Across returns what a JSONPath template prints for an object in each member, in the order of their names.
// A member that lacks the object has a dash, as in "2 4 -".
func (h *Hub) Across(ref, template string) string {
	h.t.Helper()
	var values []string
	for _, name := range slices.Sorted(maps.Keys(h.members)) {
		value, found := h.Member(name).Lookup(ref, template)
		if !found {
			value = "-"
		}
		values = append(values, value)
	}
	return strings.Join(values, " ")
}

// WantAcross fails the test unless Across returns want.
func (h *Hub) WantAcross(ref, template, want string) {
	h.t.Helper()
	if got := h.Across(ref, template); got != want {
		h.t.Fatalf("In the members, %s of %s is %q, want %q", template, ref, got, want)
	}
}

// AwaitAcross waits until Across returns want.
func (h *Hub) AwaitAcross(ref, template, want string) {
	h.t.Helper()
	if !testclient.Poll(func() bool { return h.Across(ref, template) == want }) {
		h.WantAcross(ref, template, want)
	}
}

// Works returns the execution namespace of each Work of a template of that name in the hub's namespace.
func (h *Hub) Works(name string) string {
	h.t.Helper()
	var namespaces []string
	for _, work := range h.Fleet.List("works", "") {
		annotations := work.GetAnnotations()
		if annotations[workv1alpha2.ResourceBindingNamespaceAnnotation] == h.Namespace && strings.HasPrefix(work.GetName(), name+"-") {
			namespaces = append(namespaces, work.GetNamespace())
		}
	}
	return strings.Join(namespaces, " ")
}

// CatchUp sends two new templates to every member, one after the other. Each passes through every queue on the path of a change,
// behind what was there. So the controllers have had their chance to act, which lets a test show that they did not.
func (h *Hub) CatchUp() {
	h.t.Helper()
	for range 2 {
		name := "marker-" + rand.String(8)
		h.Fleet.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: %[1]s}
spec: {resourceSelectors: [{apiVersion: v1, kind: ServiceAccount, name: %[1]s}], placement: {}}`, name))
		h.Fleet.Await("resourcebindings/"+name+"-serviceaccount", `{.status.conditions[?(@.type=="FullyApplied")].status}`, "True")
	}
}
