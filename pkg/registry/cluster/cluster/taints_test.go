package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestANoExecuteTaintIsDatedOnce(t *testing.T) {
	long := metav1.Unix(1, 0)
	old := &clusterv1alpha1.ClusterSpec{Taints: []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoExecute, TimeAdded: &long}}}
	spec := &clusterv1alpha1.ClusterSpec{Taints: []corev1.Taint{
		{Key: "new", Effect: corev1.TaintEffectNoExecute}, {Key: "old", Effect: corev1.TaintEffectNoExecute}, {Key: "old", Effect: corev1.TaintEffectNoSchedule},
	}}
	dateTaints(spec, old)
	if got := spec.Taints; !long.Before(got[0].TimeAdded) || !long.Equal(got[1].TimeAdded) || got[2].TimeAdded != nil {
		t.Errorf("got %v, want the new taint dated now, the old one as before, and NoSchedule not at all", got)
	}
}
