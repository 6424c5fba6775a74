package failover

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
)

// Taints returns the taints that a cluster should have under the ClusterTaintPolicies. If policies disagree, adding a taint
// wins over removing it, and then the first policy by name wins, so that the result is stable.
func Taints(cluster *clusterv1alpha1.Cluster, policies []*policyv1alpha1.ClusterTaintPolicy) []corev1.Taint {
	var added, removed []corev1.Taint
	for _, policy := range slices.SortedFunc(slices.Values(policies), func(a, b *policyv1alpha1.ClusterTaintPolicy) int { return cmp.Compare(a.Name, b.Name) }) {
		if !affinity.New(policy.Spec.TargetClusters).Matches(cluster) {
			continue
		}
		for _, t := range policy.Spec.Taints {
			switch taint := (corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}); {
			case allMatch(cluster, policy.Spec.AddOnConditions):
				added = append(added, taint)
			case allMatch(cluster, policy.Spec.RemoveOnConditions):
				removed = append(removed, taint)
			}
		}
	}
	result := slices.DeleteFunc(slices.Clone(cluster.Spec.Taints), func(t corev1.Taint) bool { return hasTaint(removed, t) && !hasTaint(added, t) })
	for _, taint := range added {
		if !hasTaint(result, taint) {
			result = append(result, taint)
		}
	}
	return result
}

func hasTaint(list []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(list, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

func allMatch(cluster *clusterv1alpha1.Cluster, matches []policyv1alpha1.MatchCondition) bool {
	return len(matches) > 0 && !slices.ContainsFunc(matches, func(m policyv1alpha1.MatchCondition) bool {
		condition := meta.FindStatusCondition(cluster.Status.Conditions, m.ConditionType)
		return condition == nil || slices.Contains(m.StatusValues, condition.Status) != (m.Operator == policyv1alpha1.MatchConditionIn)
	})
}

// Actions returns, sorted, the actions of the remedies that apply to a cluster.
func Actions(cluster *clusterv1alpha1.Cluster, remedies []*remedyv1alpha1.Remedy) []string {
	matches := func(match remedyv1alpha1.DecisionMatch) bool {
		m := match.ClusterConditionMatch
		if m == nil {
			return true
		}
		condition := meta.FindStatusCondition(cluster.Status.Conditions, m.ConditionType)
		return condition != nil && (condition.Status == m.ConditionStatus) == (m.Operator == remedyv1alpha1.ClusterConditionEqual)
	}
	actions := sets.New[string]()
	for _, remedy := range remedies {
		spec := remedy.Spec
		if (spec.ClusterAffinity == nil || slices.Contains(spec.ClusterAffinity.ClusterNames, cluster.Name)) &&
			(len(spec.DecisionMatches) == 0 || slices.ContainsFunc(spec.DecisionMatches, matches)) {
			actions.Insert(spec.Actions...)
		}
	}
	return sets.List(actions)
}
