package deployer

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

// A Route is how a tool reaches the fleet endpoint.
type Route struct {
	server, serverName, proxyURL string
	ca                           []byte
	// inHost is set if the tool uses the host's own Service, whose authority need not be the one in a user's kubeconfig.
	inHost bool
}

// RouteTo returns the user's own route, without any file or credential. A toolServer replaces the host's address.
func RouteTo(host *rest.Config, toolServer string) (Route, error) {
	config, source := rest.CopyConfig(host), "the kubeconfig's server"
	if toolServer != "" {
		config.Host, config.ServerName, config.Proxy, source = toolServer, "", nil, "--tool-server"
	}
	server, err := url.Parse(config.Host)
	if err != nil || server.Scheme != "https" || server.Hostname() == "" || server.User != nil || server.RawQuery != "" || server.Fragment != "" {
		return Route{}, fmt.Errorf("%s must be the host's address, in the form https://HOST[:PORT][/PATH]", source)
	}
	name := server.Hostname()
	r := Route{
		server: hubconfig.New(config).Fleet.Host, serverName: config.ServerName,
		inHost: name == "kubernetes.default" || strings.HasPrefix(name+".", "kubernetes.default.svc."),
	}
	if config.Insecure && !r.inHost {
		return Route{}, errors.New("a tool must verify the host: use a kubeconfig without insecure-skip-tls-verify")
	}
	if err := rest.LoadTLSFiles(config); err != nil {
		return Route{}, fmt.Errorf("reading the kubeconfig's certificates: %w", err)
	}
	r.ca = config.CAData
	if config.Proxy != nil {
		proxy, err := config.Proxy(&http.Request{URL: server})
		if err != nil {
			return Route{}, fmt.Errorf("the kubeconfig's proxy-url: %w", err)
		}
		r.proxyURL = proxy.String()
	}
	return r, nil
}
