package hubconfig

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestEitherEndpointsKubeconfigLeadsToBoth(t *testing.T) {
	const host = "https://gateway.example/clusters/a"
	const fleet = host + fleetv1alpha1.ProxyPath
	for _, server := range []string{host, host + "/", fleet, fleet + "/"} {
		if h := New(&rest.Config{Host: server}); h.Host.Host != host || h.Fleet.Host != fleet {
			t.Errorf("%s gives %s and %s", server, h.Host.Host, h.Fleet.Host)
		}
	}
}

func TestCheckTellsFailuresApart(t *testing.T) {
	for code, want := range map[int]string{
		http.StatusNotFound:           "no Skein is installed",
		http.StatusServiceUnavailable: "cannot reach Skein's API server",
		http.StatusUnauthorized:       "does not accept the kubeconfig's credentials",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
		defer server.Close()
		if err := New(&rest.Config{Host: server.URL}).Check(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d: got %v, want %q", code, err, want)
		}
	}
}
