package collect_test

import (
	"encoding/json"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/controller/services/collect"
	"github.com/skein-dev/skein/internal/plan/endpoints"
	"github.com/skein-dev/skein/internal/testing/fixture"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// addresses prints what the Works of a cluster report.
const addresses = "{.spec.workload.manifests[*].endpoints[*].addresses[*]}"

type fleet struct {
	*fakehub.Hub
	east *fakehub.Server
	// works is the execution namespace of east.
	works *testclient.Client
}

// newFleet returns a hub with the member east, where the Service web has an endpoint.
func newFleet(t *testing.T) fleet {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	f := fleet{h, h.Join("east"), h.Fleet.For(t, "karmada-es-east")}
	f.east.Apply(manifest.EndpointSlice("web-a", "web", "10.0.0.1"))
	return f
}

func (f fleet) run(duties collect.Duties) { f.Run(collect.New(&f.Cache.View, f.Pool(), duties).Run) }

// ask stores the Work by which a MultiClusterService asks east for a Service's slices, and returns its ref.
func (f fleet) ask(t *testing.T, service string) string {
	t.Helper()
	work := endpoints.Request("east", types.NamespacedName{Namespace: "default", Name: service})
	f.store(t, work)
	return "works/" + work.Name
}

func (f fleet) store(t *testing.T, work *workv1alpha1.Work) {
	t.Helper()
	work.APIVersion, work.Kind = "work.karmada.io/v1alpha1", "Work"
	document, err := json.Marshal(work)
	if err != nil {
		t.Fatal(err)
	}
	f.works.Apply(string(document))
}

// reportEarlier stores what an earlier process has reported of a Service.
func (f fleet) reportEarlier(t *testing.T, service, address string) {
	t.Helper()
	slice := fixture.Parse[discoveryv1.EndpointSlice](manifest.EndpointSlice(service+"-earlier", service, address))
	f.store(t, endpoints.Reports("east", types.NamespacedName{Namespace: "default", Name: service}, []*discoveryv1.EndpointSlice{slice})[0])
}

func TestAServicesOwnSlicesAreReportedForAsLongAsTheyAreAskedFor(t *testing.T) {
	f := newFleet(t)
	f.east.Apply(manifest.EndpointSlice("other-a", "other", "10.0.0.8") +
		manifest.EndpointSlice("west-web-a", "web, multicluster.kubernetes.io/source-cluster: west", "10.0.0.9"))
	f.run(collect.Duties{Providers: true})
	request := f.ask(t, "web")
	f.works.AwaitFields("works", addresses, "10.0.0.1")
	if nodes := f.works.Fields("works", "{.spec.workload.manifests[*].endpoints[*].nodeName}"); nodes != "" {
		t.Errorf("A report names the node %s, which a consumer would take for its own", nodes)
	}

	f.east.Apply(manifest.EndpointSlice("web-a", "web", "10.0.0.2") + manifest.EndpointSlice("web-b", "web", "10.0.0.3"))
	f.works.AwaitFields("works", addresses, "10.0.0.2 10.0.0.3")
	f.east.Delete("endpointslices/web-a")
	f.works.AwaitFields("works", addresses, "10.0.0.3")
	f.works.Delete(request)
	f.works.AwaitFields("works", addresses, "")
}

func TestEarlierReportsStandUntilTheMemberHasListedItsSlices(t *testing.T) {
	f := newFleet(t)
	f.ask(t, "web")
	f.reportEarlier(t, "web", "10.0.0.7")
	f.reportEarlier(t, "unasked", "10.0.0.8")
	answer := f.east.Delay("watch endpointslices")
	f.run(collect.Duties{Providers: true})
	f.east.AwaitRequests("watch endpointslices", 1)
	f.works.AwaitFields("works", addresses, "10.0.0.7")
	f.Fleet.WantRequests("delete works karmada-es-east/default.web", 0)
	answer()
	f.works.AwaitFields("works", addresses, "10.0.0.1")
}

func TestTheReportsOfAProcessWithTheOtherDutyAreLeftAlone(t *testing.T) {
	f := newFleet(t)
	f.ask(t, "web")
	f.reportEarlier(t, "web", "10.0.0.7")
	f.run(collect.Duties{Exports: true})
	f.reportEarlier(t, "unasked", "10.0.0.8")
	f.works.AwaitFields("works", addresses, "10.0.0.7")
	f.east.WantRequests("watch endpointslices", 0)
}
