package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Selected returns the stored templates that a policy's selectors match.
func (s *Snapshot) Selected(ctx context.Context, policy policyv1alpha1.Propagator) ([]template.Key, error) {
	selectors := claim.SelectorsOf(policy)
	selected := sets.New[template.Key]()
	for i := range selectors {
		selector := &selectors[i]
		scopes, err := s.hub.scopes(policy.GetNamespace(), selector)
		if err != nil {
			return nil, err
		}
		for _, scope := range scopes {
			switch {
			case claim.IsWildcard(selector):
				err = s.readKindInFleet(ctx, scope)
			case selector.Name == "" || scope.Namespace == "":
				err = s.readKind(ctx, scope.GroupKind(), scope.Namespace)
			case selector.HelmRelease == "" && len(selector.Exclude) == 0:
				scope.Name = selector.Name
				selected.Insert(scope)
			default:
				scope.Name = selector.Name
				_, err = s.Readable(ctx, scope)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	for key, t := range s.templates {
		if t == nil || cmp.Or(policy.GetNamespace(), key.Namespace) != key.Namespace || !claim.MayMatch(selectors, key) {
			continue
		}
		t, err := s.marked(ctx, t)
		if err != nil {
			return nil, err
		}
		if claim.Match(selectors, t.Unstructured) != claim.NoMatch {
			selected.Insert(key)
		}
	}
	return sorted(selected.UnsortedList()), nil
}

// Matching returns the fleet's objects that a policy selects, as the controller sees them. Unlike a Snapshot it fails if the user
// may not read all that this depends on.
func (h *Hub) Matching(ctx context.Context, policy metav1.Object) (matching []*unstructured.Unstructured, err error) {
	selectors, listed, records := claim.SelectorsOf(policy), sets.New[template.Key](), recordCache{}
	for i := range selectors {
		scopes, err := h.scopes(policy.GetNamespace(), &selectors[i])
		if err != nil {
			return nil, err
		}
		listed.Insert(scopes...)
	}
	for scope := range listed {
		objects, err := h.fleet.listScope(ctx, scope)
		if apierrors.IsForbidden(err) && scope.GroupKind() == (schema.GroupKind{Kind: "PodTemplate"}) {
			continue // A wildcard covers them, but they run nothing, and not even a namespace's administrator may read them.
		}
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			if obj, err = h.markHook(ctx, obj, records); err != nil {
				return nil, err
			}
			if claim.Match(selectors, obj) != claim.NoMatch {
				matching = append(matching, obj)
			}
		}
	}
	return matching, nil
}

// scopes returns, as keys without a name, the kinds that a selector of a policy in namespace may match, and where to look for each.
func (h *Hub) scopes(namespace string, s *policyv1alpha1.ResourceSelector) (scopes []template.Key, err error) {
	if !claim.IsWildcard(s) && s.HelmRelease == "" {
		return []template.Key{template.NewKey(s.APIVersion, s.Kind, cmp.Or(namespace, s.Namespace), "")}, nil
	}
	groups, lists, err := h.fleet.discovery.ServerGroupsAndResources()
	if err != nil {
		return nil, fmt.Errorf("finding the kinds that the fleet serves: %w", err)
	}
	for _, resource := range apicatalog.NewAPIs(groups, lists, nil).Preferred() {
		kind := resource.GroupVersionKind().GroupKind()
		if within, searched := claim.Searches(namespace, s, kind, resource.Namespaced); searched && resource.Stored {
			scopes = append(scopes, template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: within})
		}
	}
	return scopes, nil
}

// listScope lists the objects of a key's kind in its namespace. A kind that is not served has none.
func (s server) listScope(ctx context.Context, scope template.Key, options ...client.ListOption) ([]*unstructured.Unstructured, error) {
	mapping, err := s.mapping(scope.GroupKind())
	if mapping == nil {
		return nil, err
	}
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(scope.Kind + "List"))
	objects, err := list[*unstructured.Unstructured](ctx, s, empty, slices.Concat(options, []client.ListOption{client.InNamespace(scope.Namespace)})...)
	if apierrors.IsNotFound(err) {
		return nil, nil // Its CRD has just gone.
	}
	return objects, err
}
