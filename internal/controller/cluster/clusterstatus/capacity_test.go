package clusterstatus

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestAClusterWhoseNodesAreAllCordonedHasNoCapacity(t *testing.T) {
	for cordoned, want := range map[bool]int64{false: 1, true: 0} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: cordoned}, Status: corev1.NodeStatus{
			Allocatable: parse[corev1.ResourceList](t, `{pods: "1"}`), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		var cluster clusterv1alpha1.Cluster
		_, cluster.Status.ResourceSummary, cluster.Status.NodePools = capacity([]*corev1.Node{node}, member.Demand{})
		if got := schedule.Capacity(&cluster, nil); got != want {
			t.Errorf("cordoned=%t: capacity for %d, want %d", cordoned, got, want)
		}
	}
}
