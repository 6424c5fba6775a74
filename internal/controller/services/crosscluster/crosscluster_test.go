package crosscluster_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	examples  = "../../../../artifacts/"
	addresses = "{.endpoints[*].addresses[*]}"
	service   = "multiclusterservices/web"
)

func multiClusterService(roles string) string {
	return manifest.Object("networking.karmada.io/v1alpha1", "MultiClusterService", "web", "spec: {types: [CrossCluster], "+roles+"}")
}

// serve gives the Service web an endpoint in a member, as that member's own controller would.
func serve(h *hubtest.Hub, member, address string) {
	h.Member(member).Apply(manifest.EndpointSlice("web-a", "web", address))
}

// The members have the names that the examples use.
func TestServicesAcrossClusters(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "member1"}, hubtest.Member{Name: "member2"})

	h.RunAlone("a dead provider's endpoints are withdrawn until it is back", func(_ *testing.T, h *hubtest.Hub) {
		h.RestartControllers("--cluster-failure-threshold=0s", "--cluster-success-threshold=0s")
		h.Fleet.Apply(manifest.Service("web") + multiClusterService(""))
		serve(h, "member1", "10.0.1.1")
		serve(h, "member2", "10.0.2.1")
		h.Member("member1").AwaitFields("endpointslices", addresses, "10.0.1.1 10.0.2.1")

		dead := httptest.NewUnstartedServer(http.NotFoundHandler())
		dead.Config.ErrorLog = log.New(io.Discard, "", 0)
		dead.StartTLS()
		defer dead.Close()
		address := h.Fleet.Field("clusters/member2", "{.spec.apiEndpoint}")
		h.Fleet.Patch("clusters/member2", "spec: {apiEndpoint: '"+dead.URL+"'}")
		h.Member("member1").AwaitFields("endpointslices", addresses, "10.0.1.1")
		h.Fleet.Patch("clusters/member2", "spec: {apiEndpoint: '"+address+"'}")
		h.Member("member1").AwaitFields("endpointslices", addresses, "10.0.1.1 10.0.2.1")
		h.Fleet.Await("clusters/member2", "{.spec.taints}", "")
	})

	h.Run("a MultiClusterService gives consumers each of the providers' endpoints once", func(_ *testing.T, h *hubtest.Hub) {
		provider, consumer := h.Member("member1"), h.Member("member2")
		h.Fleet.ApplyFile(examples + "examples/services/shared.yaml")
		h.Fleet.AwaitContaining(service, "{.status.conditions[*].message}", "check that the fleet has Service")
		h.Fleet.Apply(manifest.Service("web"))
		serve(h, "member1", "10.0.1.1")
		serve(h, "member2", "10.0.2.1")
		consumer.Await("endpointslices/member1-web-a", addresses+" {.ports[*].port}", "10.0.1.1 8080")
		h.Fleet.Await(service, "{.status.conditions[*].status}", "True True")
		provider.WantAbsent("endpointslices/member2-web-a")

		// Every cluster consumes and provides, so an endpoint that was passed on would show twice.
		h.Fleet.Apply(multiClusterService(""))
		provider.AwaitFields("endpointslices", addresses, "10.0.1.1 10.0.2.1")
		h.CatchUp()
		consumer.AwaitFields("endpointslices", addresses, "10.0.1.1 10.0.2.1")

		h.Fleet.Delete(service)
		h.AwaitAcross("services/web", manifest.Name, "- -")
		consumer.AwaitFields("endpointslices", addresses, "10.0.2.1")
	})

	h.Run("a cluster that leaves the Tenant neither gets endpoints nor gives any", func(_ *testing.T, h *hubtest.Hub) {
		h.Fleet.Apply(manifest.Service("web") + multiClusterService("consumerClusters: [{name: member1}, {name: member2}]") + manifest.Propagate("v1", "Service", manifest.To("member2")))
		serve(h, "member1", "10.0.1.1")
		serve(h, "member2", "10.0.2.1")
		h.Member("member1").AwaitFields("endpointslices", addresses, "10.0.1.1 10.0.2.1")
		h.Member("member2").AwaitFields("endpointslices", addresses, "10.0.1.1 10.0.2.1")
		h.Fleet.Apply(manifest.Tenant("member1"))
		h.Member("member1").AwaitFields("endpointslices", addresses, "10.0.1.1")
		h.Member("member2").AwaitFields("endpointslices", addresses, "10.0.2.1")
		h.WantAcross("services/web", manifest.Name, "web web") // Its policy has nowhere else to put it.
	})

	h.Run("a member's own Service of the same name is given no endpoints", func(_ *testing.T, h *hubtest.Hub) {
		h.Member("member2").Apply(manifest.Service("web"))
		serve(h, "member1", "10.0.1.1")
		h.Fleet.Apply(manifest.Service("web") + multiClusterService(""))
		h.Fleet.AwaitContaining(service, manifest.Condition("ServiceApplied", "message"), "conflictResolution")
		h.AwaitWrite(hubtest.Match{Verb: "create", Resource: "works", If: func(w hubtest.Write) bool { return strings.HasPrefix(w.Name, h.Namespace+".web.") }})
		h.CatchUp()
		h.Member("member2").WantAbsent("endpointslices/member1-web-a")
	})

	h.Run("an import's derived Service has the endpoints for as long as they are exported", func(_ *testing.T, h *hubtest.Hub) {
		const imported = "endpointslices/imported-member1-web-a"
		h.Fleet.ApplyFile(examples + "policies/multicluster-services.yaml")
		h.Fleet.Apply(manifest.Service("web"))
		h.Fleet.ApplyFile(examples + "examples/services/imported.yaml")
		serve(h, "member1", "10.0.1.1")
		h.Member("member2").Await(imported, addresses+` {.metadata.labels.kubernetes\.io/service-name}`, "10.0.1.1 derived-web")
		h.WantAcross("services/derived-web", "{.spec.ports[*].name}", "- http")

		h.Fleet.Delete("serviceexports/web")
		h.Member("member2").AwaitGone(imported)
	})
}
