// Package clustermeta names and reads the conditions and annotations of a Cluster. It imports no client.
package clustermeta

import (
	"slices"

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

// UnjoinFinalizer keeps a Cluster, which has the member's address and credential, until its Works have gone.
const UnjoinFinalizer = fleetv1alpha1.GroupName + "/unjoin"

// ConditionClearing is on a Cluster that is leaving. It is False while the unjoin waits, and stays True once it may go ahead.
const ConditionClearing = "Clearing"

// Clearing reports whether a cluster, which may be nil, is leaving, and may lose its copies. One without the finalizer has nothing
// that could make it wait.
func Clearing(cluster *clusterv1alpha1.Cluster) bool {
	return Leaving(cluster) && (meta.IsStatusConditionTrue(cluster.Status.Conditions, ConditionClearing) || !slices.Contains(cluster.Finalizers, UnjoinFinalizer))
}

// WhyNotClearing returns what the unjoin of a cluster waits for, with the cure, or "".
func WhyNotClearing(cluster *clusterv1alpha1.Cluster) string {
	if c := meta.FindStatusCondition(cluster.Status.Conditions, ConditionClearing); Leaving(cluster) && c != nil && c.Status == metav1.ConditionFalse {
		return c.Message
	}
	return ""
}

const (
	// InheritAnnotation is "true" on a Cluster where Skein may adopt the copies that Karmada left.
	InheritAnnotation = fleetv1alpha1.GroupName + "/adopt-from-karmada"
)
