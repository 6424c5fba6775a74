package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// dateTaints gives each NoExecute taint the time from which tolerationSeconds count. A taint that is
// written again without its time, as by each apply of a manifest, keeps the one that it had.
func dateTaints(spec, old *clusterv1alpha1.ClusterSpec) {
	for i := range spec.Taints {
		taint := &spec.Taints[i]
		if taint.Effect != corev1.TaintEffectNoExecute || taint.TimeAdded != nil {
			continue
		}
		taint.TimeAdded = new(metav1.Now().Rfc3339Copy())
		if old == nil {
			continue
		}
		if j := slices.IndexFunc(old.Taints, func(t corev1.Taint) bool { return t.MatchTaint(taint) && t.TimeAdded != nil }); j >= 0 {
			taint.TimeAdded = old.Taints[j].TimeAdded
		}
	}
}
