package clusterprofile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// The names that KEP-4322 and KEP-2149 define.
const (
	kind             = "ClusterProfile"
	managerLabel     = "x-k8s.io/cluster-manager"
	conditionHealthy = "ControlPlaneHealthy"
	conditionJoined  = "Joined"
	propertyID       = "cluster.clusterset.k8s.io"
	maxPropertyValue = 1024
)

const (
	// managerName is in the spec of the profiles that are Skein's, where it cannot be changed.
	managerName = "skein"
	// labelsAnnotation lists the keys of the labels that Skein has set. It removes no other.
	labelsAnnotation = fleetv1alpha1.GroupName + "/published-labels"
)

var resource = schema.GroupVersionResource{Group: "multicluster.x-k8s.io", Version: "v1alpha1", Resource: "clusterprofiles"}

// profile has the fields of a ClusterProfile that Skein writes. It is changed only by patches, so the others stay as they are.
type profile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec   `json:"spec"`
	Status            status `json:"status,omitzero"`
}

type spec struct {
	DisplayName    string  `json:"displayName,omitempty"`
	ClusterManager manager `json:"clusterManager"`
}

type manager struct {
	Name string `json:"name"`
}

type status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Version    version            `json:"version,omitzero"`
	Properties []property         `json:"properties,omitempty"`
}

type version struct {
	Kubernetes string `json:"kubernetes,omitempty"`
}

type property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// blank returns the profile of a cluster, before it has been described.
func blank(cluster string) profile {
	return profile{
		TypeMeta:   metav1.TypeMeta{APIVersion: resource.GroupVersion().String(), Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: fleetv1alpha1.SystemNamespace, Name: cluster},
		Spec:       spec{DisplayName: cluster, ClusterManager: manager{Name: managerName}},
	}
}

// labelled returns p with the cluster's labels in place of those that Skein set before.
func (p profile) labelled(cluster *clusterv1alpha1.Cluster) profile {
	wanted := map[string]string{}
	maps.Copy(wanted, cluster.Labels)
	delete(wanted, fleetv1alpha1.FleetLabel) // On a host that is a member too, it would mark the profile as a copy.
	wanted[managerLabel] = managerName

	p.ObjectMeta = *p.DeepCopy()
	for key := range strings.SplitSeq(p.Annotations[labelsAnnotation], ",") {
		delete(p.Labels, key)
	}
	for key, value := range wanted {
		metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, labelsAnnotation, strings.Join(slices.Sorted(maps.Keys(wanted)), ","))
	return p
}

// described returns p with the cluster's status. It has nothing that changes often, such as capacity, and no way into the member.
func (p profile) described(cluster *clusterv1alpha1.Cluster) profile {
	healthy := metav1.Condition{Type: conditionHealthy, Status: metav1.ConditionUnknown, Reason: "NotProbed", Message: "Skein is not probing the cluster"}
	if ready := clustermeta.Readiness(cluster); ready != nil && !clustermeta.Unserved(cluster) {
		healthy = *ready
		healthy.Type, healthy.ObservedGeneration = conditionHealthy, 0
	}
	joined := metav1.Condition{Type: conditionJoined, Status: metav1.ConditionTrue, Reason: "Joined", Message: "The cluster is a member of the fleet"}
	if clustermeta.Leaving(cluster) {
		joined.Status, joined.Reason, joined.Message = metav1.ConditionFalse, "Leaving", "The cluster is being unjoined"
	}
	p.Status.Conditions = slices.Clone(p.Status.Conditions)
	meta.SetStatusCondition(&p.Status.Conditions, healthy)
	meta.SetStatusCondition(&p.Status.Conditions, joined)

	p.Status.Version.Kubernetes = cluster.Status.KubernetesVersion
	p.Status.Properties = slices.DeleteFunc([]property{
		{propertyID, cluster.Spec.ID},
		{corev1.LabelTopologyRegion, cluster.Spec.Region},
		{corev1.LabelTopologyZone, cmp.Or(strings.Join(cluster.Spec.Zones, ","), cluster.Spec.Zone)},
		{fleetv1alpha1.GroupName + "/provider", cluster.Spec.Provider},
		{fleetv1alpha1.GroupName + "/sync-mode", string(cluster.Spec.SyncMode)},
	}, func(p property) bool { return p.Value == "" || len(p.Value) > maxPropertyValue })
	return p
}
