package failover

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// statusFresh reports whether the status of a cluster and its copies is fresh enough to justify an eviction. It is not while no
// controller process serves the cluster, nor for SettleTime afterwards.
func (s *step) statusFresh(cluster *clusterv1alpha1.Cluster) bool {
	served := meta.FindStatusCondition(cluster.Status.Conditions, clustermeta.ConditionServed)
	return served == nil || served.Status == metav1.ConditionTrue && s.due(served.LastTransitionTime.Add(s.SettleTime))
}

// readinessSettled reports whether a cluster's Ready condition has been unchanged for SettleTime. When the hub is cut off, its
// members turn not ready one by one, and the first must not be mistaken for a single failed cluster.
func (s *step) readinessSettled(cluster *clusterv1alpha1.Cluster) bool {
	ready := clustermeta.Readiness(cluster)
	return ready == nil || s.SettleTime == 0 || s.due(ready.LastTransitionTime.Add(s.SettleTime))
}

// fleetDown reports whether most clusters look down, which suggests a fault at the hub rather than in the clusters. Clusters
// also come back one by one, so those that have only just become ready still count as down.
func (s *step) fleetDown() bool {
	down := 0
	for _, cluster := range s.Clusters {
		if clustermeta.Down(cluster) || !s.readinessSettled(cluster) {
			down++
		}
	}
	return 2*down > len(s.Clusters)
}
