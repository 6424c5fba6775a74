package hostnamespace_test

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/controller/namespace/hostnamespace"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	shop       = "namespaces/shop"
	madeBy     = `{.metadata.annotations.fleet\.skein\.dev/made-by}`
	finalizers = "{.spec.finalizers[*]}"
)

// fleetNamespace is a namespace as the fleet endpoint stores it.
func fleetNamespace(name string) string {
	return manifest.Object("v1", "Namespace", name, "spec: {finalizers: [kubernetes, fleet.skein.dev/twin]}")
}

func hostNamespace(name, madeBy string) string {
	return manifest.Namespace(name + ", annotations: {fleet.skein.dev/made-by: '" + madeBy + "'}")
}

// start runs the reconciler with the namespace shop in the fleet, and on the host one that Skein made.
func start(t *testing.T) *fakehub.Hub {
	t.Helper()
	return startWith(t, features.Every(), clock.RealClock{})
}

// startWith is start for a reconciler that may list only some kinds.
func startWith(t *testing.T, kinds features.HostKinds, now clock.PassiveClock) *fakehub.Hub {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(fleetNamespace("shop"))
	h.Host.Apply(hostNamespace("shop", string(h.Cache.UID)))
	h.Config.HostKinds = kinds
	r, err := hostnamespace.New(h.Cache, h.Config, now)
	if err != nil {
		t.Fatal(err)
	}
	h.Run(r.Run)
	return h
}

// awaitRelease waits until only Kubernetes' own finalizer keeps the fleet's namespace.
func awaitRelease(h *fakehub.Hub) { h.Fleet.Await(shop, finalizers, "kubernetes") }

// catchUp has a new namespace pass through the queue, behind what was there.
func catchUp(h *fakehub.Hub) {
	h.Fleet.Apply(fleetNamespace("marker"))
	h.Host.AwaitPresent("namespaces/marker")
}

func TestDeletingTheFleetsNamespaceDeletesTheHostsAndWaitsForIt(t *testing.T) {
	h := start(t)
	h.Host.Patch(shop, "metadata: {finalizers: [example.com/slow]}")
	uid := h.Host.Field(shop, manifest.UID)
	h.Host.Apply(manifest.Object("rbac.authorization.k8s.io/v1", "RoleBinding", "team, namespace: shop", "") +
		manifest.Object("v1", "ServiceAccount", "default, namespace: shop", "") + manifest.ConfigMap("elsewhere", ""))

	h.Fleet.Delete(shop)
	h.Host.AwaitContaining(shop, "{.metadata.deletionTimestamp}", "T")
	if deletion := h.Host.Requests("delete namespaces shop")[0]; !strings.Contains(deletion.Body, uid) {
		t.Errorf("The deletion has no UID precondition: %s", deletion.Body)
	}
	catchUp(h)
	h.Fleet.Want(shop, finalizers, "kubernetes fleet.skein.dev/twin")

	h.Host.Patch(shop, "metadata: {finalizers: null}")
	awaitRelease(h)
	h.Host.WantRequests("create namespaces shop", 0)
}

func TestAHostNamespaceThatIsNotSkeinsToDeleteIsKept(t *testing.T) {
	for _, c := range []struct{ name, objects, why string }{
		{"the host made it", manifest.Namespace("shop"), "Skein did not make it"},
		{"another fleet made it", hostNamespace("shop", "another"), "Skein did not make it"},
		{"it has a workload", manifest.Deployment("web, namespace: shop", 1, ""), "Deployment web is in it"},
		{"it has a custom resource", manifest.Object("example.com/v1", "Gadget", "one, namespace: shop", ""), "Gadget one is in it"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := start(t)
			// What the reconciler deletes by must come from the host itself.
			h.Host.Delay("watch namespaces")
			h.Host.Apply(c.objects)
			h.Fleet.Delete(shop)
			awaitRelease(h)
			h.Fleet.AwaitEvent("shop", "TwinKept: The host keeps its namespace shop, because "+c.why)
			h.Host.WantRequests("delete", 0)
			// A later namespace of the same name must not take it for its own.
			h.Host.Want(shop, madeBy, "")
		})
	}
}

