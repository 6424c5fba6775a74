package search

import (
	"context"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/plan/searchscope"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// serveEverywhere serves clusters/*/proxy. It caches nothing, so it has no watch.
func (s *Search) serveEverywhere(w http.ResponseWriter, c call) error {
	if c.Method != http.MethodGet || c.info.Verb == "watch" || authz.EntersPod(c.info.Subresource) {
		refusal := apierrors.NewMethodNotSupported(clusterv1alpha1.Resource("clusters/proxy"), c.info.Verb)
		refusal.ErrStatus.Message = "all clusters at once can only be read, and not watched: name one, or use " + proxyingPath
		return refusal
	}
	clusters, err := s.pool.Clusters(c.Context())
	if err != nil {
		return err
	}
	if !c.info.IsResourceRequest {
		return s.forwardToAny(w, c, clusters)
	}
	found := &objects{cache: view.NewCache(), selected: true}
	var serving []string
	for i := range clusters {
		if kind, ok := searchscope.KindIn(&clusters[i], c.resource); ok {
			found.kind, serving = kind, append(serving, clusters[i].Name)
		}
	}
	if len(serving) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{Resource: "resource"}, c.resource.GroupResource().String())
	}
	var answers map[string][]unstructured.Unstructured
	answers, found.failures = members.Ask(c.Context(), askTimeout, serving, func(ctx context.Context, cluster string) ([]unstructured.Unstructured, error) {
		return s.read(ctx, c, cluster)
	})
	if len(answers) == 0 {
		if first := found.failures[slices.Min(serving)]; apierrors.IsForbidden(first) || apierrors.IsBadRequest(first) {
			return first
		}
		return found.failures.Err()
	}
	// Each page would ask every member for everything again.
	query := c.URL.Query()
	query.Del("limit")
	c.URL.RawQuery = query.Encode()
	found.failures.Warn(c.Context(), c.resource.Resource)
	for cluster, items := range answers {
		var entries []view.Entry
		for i := range items {
			entries = append(entries, entryOf(cluster, &items[i]))
		}
		found.cache.Replace(c.Context(), cluster, metav1.NamespaceAll, entries)
	}
	return s.serve(w, c, found)
}

// askTimeout is longer than a list of pods waits, since no cache goes on filling for the next request.
const askTimeout = 10 * time.Second

// read gets or lists in one member, as the caller.
func (s *Search) read(ctx context.Context, c call, cluster string) ([]unstructured.Unstructured, error) {
	connection, err := s.callers.Connect(ctx, cluster, "get")
	if err != nil {
		return nil, err
	}
	resource := dynamic.NewForConfigOrDie(connection.Config()).Resource(c.resource).Namespace(request.NamespaceValue(ctx))
	if c.info.Verb == "get" {
		obj, err := resource.Get(ctx, c.info.Name, metav1.GetOptions{})
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []unstructured.Unstructured{*obj}, nil
	}
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: c.URL.Query().Get("labelSelector"), FieldSelector: c.URL.Query().Get("fieldSelector")})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// forwardToAny has the first ready member that the caller may reach answer for all, as for discovery.
func (s *Search) forwardToAny(w http.ResponseWriter, c call, clusters []clusterv1alpha1.Cluster) error {
	var err error = apierrors.NewServiceUnavailable("no cluster is ready")
	for _, cluster := range clusters {
		if meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady) {
			if err = s.forward(w, c, cluster.Name); err == nil {
				break
			}
		}
	}
	return err
}
