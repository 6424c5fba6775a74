package bindingstatus_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestTheCopiesStatusBecomesTheTemplates(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})

	h.Run("a Deployment is observed only when every member has observed it", func(_ *testing.T, h *hubtest.Hub) {
		const health = "{.status.aggregatedStatus[*].health}"
		report := func(name string) {
			member := h.Member(name)
			member.PatchStatus(web, manifest.Ready(member.Field(web, "{.metadata.generation}"), 2))
		}
		h.Fleet.Apply(manifest.Deployment("web", 2, "") + manifest.Propagate("apps/v1", "Deployment", "placement: {}"))
		h.Fleet.Await("resourcebindings/web-deployment", manifest.Condition("FullyApplied", "status"), "True")
		report("east")
		h.Fleet.Await(web, "{.status.readyReplicas}", "2")
		h.Fleet.Want(web, "{.status.observedGeneration}", "")
		report("west")
		h.Fleet.Await(web, "{.status.readyReplicas} {.status.observedGeneration}", "4 1")
		h.Fleet.Await("resourcebindings/web-deployment", health, "Healthy Healthy")

		h.Fleet.Patch(web, "spec: {template: {spec: {containers: [{name: app, image: 'app:2'}]}}}")
		h.AwaitAcross(web, manifest.Image, "app:2 app:2")
		report("east")
		h.Fleet.Await("resourcebindings/web-deployment", health, "Healthy Unhealthy")
		h.CatchUp()
		h.Fleet.Want(web, "{.status.observedGeneration}", "1")
		report("west")
		h.Fleet.Await(web, "{.status.observedGeneration}", "2")
	})

	h.Run("a Service has each member's address in the order of the members, while it is placed there", func(_ *testing.T, h *hubtest.Hub) {
		const front, hostnames = "services/front", "{.status.loadBalancer.ingress[*].hostname}"
		h.Fleet.Apply(manifest.Object("v1", "Service", "front", "spec: {type: LoadBalancer, ports: [{port: 80}]}") + manifest.Propagate("v1", "Service", "placement: {}"))
		h.AwaitAcross(front, manifest.Name, "front front")
		for _, member := range []string{"west", "east"} {
			h.Member(member).PatchStatus(front, "{loadBalancer: {ingress: [{hostname: "+member+".example}]}}")
		}
		h.Fleet.Await(front, hostnames, "east.example west.example")
		h.Fleet.Apply(manifest.Propagate("v1", "Service", manifest.To("west")))
		h.Fleet.Await(front, hostnames, "west.example")
	})
}
