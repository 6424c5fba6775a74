// Package hubconfig finds the two endpoints of a Skein installation, the host and the fleet endpoint, from either's kubeconfig.
// It only reads: one discovery request, to learn whether Skein is there.
// Commands start from it, so that users need not care which kubeconfig they have.
package hubconfig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein-dev/skein/internal/kube/version"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const checkTimeout = 10 * time.Second

// The operations on the store, which are POSTs to these paths under the fleet endpoint. They are non-resource URLs, so that a
// role with a resource wildcard does not grant them.
const (
	BackupPath    = "/skein/backup"
	RotateKeyPath = "/skein/rotate-key"
)

// ErrNotInstalled means that a cluster answered, and does not serve Skein's API.
var ErrNotInstalled = errors.New("no Skein is installed")

// A Hub is one user's client configuration for the host cluster and for the fleet endpoint, where it sees only templates.
type Hub struct {
	Host, Fleet *rest.Config
}

// New takes a configuration for either the host or the fleet endpoint.
func New(config *rest.Config) Hub {
	h := Hub{Host: rest.CopyConfig(config), Fleet: rest.CopyConfig(config)}
	h.Host.Host = hostURL(config.Host)
	h.Fleet.Host = h.Host.Host + fleetv1alpha1.ProxyPath
	TemplatesOnly(h.Fleet)
	return h
}

// ProxyPath returns the path under which the host and the fleet endpoint serve a member's API.
func ProxyPath(cluster string) string {
	return "/apis/" + clusterv1alpha1.SchemeGroupVersion.String() + "/clusters/" + cluster + "/proxy"
}

// Member returns the user's client configuration for a member, through the cluster proxy.
func (h Hub) Member(cluster string) *rest.Config {
	config := rest.CopyConfig(h.Host)
	config.Host += ProxyPath(cluster)
	return config
}

// IsFleetEndpoint reports whether a server's URL is that of a fleet endpoint.
func IsFleetEndpoint(server string) bool {
	return strings.HasSuffix(strings.TrimRight(server, "/"), fleetv1alpha1.ProxyPath)
}

func hostURL(server string) string {
	return strings.TrimSuffix(strings.TrimRight(server, "/"), fleetv1alpha1.ProxyPath)
}

// Check says in one sentence why Skein cannot be used, if it cannot.
func (h Hub) Check(ctx context.Context) error {
	client, err := discovery.NewDiscoveryClientForConfig(h.Host)
	if err != nil {
		return fmt.Errorf("the kubeconfig for %s is not usable: %w", h.Host.Host, err)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err = client.RESTClient().Get().AbsPath("/apis", fleetv1alpha1.SchemeGroupVersion.String()).MaxRetries(0).Do(ctx).Error()
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w in the cluster at %s: choose the host's or the fleet's kubeconfig with --kubeconfig or --context, or run `skein init`", ErrNotInstalled, h.Host.Host)
	case apierrors.IsServiceUnavailable(err):
		return fmt.Errorf("the host at %s cannot reach Skein's API server: see `skein doctor`", h.Host.Host)
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("the host at %s does not accept the kubeconfig's credentials", h.Host.Host)
	default:
		return fmt.Errorf("cannot reach the host at %s: %w", h.Host.Host, Cause(err))
	}
}

// Version returns the version of Skein's API server. Any user may ask.
func (h Hub) Version(ctx context.Context) (announced string, err error) {
	h.Host = rest.CopyConfig(h.Host)
	h.Host.Wrap(func(next http.RoundTripper) http.RoundTripper { return versionReader{next, &announced} })
	err = h.Check(ctx)
	return announced, err
}

type versionReader struct {
	next http.RoundTripper
	into *string
}

func (v versionReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := v.next.RoundTrip(request)
	if err == nil {
		*v.into = response.Header.Get(version.Header)
	}
	return response, err
}

// Cause strips the method and URL from the error of a request that got no answer.
func Cause(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// FleetKubeconfig returns the current context alone, pointed at the fleet endpoint. The user is left as it is.
// The context and cluster are renamed, so that the result can be merged with the original.
func FleetKubeconfig(original *clientcmdapi.Config) (*clientcmdapi.Config, error) {
	config := original.DeepCopy()
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return nil, err
	}
	current := config.Contexts[config.CurrentContext]
	cluster := config.Clusters[current.Cluster]
	if cluster == nil || cluster.Server == "" {
		return nil, fmt.Errorf("context %q names no server", config.CurrentContext)
	}
	if IsFleetEndpoint(cluster.Server) {
		return config, nil
	}
	cluster.Server = hostURL(cluster.Server) + fleetv1alpha1.ProxyPath
	current.Cluster += "-fleet"
	config.CurrentContext += "-fleet"
	config.Clusters = map[string]*clientcmdapi.Cluster{current.Cluster: cluster}
	config.Contexts = map[string]*clientcmdapi.Context{config.CurrentContext: current}
	return config, nil
}
