// Package claim decides which propagation policy owns a template, and says why.
// It is pure: it changes neither policies nor templates, and imports no client.
// Its only state is an Index, which the caller keeps up to date.
package claim

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Closeness says how precisely a selector picks out a template. Greater is closer.
type Closeness int

// The degrees of Closeness. Any selector that names a kind is closer than any wildcard.
const (
	NoMatch Closeness = iota
	ByWildcard
	ByWildcardAndLabels
	ByWildcardAndRelease
	ByWildcardAndName
	ByKind
	ByLabels
	ByRelease
	ByName
)

// String completes the phrase "selects it by".
func (c Closeness) String() string {
	return [...]string{
		"nothing", "wildcard", "wildcard and labels", "Helm release", "wildcard and name", "kind", "labels", "kind and Helm release", "name",
	}[c]
}

// Match returns the Closeness of the closest selector that matches the template. The version in a selector's apiVersion is
// ignored, since an object is served under every version of its kind. A selector with no namespace matches in any namespace:
// the caller must limit a namespaced policy to its own.
//
// Take a policy's selectors from SelectorsOf. A host object and a hook are known by their template.Mark.
func Match(selectors []policyv1alpha1.ResourceSelector, obj *unstructured.Unstructured) Closeness {
	key, best := template.KeyOf(obj), NoMatch
	for i := range selectors {
		if s := &selectors[i]; matches(s, key, obj) {
			best = max(best, closenessOf(s))
		}
	}
	return best
}

// MayMatch reports whether some object with this key could match one of the selectors.
func MayMatch(selectors []policyv1alpha1.ResourceSelector, key template.Key) bool {
	return slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool { return mayMatch(&s, key) })
}

func mayMatch(s *policyv1alpha1.ResourceSelector, key template.Key) bool {
	return (s.Name == "" || s.Name == key.Name) &&
		(s.Namespace == "" || s.Namespace == key.Namespace || s.HelmRelease != "" && key.Namespace == "") &&
		TakesKind(s, key.GroupKind())
}

func matches(s *policyv1alpha1.ResourceSelector, key template.Key, obj *unstructured.Unstructured) bool {
	switch {
	case !mayMatch(s, key),
		IsWildcard(s) && (template.IsFromHost(obj) || !template.IsMeantForMembers(key, obj)),
		s.HelmRelease != "" && !inRelease(s, obj),
		s.Name == "" && !hasLabels(s.LabelSelector, obj):
		return false
	}
	return !slices.ContainsFunc(s.Exclude, func(e policyv1alpha1.ResourceExclusion) bool {
		return excludesKind(&e, key.GroupKind()) && (e.Namespace == "" || e.Namespace == key.Namespace) &&
			(e.Name == "" || e.Name == key.Name) && hasLabels(e.LabelSelector, obj)
	})
}

// inRelease reports whether an object belongs to the selector's Helm release. For one that is cluster-scoped, the selector's
// namespace is the release's.
func inRelease(s *policyv1alpha1.ResourceSelector, obj *unstructured.Unstructured) bool {
	if template.IsFromHost(obj) {
		return false
	}
	namespaced := obj.GetNamespace() != ""
	if owner, _ := helm.Owner(obj); owner.Name == s.HelmRelease && (namespaced || s.Namespace == "" || s.Namespace == owner.Namespace) {
		return true
	}
	// Any tenant's record can list a cluster-scoped hook, so the selector must say whose records count.
	return slices.ContainsFunc(helm.HookOf(obj), func(r helm.Release) bool {
		return r.Name == s.HelmRelease && (namespaced || s.Namespace == r.Namespace)
	})
}

// closenessOf says which part of a selector decides: a name makes its labelSelector irrelevant.
func closenessOf(s *policyv1alpha1.ResourceSelector) Closeness {
	named, wildcard := ByKind, ByWildcard
	switch {
	case s.Name != "":
		named, wildcard = ByName, ByWildcardAndName
	case s.HelmRelease != "":
		named, wildcard = ByRelease, ByWildcardAndRelease
	case s.LabelSelector != nil:
		named, wildcard = ByLabels, ByWildcardAndLabels
	}
	if IsWildcard(s) {
		return wildcard
	}
	return named
}

// hasLabels reports whether obj matches a label selector, which may be nil.
func hasLabels(selector *metav1.LabelSelector, obj *unstructured.Unstructured) bool {
	return selector == nil || compile(selector).Matches(labels.Set(obj.GetLabels()))
}

// compile compiles a label selector. An invalid one, which admission refuses, selects nothing.
func compile(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}
