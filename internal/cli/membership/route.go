package membership

import (
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
)

// A route is how a kubeconfig reaches a member, without the user's credentials.
type route struct {
	endpoint, proxyURL string
	caBundle           []byte
	insecure           bool
}

func routeOf(config *rest.Config) (route, error) {
	config = rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return route{}, fmt.Errorf("reading the member's certificates: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return route{}, fmt.Errorf("the member's server: %w", err)
	}
	if config.ServerName != "" && config.ServerName != server.Hostname() && !config.Insecure {
		return route{}, fmt.Errorf("a Cluster has no field for the kubeconfig's tls-server-name: put a name that the member's certificate has, such as %s, in its server", config.ServerName)
	}
	r := route{endpoint: server.String(), caBundle: config.CAData, insecure: config.Insecure}
	if config.Proxy != nil {
		proxy, err := config.Proxy(&http.Request{URL: server})
		if err != nil {
			return route{}, fmt.Errorf("the member's proxy-url: %w", err)
		}
		r.proxyURL = proxy.String()
	}
	return r, nil
}
