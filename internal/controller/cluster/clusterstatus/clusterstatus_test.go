package clusterstatus_test

import (
	"net/http"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/controller/cluster/clusterstatus"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const east = "clusters/east"

var ready = manifest.Condition("Ready", "status")

// start returns once the member east, which has one node, is ready.
func start(t *testing.T) (*fakehub.Hub, *fakehub.Server, *clocktesting.FakePassiveClock) {
	t.Helper()
	t.Parallel()
	h, now := fakehub.New(t), clocktesting.NewFakePassiveClock(time.Now())
	member := h.Join("east")
	member.Create(manifest.Node("node-0", "4", "16Gi"))
	probing := clusterstatus.Probing{Interval: 20 * time.Millisecond, FailureThreshold: time.Minute, SuccessThreshold: time.Minute}
	h.Run(clusterstatus.New(&h.Cache.View, h.Pool(), now, probing).Run)
	h.Fleet.Await(east, ready, "True")
	return h, member, now
}

// awaitProbes returns when two more probes have ended.
func awaitProbes(member *fakehub.Server) {
	member.AwaitRequests("get /version", len(member.Requests("get /version"))+4)
}

func TestAClusterShowsItsMembersVersionFactsAndCapacityAndThenRests(t *testing.T) {
	h, member, _ := start(t)
	h.Fleet.Want(east, `{.status.kubernetesVersion} {.metadata.labels.facts\.fleet\.skein\.dev/runtime-containerd} {.status.nodeSummary.readyNum}`, "v1.34.0 true 1")
	h.Fleet.Want(east, `{.status.apiEnablements[?(@.groupVersion=="apps/v1")].resources[*].kind}`, "Deployment")
	member.Create(manifest.Object("v1", "Pod", "p", "spec: {nodeName: node-0, containers: [{name: c, resources: {requests: {cpu: '1'}}}]}"))
	h.Fleet.Await(east, "{.status.resourceSummary.allocated.cpu} of {.status.resourceSummary.allocatable.cpu}", "1 of 4")

	writes := len(h.Fleet.Requests("update clusters"))
	awaitProbes(member)
	h.Fleet.WantRequests("update clusters", writes)
}

func TestReadinessFlipsOnlyOnceTheProbesHaveAgreedForTheThreshold(t *testing.T) {
	h, member, now := start(t)
	answer := member.Refuse("get /version", http.StatusUnauthorized)
	awaitProbes(member)
	h.Fleet.Want(east, ready, "True")
	now.SetTime(now.Now().Add(time.Minute))
	h.Fleet.Await(east, ready+" {.status.nodeSummary.readyNum}", "False 1")
	h.Fleet.AwaitEvent("east", "ClusterNotReady: The cluster refuses Skein's credential")

	answer()
	awaitProbes(member)
	h.Fleet.Want(east, ready, "False")
	now.SetTime(now.Now().Add(time.Minute))
	h.Fleet.Await(east, ready, "True")
}

func TestAChangedClusterSaysAtOnceWhetherTheHubCanStillConnect(t *testing.T) {
	connected := manifest.Condition("Connected", "status") + " " + manifest.Condition("Connected", "observedGeneration")
	h, member, _ := start(t)
	h.Fleet.Want(east, connected, "True 1")
	answer := member.Refuse("get /version", http.StatusUnauthorized)
	awaitProbes(member)
	h.Fleet.Want(east, connected, "True 1")

	h.Fleet.Patch(east, "spec: {region: eu}")
	h.Fleet.Await(east, connected+" "+ready, "False 2 True")
	answer()
	h.Fleet.Await(east, connected, "True 2")
}
