package clustermeta

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// AccountNamespace is where a member has Skein's accounts and agents, unless its administrator has chosen another namespace.
// Whoever runs a pod there can have their tokens, so no fleet propagates it, or anything in it.
const AccountNamespace = "skein-member"

// ConditionConnected says whether a Push member has accepted the hub's credential since its Cluster's spec last changed. Unlike
// Ready it waits for no threshold, so `skein join` learns at once whether the hub can use a new address.
const ConditionConnected = "Connected"

const (
	// ReplacesAnnotation is on the Cluster of a member that was rebuilt, and has the ID that it had before. An update may change
	// spec.id only with it.
	ReplacesAnnotation = fleetv1alpha1.GroupName + "/replaces"
	// RebuiltAnnotation has the same value, until an administrator removes it to acknowledge ConditionDataLost.
	RebuiltAnnotation = fleetv1alpha1.GroupName + "/rebuilt"
	// ConditionDataLost is on a Cluster that has RebuiltAnnotation, and says whether Skein had placed data in the former cluster.
	ConditionDataLost = "DataLost"
)

// IsReady reports whether a cluster's Ready condition is True.
func IsReady(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
}

// SetID gives a Cluster the ID of its member. If it had another, it is marked as rebuilt.
func SetID(cluster *clusterv1alpha1.Cluster, id string) {
	if former := cluster.Spec.ID; former != "" && former != id {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, ReplacesAnnotation, former)
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, RebuiltAnnotation, former)
	}
	cluster.Spec.ID = id
}

// LostData returns what a rebuilt member has lost, with the cure, or "".
func LostData(cluster *clusterv1alpha1.Cluster) string {
	if c := meta.FindStatusCondition(cluster.Status.Conditions, ConditionDataLost); c != nil && c.Status == metav1.ConditionTrue {
		return c.Message
	}
	return ""
}
