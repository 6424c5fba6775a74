package hubconfig

import (
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// TemplatesOnlyHeader asks the fleet endpoint to leave out its views, such as members' pods, and to serve only what it stores.
	TemplatesOnlyHeader = "Skein-Templates-Only"
	// ControllerUser is the user that the hub's controller runs as. It is never shown a view.
	ControllerUser = "system:serviceaccount:" + fleetv1alpha1.SystemNamespace + ":skein-controller"
)

// TemplatesOnly makes a client of the fleet endpoint see no views. Skein's own programs would take them for templates.
func TemplatesOnly(config *rest.Config) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return templatesOnly{next} })
}

type templatesOnly struct{ next http.RoundTripper }

func (t templatesOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	r = utilnet.CloneRequest(r)
	r.Header.Set(TemplatesOnlyHeader, "true")
	return t.next.RoundTrip(r)
}

// WrappedRoundTripper lets client-go close idle connections and cancel requests.
func (t templatesOnly) WrappedRoundTripper() http.RoundTripper { return t.next }

// WithViews returns the user's client configuration for the fleet endpoint as any other tool sees it.
func (h Hub) WithViews() *rest.Config {
	config := rest.CopyConfig(h.Host)
	config.Host = h.Fleet.Host
	return config
}
