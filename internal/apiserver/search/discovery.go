package search

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/plan/searchscope"
)

// serveDiscovery serves proxying's paths that name no resource. They are the fleet endpoint's, but discovery also lists what
// registries name, such as nodes, which the fleet has none of.
func (s *Search) serveDiscovery(w http.ResponseWriter, c call) error {
	parts := strings.Split(strings.Trim(c.URL.Path, "/"), "/")
	if c.Method != http.MethodGet || parts[0] != "api" && parts[0] != "apis" {
		s.Fleet.ServeHTTP(w, c.Request)
		return nil
	}
	scopes, err := s.scopes(c.Context())
	if err != nil {
		return err
	}
	// Clients take the unaggregated form in place of the aggregated one.
	c.Header.Set("Accept", runtime.ContentTypeJSON)
	c.Header.Del("Accept-Encoding")
	switch {
	case len(parts) == 1 && parts[0] == "apis":
		return s.serveGroups(w, c, scopes)
	case len(parts) == 2 && parts[0] == "api":
		return s.serveResources(w, c, schema.GroupVersion{Version: parts[1]}, scopes)
	case len(parts) == 3:
		return s.serveResources(w, c, schema.GroupVersion{Group: parts[1], Version: parts[2]}, scopes)
	}
	s.Fleet.ServeHTTP(w, c.Request)
	return nil
}

// askFleet decodes the fleet endpoint's answer to a call.
func askFleet[T any](s *Search, c call) (answer T, _ error) {
	recorded := httptest.NewRecorder()
	s.Fleet.ServeHTTP(recorded, c.Request)
	if recorded.Code != http.StatusOK {
		return answer, apierrors.NewGenericServerResponse(recorded.Code, c.Method, schema.GroupResource{}, "", recorded.Body.String(), 0, true)
	}
	err := json.Unmarshal(recorded.Body.Bytes(), &answer)
	return answer, err
}

func (s *Search) serveGroups(w http.ResponseWriter, c call, scopes map[schema.GroupVersionResource]searchscope.Scope) error {
	list, err := askFleet[metav1.APIGroupList](s, c)
	if err != nil {
		return err
	}
	for _, resource := range sorted(scopes) {
		version := metav1.GroupVersionForDiscovery{GroupVersion: resource.GroupVersion().String(), Version: resource.Version}
		switch i := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == resource.Group }); {
		case resource.Group == corev1.GroupName:
		case i < 0:
			list.Groups = append(list.Groups, metav1.APIGroup{Name: resource.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version})
		case !slices.Contains(list.Groups[i].Versions, version):
			list.Groups[i].Versions = append(list.Groups[i].Versions, version)
		}
	}
	responsewriters.WriteRawJSON(http.StatusOK, list, w)
	return nil
}

func (s *Search) serveResources(w http.ResponseWriter, c call, version schema.GroupVersion, scopes map[schema.GroupVersionResource]searchscope.Scope) error {
	list, err := askFleet[metav1.APIResourceList](s, c)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, resource := range sorted(scopes) {
		if resource.GroupVersion() != version || slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
			continue
		}
		if described, ok := s.describe(c.Context(), scopes[resource]); ok {
			list.APIResources = append(list.APIResources, described)
		}
	}
	if len(list.APIResources) == 0 && err != nil {
		return err
	}
	list.Kind, list.APIVersion, list.GroupVersion = "APIResourceList", "v1", version.String()
	responsewriters.WriteRawJSON(http.StatusOK, list, w)
	return nil
}

// describe returns a kind's resource as the first member that answers has it.
func (s *Search) describe(ctx context.Context, scope searchscope.Scope) (metav1.APIResource, bool) {
	for _, cluster := range slices.Sorted(maps.Keys(scope.Namespaces)) {
		answers, _ := members.Ask(ctx, members.Patience, []string{cluster}, func(ctx context.Context, cluster string) (metav1.APIResource, error) {
			connection, err := s.pool.Connect(ctx, cluster)
			if err != nil {
				return metav1.APIResource{}, err
			}
			return connection.Resource(ctx, scope.Kind)
		})
		if resource, ok := answers[cluster]; ok {
			return resource, true
		}
	}
	return metav1.APIResource{}, false
}

func sorted(scopes map[schema.GroupVersionResource]searchscope.Scope) []schema.GroupVersionResource {
	return slices.SortedFunc(maps.Keys(scopes), func(a, b schema.GroupVersionResource) int { return cmp.Compare(a.String(), b.String()) })
}
