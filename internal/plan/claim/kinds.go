package claim

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// GuardedKinds are the namespaced kinds that Kubernetes keeps editors from writing, above all those that grant rights, set limits or
// direct traffic. They are the only kinds that the author of a namespaced policy needs a right to name.
var GuardedKinds = []schema.GroupKind{
	{Group: rbacv1.GroupName, Kind: "Role"},
	{Group: rbacv1.GroupName, Kind: "RoleBinding"},
	{Kind: "ResourceQuota"},
	{Kind: "LimitRange"},
	{Kind: "Endpoints"},
	{Group: "discovery.k8s.io", Kind: "EndpointSlice"},
	{Kind: "PodTemplate"},
	{Group: "apps", Kind: "ControllerRevision"},
}

// SelectorsOf returns the selectors of a propagation, override or rollout policy as they take effect. In a namespaced policy a
// wildcard excludes the GuardedKinds that the server has not recorded its author's right to name.
func SelectorsOf(policy metav1.Object) []policyv1alpha1.ResourceSelector {
	var selectors []policyv1alpha1.ResourceSelector
	annotation := fleetv1alpha1.MaySelectAnnotation
	switch policy := policy.(type) {
	case policyv1alpha1.Propagator:
		selectors = policy.GetSpec().ResourceSelectors
	case fleetv1alpha1.Rollout:
		selectors = policy.GetSpec().ResourceSelectors
	case policyv1alpha1.Overrider:
		selectors, annotation = policy.GetSpec().ResourceSelectors, fleetv1alpha1.MayOverrideAnnotation
	}
	if policy.GetNamespace() == "" || !HasWildcard(selectors) {
		return selectors
	}
	allowed := strings.Split(policy.GetAnnotations()[annotation], ",")
	var denied []policyv1alpha1.ResourceExclusion
	for _, kind := range GuardedKinds {
		if !slices.Contains(allowed, kind.String()) {
			denied = append(denied, policyv1alpha1.ResourceExclusion{APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind})
		}
	}
	selectors = slices.Clone(selectors)
	for i := range selectors {
		if s := &selectors[i]; IsWildcard(s) {
			s.Exclude = slices.Concat(s.Exclude, denied)
		}
	}
	return selectors
}

// KindOf returns a selector's kind, of which the group, the kind or both may be policyv1alpha1.Wildcard.
func KindOf(s *policyv1alpha1.ResourceSelector) schema.GroupKind {
	if s.HelmRelease != "" {
		return patternOf(s.APIVersion, s.Kind)
	}
	if s.APIVersion == policyv1alpha1.Wildcard {
		return schema.GroupKind{Group: policyv1alpha1.Wildcard, Kind: s.Kind}
	}
	return schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).GroupKind()
}

// IsWildcard reports whether a selector leaves its group or its kind open.
func IsWildcard(s *policyv1alpha1.ResourceSelector) bool {
	return s.APIVersion == policyv1alpha1.Wildcard || s.Kind == policyv1alpha1.Wildcard || s.HelmRelease != "" && (s.APIVersion == "" || s.Kind == "")
}

// HasWildcard reports whether any of the selectors is a wildcard.
func HasWildcard(selectors []policyv1alpha1.ResourceSelector) bool {
	return slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool { return IsWildcard(&s) })
}

// NamesRelease reports whether any of the selectors names a Helm release.
func NamesRelease(selectors []policyv1alpha1.ResourceSelector) bool {
	return slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool { return s.HelmRelease != "" })
}

// TakesKind reports whether a selector can match any object of a kind.
func TakesKind(s *policyv1alpha1.ResourceSelector, kind schema.GroupKind) bool {
	if !fits(KindOf(s), kind) || IsWildcard(s) && !template.IsKindForMembers(kind) {
		return false
	}
	return !slices.ContainsFunc(s.Exclude, func(e policyv1alpha1.ResourceExclusion) bool {
		return e.Namespace == "" && e.Name == "" && e.LabelSelector == nil && excludesKind(&e, kind)
	})
}

// Searches reports whether the templates of a kind must be listed to find what a selector of a policy in namespace matches, and
// in which namespace. That is "" for all, or for a kind that is cluster-scoped.
func Searches(namespace string, s *policyv1alpha1.ResourceSelector, kind schema.GroupKind, namespaced bool) (string, bool) {
	within := cmp.Or(namespace, s.Namespace)
	if namespaced {
		return within, TakesKind(s, kind)
	}
	return "", namespace == "" && (within == "" || s.HelmRelease != "") && TakesKind(s, kind)
}

func excludesKind(e *policyv1alpha1.ResourceExclusion, kind schema.GroupKind) bool {
	return fits(patternOf(e.APIVersion, e.Kind), kind)
}

// patternOf takes an empty apiVersion or kind for a wildcard.
func patternOf(apiVersion, kind string) schema.GroupKind {
	pattern := schema.GroupKind{Group: policyv1alpha1.Wildcard, Kind: cmp.Or(kind, policyv1alpha1.Wildcard)}
	if apiVersion != "" && apiVersion != policyv1alpha1.Wildcard {
		pattern.Group = schema.FromAPIVersionAndKind(apiVersion, kind).Group
	}
	return pattern
}

func fits(pattern, kind schema.GroupKind) bool {
	return (pattern.Group == policyv1alpha1.Wildcard || pattern.Group == kind.Group) && (pattern.Kind == policyv1alpha1.Wildcard || pattern.Kind == kind.Kind)
}
