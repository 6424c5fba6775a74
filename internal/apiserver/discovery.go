package apiserver

import (
	"net/http"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	discoveryclient "k8s.io/client-go/discovery"

	"github.com/skein-dev/skein/internal/storage"
)

// hostDiscovery hides the delete verbs of policies, autoscalers, bindings and Works from the host's discovery, although they
// can be deleted. The host's controllers act on every resource that advertises those verbs: they would garbage-collect a
// binding whose owner they cannot see, and empty a namespace that the fleet protects.
type hostDiscovery struct {
	aggregated.ResourceManager
	serializer runtime.NegotiatedSerializer
	// unaggregated is complete before the server listens.
	unaggregated map[string]http.Handler
}

func newHostDiscovery(serializer runtime.NegotiatedSerializer) hostDiscovery {
	return hostDiscovery{aggregated.NewResourceManager("apis"), serializer, map[string]http.Handler{}}
}

func (d hostDiscovery) AddGroupVersion(group string, version apidiscoveryv2.APIVersionDiscovery) {
	if storage.Uncollected.Has(group) {
		version = *version.DeepCopy()
		for i := range version.Resources {
			r := &version.Resources[i]
			r.Verbs = slices.DeleteFunc(r.Verbs, func(verb string) bool { return verb == "delete" || verb == "deletecollection" })
		}
		_, lists, _ := discoveryclient.SplitGroupsAndResources(apidiscoveryv2.APIGroupDiscoveryList{Items: []apidiscoveryv2.APIGroupDiscovery{
			{ObjectMeta: metav1.ObjectMeta{Name: group}, Versions: []apidiscoveryv2.APIVersionDiscovery{version}},
		}})
		for gv, list := range lists {
			lister := discovery.APIResourceListerFunc(func() []metav1.APIResource { return list.APIResources })
			handler := discovery.NewAPIVersionHandler(d.serializer, gv, lister)
			d.unaggregated["/apis/"+gv.String()], d.unaggregated["/apis/"+gv.String()+"/"] = handler, handler
		}
	}
	d.ResourceManager.AddGroupVersion(group, version)
}

// serveUnaggregated answers older clients with the same verbs.
func (d hostDiscovery) serveUnaggregated(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler, ok := d.unaggregated[r.URL.Path]; ok && r.Method == http.MethodGet {
			handler.ServeHTTP(w, r)
		} else {
			api.ServeHTTP(w, r)
		}
	})
}
