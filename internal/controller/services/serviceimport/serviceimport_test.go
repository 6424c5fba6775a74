package serviceimport_test

import (
	"net/http"
	"testing"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein-dev/skein/internal/controller/services/serviceimport"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const derived = "services/derived-web"

func serviceImport(name, spec string) string {
	return manifest.Object("multicluster.x-k8s.io/v1beta1", "ServiceImport", name, "spec: {"+spec+"}")
}

const port80 = "type: ClusterSetIP, ports: [{name: http, port: 80}]"

func newHub(t *testing.T) (h *fakehub.Hub, run func()) {
	t.Helper()
	t.Parallel()
	h = fakehub.New(t)
	return h, func() { h.Run(serviceimport.New(h.Cache, corev1client.NewForConfigOrDie(h.Config.Fleet)).Run) }
}

func TestADerivedServiceFollowsItsImport(t *testing.T) {
	h, run := newHub(t)
	run()
	h.Fleet.Apply(serviceImport("web", port80))
	h.Fleet.Await(derived, "{.spec.ports[*].port} {.metadata.ownerReferences[*].uid}", "80 "+h.Fleet.Field("serviceimports/web", manifest.UID))
	first := h.Fleet.Field(derived, manifest.UID)
	h.Fleet.Apply(serviceImport("web", "type: ClusterSetIP, ports: [{name: http, port: 81}]"))
	h.Fleet.Await(derived, "{.spec.ports[*].port} "+manifest.UID, "81 "+first)

	t.Log("A Service cannot give up its address, so a headless one is made anew.")
	h.Fleet.Patch("serviceimports/web", "spec: {type: Headless}")
	h.Fleet.Await(derived, "{.spec.clusterIP}", "None")
	if h.Fleet.Field(derived, manifest.UID) == first {
		t.Error("The Service was edited")
	}
	h.Fleet.Delete("serviceimports/web")
	h.Fleet.AwaitGone(derived)
}

func TestAServiceOfTheFleetsOwnIsNeitherChangedNorDeleted(t *testing.T) {
	h, run := newHub(t)
	h.Fleet.Apply(manifest.Service("derived-web") + serviceImport("web", port80))
	run()
	h.Fleet.AwaitEvent("web", "NotDerived: The fleet has a Service derived-web of its own")
	h.Fleet.Delete("serviceimports/web")
	h.Fleet.Apply(serviceImport("marker", port80))
	h.Fleet.AwaitPresent("services/derived-marker")
	h.Fleet.WantRequests("patch services default/derived-web", 0)
	h.Fleet.WantRequests("delete", 0)
}

func TestAHostsImportNeedsAClaimAndDoesNotOwnItsDerivedService(t *testing.T) {
	h, run := newHub(t)
	h.Host.Apply(serviceImport("web, "+manifest.OnHost, port80) + serviceImport("unclaimed, "+manifest.OnHost, port80))
	run()
	h.Fleet.Apply(manifest.Object("work.karmada.io/v1alpha2", "ResourceBinding",
		"web-serviceimport, annotations: {propagationpolicy.karmada.io/name: p, fleet.skein.dev/on-host: 'true'}",
		"spec: {resource: {apiVersion: multicluster.x-k8s.io/v1beta1, kind: ServiceImport, namespace: default, name: web}}"))
	h.Fleet.Await(derived, "{.spec.ports[*].port}{.metadata.ownerReferences}", "80")
	h.Host.Delete("serviceimports/web")
	h.Fleet.AwaitGone(derived)
	h.Fleet.WantRequests("patch services default/derived-unclaimed", 0)
}

func TestADerivedServiceThatOutlivedItsImportGoesOnlyOnTheServersWord(t *testing.T) {
	h, run := newHub(t)
	h.Fleet.Apply(manifest.Service("derived-web, labels: {multicluster.kubernetes.io/service-name: web}"))
	answer := h.Fleet.Refuse("get serviceimports", http.StatusInternalServerError)
	// An import shows that the fleet shares Services at all.
	h.Fleet.Apply(serviceImport("other", port80))
	run()
	h.Fleet.AwaitRequests("get serviceimports default/web", 2)
	h.Fleet.WantRequests("delete", 0)
	answer()
	h.Fleet.AwaitGone(derived)
}
