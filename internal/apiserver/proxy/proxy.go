// Package proxy serves clusters/NAME/proxy, which forwards a request to a member as the calling user.
// It sends a member nothing but the caller's request and one question: whom the impersonator may act as.
package proxy

import (
	"context"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/discovery"

	"github.com/skein-dev/skein/internal/apiserver/teams"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// storage is the subresource.
type storage struct{ callers *Callers }

var _ rest.Connecter = (*storage)(nil)

// Install adds the subresource to groups, and has a server with that config stream it.
func Install(config *genericapiserver.Config, groups []*genericapiserver.APIGroupInfo, callers *Callers) {
	for _, group := range groups {
		if paths := group.VersionedResourcesStorageMap[clusterv1alpha1.SchemeGroupVersion.Version]; paths["clusters"] != nil {
			paths["clusters/proxy"] = &storage{callers}
		}
	}
	longRunning, chain := config.LongRunningFunc, config.BuildHandlerChainFunc
	config.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool { return isProxied(info) || longRunning(r, info) }
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler { return chain(HideQuery(api), c) }
}

func isProxied(info *request.RequestInfo) bool {
	return info.APIGroup == clusterv1alpha1.GroupName && info.Resource == "clusters" && info.Subresource == "proxy"
}

type queryKey struct{}

// HideQuery moves a proxied request's query into its context. It is meant for the member, and this server would refuse dryRun.
func HideQuery(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, ok := request.RequestInfoFrom(r.Context()); ok && isProxied(info) {
			r = r.Clone(context.WithValue(r.Context(), queryKey{}, r.URL.RawQuery))
			r.URL.RawQuery = ""
		}
		api.ServeHTTP(w, r)
	})
}

func (*storage) New() runtime.Object { return &clusterv1alpha1.Cluster{} }

func (*storage) Destroy() {}

func (*storage) NewConnectOptions() (options runtime.Object, hasSubpath bool, subpathField string) {
	return nil, true, ""
}

func (*storage) ConnectMethods() []string {
	return []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
}

// Connect is called once the host has let the caller use this cluster's proxy, or a Tenant has allowed this one read.
func (s *storage) Connect(ctx context.Context, name string, _ runtime.Object, _ rest.Responder) (http.Handler, error) {
	info, _ := request.RequestInfoFrom(ctx)
	path, err := memberPath(info.Path, name)
	if err != nil {
		return nil, err
	}
	connect := s.callers.connect
	if teams.Narrowed(ctx) {
		connect = s.callers.connectForTeam
	}
	connection, err := connect(ctx, name)
	if err != nil {
		return nil, err
	}
	query, _ := ctx.Value(queryKey{}).(string)
	if teams.Narrowed(ctx) && path == "/api" {
		return onlyAggregated(connection.Forward(path, query)), nil
	}
	return connection.Forward(path, query), nil
}

// onlyAggregated asks for discovery in its aggregated form, since the older one has the member's address.
func onlyAggregated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Header.Set("Accept", discovery.AcceptV2)
		next.ServeHTTP(w, r)
	})
}

// memberPath returns what follows the proxy's own path. It rejects "..", since an endpoint may be one path of a gateway to many
// clusters.
func memberPath(path, cluster string) (string, error) {
	rest, ok := strings.CutPrefix(path, hubconfig.ProxyPath(cluster))
	if !ok || slices.Contains(strings.Split(rest, "/"), "..") {
		return "", apierrors.NewBadRequest("the path must begin with " + hubconfig.ProxyPath(cluster) + ` and have no ".." in it`)
	}
	return "/" + strings.TrimPrefix(rest, "/"), nil
}
