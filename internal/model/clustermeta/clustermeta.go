// Package clustermeta names and reads the conditions and annotations of a Cluster. It imports no client.
package clustermeta

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// ConditionServed says whether some controller process selects a Cluster. It is absent until the first time that none does.
const ConditionServed = "Served"

// Unserved reports whether no controller process selects a cluster.
func Unserved(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionFalse(cluster.Status.Conditions, ConditionServed)
}

// Down reports whether a cluster is known not to be ready, as opposed to not yet probed.
func Down(cluster *clusterv1alpha1.Cluster) bool {
	ready := Readiness(cluster)
	return ready != nil && ready.Status != metav1.ConditionTrue
}

// Readiness returns a cluster's Ready condition, or nil if the cluster has not been probed yet.
func Readiness(cluster *clusterv1alpha1.Cluster) *metav1.Condition {
	return meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
}

// Leaving reports whether a cluster, which may be nil, is being unjoined.
func Leaving(cluster *clusterv1alpha1.Cluster) bool {
	return cluster != nil && cluster.DeletionTimestamp != nil
}

const (
	// InheritAnnotation is "true" on a Cluster where Skein may adopt the copies that Karmada left.
	InheritAnnotation = fleetv1alpha1.GroupName + "/adopt-from-karmada"
)
