package work_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestAHostKindThatIsTurnedOffKeepsItsCopiesAndSaysSo(t *testing.T) {
	h, east, _ := start(t)
	const settings, binding = "configmaps/default/settings", "resourcebindings/default/settings-configmap"
	h.Host.Apply(configMap("settings, " + manifest.OnHost))
	h.Fleet.Apply(web(uses("settings")) + policy(deployments+", {apiVersion: v1, kind: ConfigMap, name: settings}", to("east")))
	east.AwaitPresent(webRef)
	h.Fleet.Await(binding, condition("FullyApplied", "status"), "True")

	h.RestartControllers("--host-kinds=secrets")
	h.Fleet.AwaitContaining(binding, condition("Rendered", "message"), "add configmaps to hostObjects.kinds")
	h.Fleet.Await(binding, condition("FullyApplied", "reason"), "HostKindOff")

	t.Log("A workload that depends on it still takes edits.")
	h.Fleet.Patch(webRef, "metadata: {labels: {edited: 'yes'}}")
	east.Await(webRef, "{.metadata.labels.edited}", "yes")
	h.CatchUp()
	neverDeleted(t, h, "east", "configmaps")

	h.RestartControllers("--host-kinds=configmaps")
	h.Fleet.Await(binding, condition("FullyApplied", "status"), "True")
	h.Fleet.Await(binding, condition("Rendered", "reason"), "")
	h.Host.Patch(settings, "data: {a: b}")
	east.Await(settings, "{.data.a}", "b")
}
