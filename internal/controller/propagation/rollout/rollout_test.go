package rollout_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	policy = "rolloutpolicies/web"
	// progress prints the phase and each cluster's revision, as in "Progressing 2 1".
	progress = "{.status.phase} {.status.clusters[*].revision}"
)

// staged is a RolloutPolicy for the objects named web, whose canary is east. The last stage has more fields.
func staged(lastStage string) string {
	return manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "web", `spec: {
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}, {apiVersion: v1, kind: ConfigMap, name: web}],
  stages: [{name: canary, clusters: {clusterNames: [east]}}, {name: prod, `+lastStage+`}]}`)
}

func TestAnEditGoesOutInStages(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})

	h.Run("a stage waits until the one before is healthy, and scaling does not wait", func(_ *testing.T, h *hubtest.Hub) {
		becomeReady := func(name string, replicas int) {
			member := h.Member(name)
			member.PatchStatus(web, manifest.Ready(member.Field(web, "{.metadata.generation}"), replicas))
		}
		h.Fleet.Apply(manifest.Deployment("web", 1, "") + manifest.Propagate("apps/v1", "Deployment", "placement: {}"))
		h.AwaitAcross(web, manifest.Image, "app:1 app:1")
		becomeReady("east", 1)
		becomeReady("west", 1)
		h.Fleet.Apply(staged(""))
		h.Fleet.Await(policy, progress, "Complete 1 1")

		h.Fleet.Patch(web, "spec: {template: {spec: {containers: [{name: app, image: 'app:2'}]}}}")
		h.AwaitAcross(web, manifest.Image, "app:2 app:1")
		h.Fleet.Patch(web, "spec: {replicas: 2}")
		h.AwaitAcross(web, manifest.Replicas, "2 2")
		h.WantAcross(web, manifest.Image, "app:2 app:1")
		h.Fleet.Want(policy, progress, "Progressing 2 1")

		becomeReady("east", 2)
		h.AwaitAcross(web, manifest.Image, "app:2 app:2")
		becomeReady("west", 2)
		h.Fleet.Await(policy, progress, "Complete 2 2")
	})

	h.Run("a typo in a Tenant does not pass a revision that no cluster has had", func(_ *testing.T, h *hubtest.Hub) {
		const web = "configmaps/web"
		h.Fleet.Apply(manifest.ConfigMap("web", "v: old") + manifest.Propagate("v1", "ConfigMap", "placement: {}") + staged("soakSeconds: 0"))
		h.Fleet.Await(policy, progress, "Complete 1 1")
		h.AwaitAcross(web, value, "old old")
		h.Fleet.Apply(manifest.Tenant("eats"))
		h.Fleet.Await("resourcebindings/web-configmap", manifest.Condition("FullyApplied", "reason"), "OutsideTenant")
		h.Fleet.Apply(manifest.ConfigMap("web", "v: new"))
		h.Fleet.AwaitContaining(policy, "{.status}", "it is outside Tenant")
		h.Fleet.Await(policy, progress, "Progressing 2 1")
		h.WantAcross(web, value, "old old")
		h.Fleet.Apply(manifest.Tenant("east", "west"))
		h.Fleet.Await(policy, progress, "Complete 2 2")
		h.AwaitAcross(web, value, "new new")
	})

	h.Run("a stage waits for approval, and a deleted policy holds its clusters until the next edit", func(_ *testing.T, h *hubtest.Hub) {
		const web = "configmaps/web"
		h.Fleet.Apply(manifest.ConfigMap("web", "v: old") + manifest.Propagate("v1", "ConfigMap", "placement: {}") + staged("requireApproval: true"))
		h.Fleet.Await(policy, progress, "Complete 1 1")
		h.AwaitAcross(web, value, "old old")
		h.Fleet.Apply(manifest.ConfigMap("web", "v: new"))
		h.Fleet.Await(policy, progress, "AwaitingApproval 2 1")
		h.WantAcross(web, value, "new old")

		// A repair keeps to the cluster's revision.
		h.Member("west").Delete(web)
		h.AwaitAcross(web, value, "new old")

		h.Fleet.Delete(policy)
		h.Fleet.AwaitGone(policy)
		h.Member("west").Delete(web)
		h.CatchUp()
		h.AwaitAcross(web, value, "new old")
		h.Fleet.Apply(manifest.ConfigMap("web", "v: next"))
		h.AwaitAcross(web, value, "next next")
		h.Fleet.AwaitFields("rolloutsnapshots", manifest.Name, "")
	})
}
