package clusterprofile_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/controller/cluster/clusterprofile"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	east       = "clusterprofiles/skein-system/east"
	discovery  = "get /apis/multicluster.x-k8s.io/v1alpha1"
	conditions = "{range .status.conditions[*]}{.type}={.status} {end}"
)

func newHub(t *testing.T) (h *fakehub.Hub, run func()) {
	t.Helper()
	t.Parallel()
	h = fakehub.New(t)
	h.Fleet.Apply(manifest.Cluster("east", "id: one, region: eu, zones: [a, b], apiEndpoint: 'https://east.example'"))
	r, err := clusterprofile.New(h.Cache, h.Config.Host, 10*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	return h, func() { h.Run(r.Run) }
}

func profileOf(manager, name string) string {
	return manifest.Object("multicluster.x-k8s.io/v1alpha1", "ClusterProfile", name+", namespace: skein-system", "spec: {clusterManager: {name: "+manager+"}}")
}

func TestAProfileFollowsItsClusterAndKeepsWhatOthersAdd(t *testing.T) {
	h, run := newHub(t)
	h.Fleet.Patch("clusters/east", "metadata: {labels: {env: prod, team: a}, finalizers: [example.com/wait]}")
	run()
	h.Host.Await(east, conditions, "ControlPlaneHealthy=Unknown Joined=True ")
	h.Host.Want(east, `{.spec.displayName} {.spec.clusterManager.name} {.metadata.labels.x-k8s\.io/cluster-manager} {.metadata.labels.env}`, "east skein skein prod")
	h.Host.Want(east, "{range .status.properties[*]}{.name}={.value} {end}",
		"cluster.clusterset.k8s.io=one topology.kubernetes.io/region=eu topology.kubernetes.io/zone=a,b fleet.skein.dev/sync-mode=Push ")

	h.Host.Patch(east, "metadata: {labels: {theirs: kept}}")
	h.Host.PatchStatus(east, "{credentialProviders: [{name: theirs}]}")
	h.Fleet.Patch("clusters/east", "metadata: {labels: {env: test, team: null}}")
	h.Fleet.PatchStatus("clusters/east", "{kubernetesVersion: v1.34.0, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z'}]}")
	h.Host.Await(east, conditions+"{.status.version.kubernetes}", "ControlPlaneHealthy=True Joined=True v1.34.0")
	h.Host.Want(east, "{.metadata.labels.env},{.metadata.labels.team},{.metadata.labels.theirs},{.status.credentialProviders[0].name}", "test,,kept,theirs")

	// A change of capacity is followed by one that needs a write, and only that is made.
	writes := len(h.Host.Requests("patch clusterprofiles"))
	h.Fleet.PatchStatus("clusters/east", "{nodeSummary: {readyNum: 3}}")
	h.Fleet.Delete("clusters/east")
	h.Host.Await(east, conditions, "ControlPlaneHealthy=True Joined=False ")
	h.Host.WantRequests("patch clusterprofiles", writes+1)

	h.Fleet.Patch("clusters/east", "metadata: {finalizers: null}")
	h.Host.AwaitGone(east)
}

func TestOnlySkeinsOwnProfilesAreWrittenOrDeleted(t *testing.T) {
	h, run := newHub(t)
	h.Host.Apply(profileOf("other", "east") + profileOf("other", "theirs") + profileOf("skein", "left"))
	run()
	h.Fleet.AwaitEvent("east", "ProfileTaken")
	h.Host.AwaitGone("clusterprofiles/skein-system/left")
	h.Host.WantRequests("patch clusterprofiles", 0)
	h.Host.WantRequests("delete clusterprofiles", 1)

	h.Host.Delete(east)
	h.Host.Await(east, "{.spec.clusterManager.name}", "skein")
}

func TestAHostWithoutTheKindIsOnlyAskedUntilItHasIt(t *testing.T) {
	h, run := newHub(t)
	install := h.Host.Refuse(discovery, http.StatusNotFound)
	run()
	h.Host.AwaitRequests(discovery, 3)
	for _, verb := range []string{"list", "watch", "create"} {
		h.Host.WantRequests(verb+" clusterprofiles", 0)
	}
	install()
	h.Host.AwaitPresent(east)

	// Removing the CRD ends the watch, and installing it again begins another.
	reinstall := h.Host.Refuse(discovery, http.StatusNotFound)
	h.Host.AwaitRequests(discovery, len(h.Host.Requests(discovery))+3)
	watches := len(h.Host.Requests("watch clusterprofiles"))
	h.Host.Delete(east)
	reinstall()
	h.Host.AwaitRequests("watch clusterprofiles", watches+1)
	h.Host.AwaitPresent(east)
}
