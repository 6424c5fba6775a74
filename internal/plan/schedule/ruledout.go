package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// maxQuoted bounds the part of a message that repeats a pod's node selector or affinity.
const maxQuoted = 200

// whyRuledOut says why a pod may run on none of the nodes, which noun describes. It narrows them by the node selector, then by
// the affinity, then by their taints, and names the step that leaves none.
func whyRuledOut(claim *workv1alpha2.NodeClaim, nodes []node, noun string) string {
	claim = cmp.Or(claim, &workv1alpha2.NodeClaim{})
	selected := selectedBy(workv1alpha2.NodeClaim{NodeSelector: claim.NodeSelector}, nodes)
	if len(selected) == 0 {
		// Name the labels that no node has. If each is on some node, it is their combination that none has.
		missing := maps.Clone(claim.NodeSelector)
		maps.DeleteFunc(missing, func(key, value string) bool {
			return len(selectedBy(workv1alpha2.NodeClaim{NodeSelector: map[string]string{key: value}}, nodes)) > 0
		})
		if len(missing) == 0 {
			missing = claim.NodeSelector
		}
		return fmt.Sprintf("no %s matches the nodeSelector %.*s", noun, maxQuoted, labels.Set(missing))
	}
	selected = selectedBy(*claim, selected)
	if len(selected) == 0 {
		return fmt.Sprintf("no %s matches the node affinity %.*s", noun, maxQuoted, termsOf(claim.HardNodeAffinity))
	}

	p := &pod{tolerations: claim.Tolerations}
	var taints []string
	for _, n := range selected {
		if i := slices.IndexFunc(n.pool.Taints, func(taint corev1.Taint) bool { return !p.tolerates([]corev1.Taint{taint}) }); i >= 0 {
			taints = append(taints, n.pool.Taints[i].ToString())
		}
	}
	slices.Sort(taints)
	if len(selected) < len(nodes) {
		noun = strings.Replace(noun, "node", "matching node", 1)
	}
	return fmt.Sprintf("the pod does not tolerate the taint %.*s of every %s", maxQuoted, strings.Join(slices.Compact(taints), " or "), noun)
}

// selectedBy returns the nodes that a claim's selector and affinity match.
func selectedBy(claim workv1alpha2.NodeClaim, nodes []node) []node {
	p := newEstimator(&workv1alpha2.ReplicaRequirements{NodeClaim: &claim}).replica
	return slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !p.selects(&n) })
}

// termsOf writes an affinity as "disk In [ssd] and gpu Exists, or zone In [a b]".
func termsOf(affinity *corev1.NodeSelector) string {
	var terms []string
	for _, term := range affinity.NodeSelectorTerms {
		var parts []string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s %s %v", r.Key, r.Operator, r.Values), " []"))
		}
		terms = append(terms, strings.Join(parts, " and "))
	}
	return strings.Join(terms, ", or ")
}
