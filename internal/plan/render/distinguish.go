package render

import (
	"slices"

	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/plan/render/variable"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Distinguishes reports whether an override policy may give two versions of a cluster different copies. Nothing else in a
// rendering reads more of a cluster than its name.
func Distinguishes(policy policyv1alpha1.Overrider, before, after *clusterv1alpha1.Cluster) bool {
	return expands(policy) && variable.Differ(before, after) ||
		slices.ContainsFunc(rulesOf(policy.GetSpec()), func(rule policyv1alpha1.RuleWithCluster) bool {
			return affinity.Distinguishes(rule.TargetCluster, before, after)
		})
}
