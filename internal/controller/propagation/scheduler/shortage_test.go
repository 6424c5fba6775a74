package scheduler_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestTheConditionAndTheEventSayWhatEachClusterLacks(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "small", CPU: "4"})
	h.Fleet.Await("clusters/small", "{.status.nodePools[0].largest.cpu}", "4")
	h.Fleet.Apply(manifest.Deployment("web", 1, "resources: {requests: {cpu: 6}}") + manifest.Propagate("apps/v1", "Deployment",
		"placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}"))
	const want = "small: it has no capacity for a replica: a replica asks for cpu=6, and the largest node has only 4, with at most 4 free"
	h.Fleet.AwaitContaining("resourcebindings/web-deployment", manifest.Condition("Scheduled", "message"), want)
	h.Fleet.AwaitEvent("web", want)
}
