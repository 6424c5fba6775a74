// Package proxy serves clusters/NAME/proxy, which forwards a request to a member as the calling user.
// It reads Clusters, and their impersonators' Secrets on the host. It sends a member nothing but the
// caller's request and one question: whom the impersonator may act as.
package proxy

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/plan/impersonation"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// maxUpstreams bounds the connection pools that are kept. One that is dropped closes as it falls idle.
const maxUpstreams = 1024

// storage is the subresource.
type storage struct {
	lifetime  context.Context
	clusters  rest.Getter
	secrets   corev1client.SecretsGetter
	upstreams *lru.Cache
}

var _ rest.Connecter = (*storage)(nil)

// Install adds the subresource to groups, and has a server with that config stream it. Streams end with ctx,
// so that none delays a shutdown.
func Install(ctx context.Context, config *genericapiserver.Config, groups []*genericapiserver.APIGroupInfo, host corev1client.SecretsGetter) {
	for _, group := range groups {
		paths := group.VersionedResourcesStorageMap[clusterv1alpha1.SchemeGroupVersion.Version]
		if clusters, ok := paths["clusters"].(rest.Getter); ok {
			paths["clusters/proxy"] = &storage{lifetime: ctx, clusters: clusters, secrets: host, upstreams: lru.New(maxUpstreams)}
		}
	}
	longRunning, chain := config.LongRunningFunc, config.BuildHandlerChainFunc
	config.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool { return isProxied(info) || longRunning(r, info) }
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler { return chain(hideQuery(api), c) }
}

func isProxied(info *request.RequestInfo) bool {
	return info.APIGroup == clusterv1alpha1.GroupName && info.Resource == "clusters" && info.Subresource == "proxy"
}

type queryKey struct{}

// hideQuery moves a proxied request's query into its context. It is meant for the member, and this server would refuse dryRun.
func hideQuery(api http.Handler) http.Handler {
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

// Connect is called once the host has let the caller use this cluster's proxy.
func (s *storage) Connect(ctx context.Context, name string, _ runtime.Object, responder rest.Responder) (http.Handler, error) {
	info, _ := request.RequestInfoFrom(ctx)
	path, err := memberPath(info.Path, name)
	if err != nil {
		return nil, err
	}
	upstream, err := s.upstream(ctx, name)
	if err != nil {
		return nil, err
	}
	rules, err := upstream.rules(ctx)
	if err != nil {
		return nil, unavailable(name, hubconfig.Cause(err))
	}
	caller, _ := request.UserFrom(ctx)
	identity, ok := impersonation.Identity(caller, rules)
	if !ok {
		return nil, apierrors.NewForbidden(clusterv1alpha1.Resource("clusters/proxy"), name, fmt.Errorf(
			"the member does not let Skein act as %q yet: that follows a ClusterRoleBinding on the host within seconds, if the controller unifiedAuth runs", caller.GetName()))
	}
	query, _ := ctx.Value(queryKey{}).(string)
	forward := upstream.forwarder(identity, path, query, func(err error) { responder.Error(unavailable(name, err)) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.lifetime, cancel)()
		forward.ServeHTTP(w, r.WithContext(ctx))
	}), nil
}

// upstream reads the Cluster and its Secret anew, so that a changed address or token counts at once.
func (s *storage) upstream(ctx context.Context, name string) (*upstream, error) {
	obj, err := s.clusters.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	cluster := obj.(*clusterv1alpha1.Cluster)
	var secret *corev1.Secret
	if ref := cluster.Spec.ImpersonatorSecretRef; ref != nil {
		if secret, err = s.secrets.Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			secret = nil
		} else if err != nil {
			return nil, unavailable(name, err)
		}
	}
	address, err := memberconfig.ImpersonatorAddressOf(cluster, secret)
	if err != nil {
		return nil, unavailable(name, err)
	}
	if known, ok := s.upstreams.Get(address); ok {
		return known.(*upstream), nil
	}
	u, err := newUpstream(address)
	if err != nil {
		return nil, unavailable(name, err)
	}
	s.upstreams.Add(address, u)
	return u, nil
}

func unavailable(cluster string, cause error) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf("the hub cannot reach cluster %q: %v", cluster, cause))
}
