package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// MayOverrideAll is the MayOverrideAnnotation that the server gives an administrator's policy.
func MayOverrideAll() string {
	names := make([]string, len(claim.GuardedKinds))
	for i, kind := range claim.GuardedKinds {
		names[i] = kind.String()
	}
	return strings.Join(names, ",")
}

// Skipped is a policy that selects a template but may not change it.
type Skipped struct {
	Policy policyv1alpha1.Overrider
	// Reason is a sentence that names the policy and says how to fix it.
	Reason string
}

// Select returns the policies that override a template, in the order they apply: cluster policies
// before namespaced ones, then the loosest selector first, then by name. The result serves every cluster.
func Select(template *unstructured.Unstructured, policies []policyv1alpha1.Overrider) (selected []policyv1alpha1.Overrider, skipped []Skipped) {
	type match struct {
		policy    policyv1alpha1.Overrider
		closeness claim.Closeness
	}
	var matches []match
	for _, policy := range policies {
		if c := closeness(policy, template); c != claim.NoMatch {
			matches = append(matches, match{policy, c})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(
			cmp.Compare(a.policy.GetNamespace(), b.policy.GetNamespace()), // Either empty or the template's.
			cmp.Compare(a.closeness, b.closeness),
			cmp.Compare(a.policy.GetName(), b.policy.GetName()),
		)
	})

	kind := template.GroupVersionKind().GroupKind()
	for _, m := range matches {
		if mayOverride(m.policy, kind) {
			selected = append(selected, m.policy)
			continue
		}
		skipped = append(skipped, Skipped{m.policy, fmt.Sprintf(
			"%s is skipped: its spec must be last written by someone who may write a %s in that namespace", describe(m.policy), kind.Kind)})
	}
	return selected, skipped
}

func closeness(policy policyv1alpha1.Overrider, template *unstructured.Unstructured) claim.Closeness {
	if ns := policy.GetNamespace(); ns != "" && ns != template.GetNamespace() {
		return claim.NoMatch
	}
	selectors := claim.SelectorsOf(policy)
	if len(selectors) == 0 {
		return claim.ByKind
	}
	return claim.Match(selectors, template)
}

func mayOverride(policy policyv1alpha1.Overrider, kind schema.GroupKind) bool {
	if policy.GetNamespace() == "" || !slices.Contains(claim.GuardedKinds, kind) {
		return true
	}
	allowed := strings.Split(policy.GetAnnotations()[fleetv1alpha1.MayOverrideAnnotation], ",")
	return slices.Contains(allowed, kind.String())
}
