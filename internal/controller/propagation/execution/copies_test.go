package execution_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestCopiesInMembers(t *testing.T) {
	t.Parallel()
	const settings = "configmaps/settings"
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})

	h.Run("only what the author wrote is sent, however it was written", onlyWhatWasWritten)
	h.Run("a replacement ends the sending of defaults that an earlier writer owns", replacedDefaults)
	h.Run("a scale to the default makes the replicas Skein's", scaledToTheDefault)
	h.Run("an override may refer to a default, and owns what it sets", overriddenDefault)
	h.Run("a member's default gives way to an edit that rules it out", outdatedDefault)
	h.Run("a copy with other defaults than the template's is identical", adoptedWithDefaults)
	h.Run("repeated keys are delivered, updated, repaired and adopted", repeatedKeys)
	h.Run("create-only fields and a member's pull secrets are left alone", membersOwnFields)
	h.Run("an immutable field is reported, and recreated on request unless it is data", immutableFields)
	h.Run("an edit that a Pod cannot take is not passed over", immutablePod)
	h.Run("a resource that the fleet cannot convert keeps the version that it was written in", unconvertible)

	h.Run("edits and deletions in a member are repaired", func(_ *testing.T, h *hubtest.Hub) {
		const modeAndMark = "{.data.mode} " + manifest.Managed
		east := h.Member("east")
		h.Fleet.Apply(manifest.ConfigMap("settings", "mode: fleet") + manifest.Propagate("v1", "ConfigMap", manifest.To("east")))
		east.Await(settings, modeAndMark, "fleet true")

		east.Patch(settings, "data: {mode: local, added: stays}")
		east.Await(settings, "{.data}", `{"added":"stays","mode":"fleet"}`)

		// A replacement wipes Skein's marks, but it is still the object that Skein made.
		east.Replace(manifest.ConfigMap("settings", "mode: local"))
		east.Await(settings, modeAndMark, "fleet true")

		east.Delete(settings)
		east.Await(settings, modeAndMark, "fleet true")
	})

	h.Run("an object that is not Skein's is neither changed nor deleted", func(_ *testing.T, h *hubtest.Hub) {
		// Karmada's label proves nothing, and neither does another fleet's mark.
		h.Member("east").Apply(manifest.ConfigMap("settings, labels: {karmada.io/managed: 'true', fleet.skein.dev/fleet: another}", "owner: member"))
		h.Fleet.Apply(manifest.ConfigMap("settings", "owner: fleet") + manifest.Propagate("v1", "ConfigMap", manifest.To("east", "west")))
		h.Fleet.AwaitContaining("resourcebindings/settings-configmap", `{.status.aggregatedStatus[?(@.clusterName=="east")].appliedMessage}`, "conflictResolution")
		h.Fleet.AwaitEvent("settings", "ApplyFailed")
		h.Eventually("both members have a Work", func() bool { return h.Works("settings") == "karmada-es-east karmada-es-west" })

		h.Fleet.Delete(settings)
		h.Eventually("the Works have gone", func() bool { return h.Works("settings") == "" })
		h.WantAcross(settings, "{.data.owner}", "member -")
	})

	h.Run("a template that is made anew gets new copies", func(_ *testing.T, h *hubtest.Hub) {
		sealed := func(value string) string {
			return manifest.Object("v1", "ConfigMap", "settings", "immutable: true, data: {value: "+value+"}")
		}
		h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", manifest.To("east")) + sealed("first"))
		h.Member("east").Await(settings, "{.data.value}", "first")
		h.Fleet.Delete(settings)
		h.Fleet.Create(sealed("second"))
		h.Member("east").Await(settings, "{.data.value}", "second")
	})
}
