package fleetendpoint

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// FuzzFleetPaths checks that the endpoint gets only what the host took for a request to fleets/proxy, and all of its path.
func FuzzFleetPaths(f *testing.F) {
	for _, seed := range []string{
		"default/proxy", "default/proxy/", "default/proxy/api/v1/namespaces/a/secrets?watch=1", "default/proxyx/api", "default/status",
		"default/proxy/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab", "default%2Fproxy/api", "default/proxy/../status", "default//proxy/api",
	} {
		f.Add(seed)
	}
	host := request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}
	f.Fuzz(func(t *testing.T, rest string) {
		target, err := url.ParseRequestURI("/apis/fleet.skein.dev/v1alpha1/fleets/" + rest)
		if err != nil {
			t.Skip()
		}
		sent := &http.Request{Method: http.MethodGet, URL: target}
		info, err := host.NewRequestInfo(sent)
		if err != nil {
			t.Skip()
		}
		endpoint := http.HandlerFunc(func(_ http.ResponseWriter, got *http.Request) {
			if info.Name != fleetv1alpha1.DefaultFleet || info.Subresource != "proxy" {
				t.Errorf("%s reaches the endpoint, but the host reviews it as %+v", target, info)
			}
			if fleetv1alpha1.ProxyPath+got.URL.Path != target.Path || got.URL.RawQuery != target.RawQuery {
				t.Errorf("%s arrives as %s", target, got.URL)
			}
		})
		aggregated := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if info.Name == fleetv1alpha1.DefaultFleet && info.Subresource == "proxy" && len(info.Parts) > 3 {
				t.Errorf("%s misses the endpoint", target)
			}
		})
		s := &Server{generic: &genericapiserver.GenericAPIServer{Handler: &genericapiserver.APIServerHandler{FullHandlerChain: endpoint}}}
		s.Mount(aggregated).ServeHTTP(httptest.NewRecorder(), sent)
	})
}
