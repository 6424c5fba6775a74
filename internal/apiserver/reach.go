package apiserver

import (
	"context"
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/pods"
	"github.com/skein-dev/skein/internal/apiserver/proxy"
	"github.com/skein-dev/skein/internal/apiserver/search"
	"github.com/skein-dev/skein/internal/storage"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry"
)

// reachMembers adds to both servers what leads to members: the cluster proxy, search, and the agents' tunnels. It must be called
// while config still has the host's own authorizer.
func reachMembers(
	ctx context.Context, config *genericapiserver.Config, groups []*genericapiserver.APIGroupInfo, host *host, store *storage.Store,
) (*members.Pool, *search.Search, error) {
	clusters := registry.StorageOf(groups, clusterv1alpha1.SchemeGroupVersion.WithResource("clusters")).(members.ClusterStorage)
	registries := registry.StorageOf(groups, searchv1alpha1.SchemeGroupVersion.WithResource("resourceregistries")).(rest.Lister)
	pool := members.NewPool(ctx, clusters, host.client.CoreV1())
	callers := proxy.NewCallers(ctx, pool, host.client.RbacV1(), config.Authorization.Authorizer)

	searcher := search.New(ctx, pool, callers, registries)
	longRunning, chain := config.LongRunningFunc, config.BuildHandlerChainFunc
	config.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool {
		return members.IsTunnel(info) || pods.IsStream(info) || search.IsProxying(info) || longRunning(r, info)
	}
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler { return chain(searcher.Route(api), c) }
	proxy.Install(config, groups, callers) // after search, which needs the query that this hides
	return pool, searcher, config.AddPostStartHook("replicas", func(ctx genericapiserver.PostStartHookContext) error {
		go store.FollowReplicas(ctx, pool.Tunnels.Replica, pool.Tunnels.SetReplicas)
		return nil
	})
}