func TestAHostNamespaceIsNeitherDeletedNorGivenUpWhileItsContentsAreUnknown(t *testing.T) {
	for _, request := range []string{"get /readyz", "get /apis/example.com/v1", "list gadgets", "get namespaces shop"} {
		t.Run(request, func(t *testing.T) {
			h := start(t)
			answer := h.Host.Refuse(request, http.StatusServiceUnavailable)
			h.Fleet.Delete(shop)
			// Each pass begins with this read, so two have ended.
			h.Fleet.AwaitRequests("get namespaces shop", 3)
			h.Host.WantRequests("delete", 0)
			h.Fleet.Want(shop, finalizers, "kubernetes fleet.skein.dev/twin")

			answer()
			h.Host.AwaitGone(shop)
			awaitRelease(h)
		})
	}
}

func TestAHostNamespaceThatIsReplacedWhileItsContentsAreListedIsKept(t *testing.T) {
	h := start(t)
	answer := h.Host.Delay("list gadgets")
	h.Fleet.Delete(shop)
	h.Host.AwaitRequests("list gadgets", 1)
	h.Host.Delete(shop)
	h.Host.Create(manifest.Namespace("shop"))
	answer()
	awaitRelease(h)
	h.Host.Want(shop, "{.metadata.deletionTimestamp}", "")
}

func TestANameThatIsInUseAgainIsNotDeletedByALaggingCache(t *testing.T) {
	h := start(t)
	answer := h.Fleet.Delay("get namespaces shop")
	h.Fleet.Delete(shop)
	h.Fleet.AwaitRequests("get namespaces shop", 1)
	h.Fleet.Delay("watch namespaces")
	h.Fleet.Patch(shop, "spec: {finalizers: null}")
	h.Fleet.Create(fleetNamespace("shop"))
	// This queues a second pass, which cannot begin before the first has ended.
	h.Host.Patch(shop, "metadata: {labels: {again: 'yes'}}")
	answer()
	h.Fleet.AwaitRequests("get namespaces shop", 2)
	h.Host.WantRequests("delete", 0)
	h.Fleet.Want(shop, finalizers, "kubernetes fleet.skein.dev/twin")
}

func TestDeletingTheHostsNamespaceDeletesNothingAndItIsMadeAgain(t *testing.T) {
	h := start(t)
	h.Host.Delete(shop)
	h.Host.Await(shop, madeBy, string(h.Cache.UID))
	h.Fleet.AwaitEvent("shop", "TwinDeleted: The host's namespace was gone, and has been made again")
	h.Fleet.WantRequests("delete", 0)
}

func TestAHostNamespaceIsNotMadeAgainForANamespaceThatIsBeingDeleted(t *testing.T) {
	h := start(t)
	resume := h.Fleet.Delay("watch namespaces")
	h.Fleet.Delete(shop)
	h.Host.Delete(shop)
	h.Fleet.AwaitRequests("get namespaces shop", 1)
	resume()
	awaitRelease(h)
	h.Host.WantRequests("create", 0)
}

func TestAHostNamespaceWithoutOneInTheFleetIsLeftAlone(t *testing.T) {
	h := start(t)
	h.Host.Apply(hostNamespace("alone", string(h.Cache.UID)))
	h.Eventually("the cache has it", func() bool { return h.Cache.HostNamespaces.Get("", "alone") != nil })
	catchUp(h)
	h.Host.WantRequests("delete", 0)
	h.Fleet.WantAbsent("namespaces/alone")
}

func TestTheFinalizerOfAnEarlierReleaseIsTakenOffHostNamespaces(t *testing.T) {
	h := start(t)
	h.Host.Apply(manifest.Namespace("alone"))
	for _, ref := range []string{shop, "namespaces/alone"} {
		h.Host.Patch(ref, "metadata: {finalizers: [fleet.skein.dev/twin, example.com/other]}")
		h.Host.Await(ref, "{.metadata.finalizers[*]}", "example.com/other")
	}
}
