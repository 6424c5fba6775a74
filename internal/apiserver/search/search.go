// Package search serves reads across members: search/cache and proxying, from caches of what ResourceRegistries name, and
// clusters/*/proxy, which asks every member as the caller. It fills its caches with Skein's own rights in members, and passes on
// everything else with the caller's.
package search

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/proxy"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

var (
	cachePath      = "/apis/" + searchv1alpha1.SchemeGroupVersion.String() + "/search/cache"
	proxyingPath   = "/apis/" + searchv1alpha1.SchemeGroupVersion.String() + "/proxying/karmada/proxy"
	everywherePath = hubconfig.ProxyPath("*")

	paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
)

// Search serves the three paths.
type Search struct {
	// Fleet authorizes and serves a request to the fleet endpoint. It must be set before the server listens.
	Fleet http.Handler

	lifetime   context.Context
	pool       *members.Pool
	callers    *proxy.Callers
	registries rest.Lister
	caches     *view.Shared[schema.GroupVersionResource, *resourceCache]
}

// New returns a Search that caches nothing until somebody asks. Its watches end with ctx.
func New(ctx context.Context, pool *members.Pool, callers *proxy.Callers, registries rest.Lister) *Search {
	s := &Search{lifetime: ctx, pool: pool, callers: callers, registries: registries}
	s.caches = view.NewShared(ctx, clock.RealClock{}, linger, s.startCache)
	return s
}

// IsProxying reports whether a request is for proxying, which may be a watch or a stream.
func IsProxying(info *request.RequestInfo) bool {
	return info.APIGroup == searchv1alpha1.GroupName && info.Resource == "proxying" && info.Subresource == "proxy"
}

// A call is a request as if the rest of its path were all of it.
type call struct {
	*http.Request
	info     *request.RequestInfo
	resource schema.GroupVersionResource
}

// Route serves the requests for the three paths. It must run after authorization.
func (s *Search) Route(next http.Handler) http.Handler {
	routes := map[string]func(http.ResponseWriter, call) error{cachePath: s.serveCache, proxyingPath: s.serveProxying, everywherePath: s.serveEverywhere}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for prefix, serve := range routes {
			if path, ok := strings.CutPrefix(r.URL.Path, prefix); ok && (path == "" || path[0] == '/') {
				members.Until(s.lifetime, under(path, serve)).ServeHTTP(w, r)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func under(path string, serve func(http.ResponseWriter, call) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = cmp.Or(path, "/"), ""
		info, err := paths.NewRequestInfo(r)
		if err != nil || slices.Contains(strings.Split(path, "/"), "..") {
			members.Refuse(w, apierrors.NewBadRequest(`the path must go on like a request to a cluster, as in /api/v1/pods, and have no ".." in it`))
			return
		}
		ctx := request.WithNamespace(request.WithRequestInfo(r.Context(), info), info.Namespace)
		if info.Resource == "namespaces" { // Its name counts as its namespace.
			ctx = request.WithNamespace(ctx, metav1.NamespaceNone)
		}
		if err := serve(w, call{r.WithContext(ctx), info, schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}}); err != nil {
			members.Refuse(w, err)
		}
	})
}

// serveCache answers with a list, also where the path names one object, since several clusters may have it.
func (s *Search) serveCache(w http.ResponseWriter, c call) error {
	if !c.info.IsResourceRequest || c.info.Subresource != "" || c.info.Verb != "get" && c.info.Verb != "list" {
		return apierrors.NewBadRequest("a search gets or lists a resource, as in " + cachePath + "/api/v1/pods: to watch or write, use " + proxyingPath)
	}
	found, err := s.cached(c.Context(), c.resource)
	if err != nil {
		return err
	} else if found == nil {
		warning.AddWarning(c.Context(), "", fmt.Sprintf("no ResourceRegistry names %s in a cluster that serves it", c.resource.GroupResource()))
		found = &objects{kind: c.resource.GroupVersion().WithKind(""), cache: view.NewCache()}
	}
	found.list(w, c)
	return nil
}

// serveProxying shows the members as one cluster. What no registry names is the fleet endpoint's.
func (s *Search) serveProxying(w http.ResponseWriter, c call) error {
	if !c.info.IsResourceRequest {
		return s.serveDiscovery(w, c)
	}
	found, err := s.cached(c.Context(), c.resource)
	if err != nil {
		return err
	} else if found == nil {
		s.Fleet.ServeHTTP(w, c.Request)
		return nil
	}
	return s.serve(w, c, found)
}

// serve answers a read from the objects that were found, and passes anything else to the one member that has the object.
func (s *Search) serve(w http.ResponseWriter, c call, found *objects) error {
	if c.info.Verb == "list" || c.info.Verb == "watch" {
		found.list(w, c)
		return nil
	}
	if c.info.Name == "" {
		refusal := apierrors.NewMethodNotSupported(c.resource.GroupResource(), c.info.Verb)
		refusal.ErrStatus.Message += " across clusters: use the fleet endpoint, or " + hubconfig.ProxyPath("NAME")
		return refusal
	}
	obj, err := found.only(c)
	if err != nil {
		return err
	}
	if c.info.Verb == "get" && c.info.Subresource == "" {
		found.get(w, c, obj)
		return nil
	}
	return s.forward(w, c, clusterOf(obj))
}

// forward sends a call to a member, as the caller.
func (s *Search) forward(w http.ResponseWriter, c call, cluster string) error {
	connection, err := s.callers.Connect(c.Context(), cluster, proxyVerbs[c.Method])
	if err == nil {
		connection.Forward(c.URL.Path, c.URL.RawQuery).ServeHTTP(w, c.Request)
	}
	return err
}

// proxyVerbs are what the host authorizes for each method of a request to a member's proxy.
var proxyVerbs = map[string]string{
	http.MethodGet: "get", http.MethodHead: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}
