package hubcache

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// followSelectors makes the template cache watch what wildcards and Helm releases need, and only once a policy has one.
func (h *Hub) followSelectors() {
	follow := func(policy metav1.Object) {
		if claim.NamesRelease(claim.SelectorsOf(policy)) {
			h.Templates.FollowReleases()
		}
	}
	h.Policies.Subscribe(func(c informer.Change[policyv1alpha1.Propagator]) { follow(c.Latest()) })
	h.Overrides.Subscribe(func(c informer.Change[policyv1alpha1.Overrider]) { follow(c.Latest()) })
	h.Rollouts.Subscribe(func(c informer.Change[fleetv1alpha1.Rollout]) { follow(c.Latest()) })
	h.Templates.RememberHooksBy(func(hook *unstructured.Unstructured) []string {
		return bindingmeta.HookOf(h.Binding(template.KeyOf(hook)), hook)
	})
	h.Templates.OnServed(func() {
		for _, policy := range h.Policies.All() {
			if claim.HasWildcard(policy.GetSpec().ResourceSelectors) {
				h.Listed(policy) // A new kind's first list queues its templates.
			}
		}
	})
}

// Listed reports whether the caches have listed all that a propagation or rollout policy may select in the fleet, and starts the
// watches that are missing. Until then Selected may miss templates. Templates.OnKind and Templates.OnServed say when to ask again.
func (h *Hub) Listed(policy metav1.Object) bool {
	selectors := claim.SelectorsOf(policy)
	listed := !claim.NamesRelease(selectors) || h.Templates.FollowReleases()
	for i := range selectors {
		scopes, complete := h.scopes(policy.GetNamespace(), &selectors[i])
		listed = listed && complete
		for kind := range scopes {
			listed = h.Templates.Known(kind) && listed
		}
	}
	return listed
}

// Selected returns the known templates that a propagation or rollout policy's selectors match, each once.
func (h *Hub) Selected(policy metav1.Object) []*template.Template {
	return h.Matching(policy.GetNamespace(), claim.SelectorsOf(policy))
}

// Matching is Selected for some selectors of a policy in namespace.
func (h *Hub) Matching(namespace string, selectors []policyv1alpha1.ResourceSelector) []*template.Template {
	selected := map[template.Key]*template.Template{}
	for i := range selectors {
		for _, t := range h.candidates(namespace, &selectors[i]) {
			if claim.Match(selectors[i:i+1], t.Unstructured) != claim.NoMatch {
				selected[t.Key()] = t
			}
		}
	}
	return slices.Collect(maps.Values(selected))
}

func (h *Hub) candidates(namespace string, s *policyv1alpha1.ResourceSelector) (found []*template.Template) {
	scopes, _ := h.scopes(namespace, s)
	for kind, within := range scopes {
		if claim.IsWildcard(s) {
			found = append(found, slices.Concat(h.Templates.ListInFleet(kind, within), h.listStandIns(kind, within))...)
		} else if s.Name == "" || within == "" {
			found = append(found, h.list(kind, within)...)
		} else if t, _ := h.get(template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: within, Name: s.Name}, false); t != nil {
			found = append(found, t)
		}
	}
	return found
}

// scopes returns the kinds that a selector may match, each with the namespace to look in, and whether there can be no others.
func (h *Hub) scopes(namespace string, s *policyv1alpha1.ResourceSelector) (map[schema.GroupKind]string, bool) {
	if !claim.IsWildcard(s) && s.HelmRelease == "" {
		return map[schema.GroupKind]string{claim.KindOf(s): cmp.Or(namespace, s.Namespace)}, true
	}
	scopes := map[schema.GroupKind]string{}
	served, complete := h.Templates.Served()
	for _, resource := range served {
		kind := resource.GroupVersionKind().GroupKind()
		if within, searched := claim.Searches(namespace, s, kind, resource.Namespaced); searched {
			scopes[kind] = within
		}
	}
	return scopes, complete
}
