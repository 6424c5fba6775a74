package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +genclient:onlyVerbs=get,list,watch,update,patch,updateStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Fleet stands for one installation of Skein. There is one, named default, which can be neither created nor deleted. Its UID
// marks the copies that Skein manages in members, and its proxy subresource is the API server at which templates are applied.
type Fleet struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has the settings of the whole fleet.
	// +optional
	Spec FleetSpec `json:"spec,omitempty,omitzero"`

	// Status is the state of the whole fleet.
	// +optional
	Status FleetStatus `json:"status,omitempty,omitzero"`
}

// FleetSpec has the settings of the whole fleet.
type FleetSpec struct {
	// NamespacesWithoutTenant says which clusters a namespace may use if it is in no Tenant: AllClusters or NoClusters. Empty
	// means AllClusters.
	// +optional
	NamespacesWithoutTenant ClusterGrant `json:"namespacesWithoutTenant,omitempty"`
}

// ClusterGrant says which clusters a namespace may use.
type ClusterGrant string

// The values of a ClusterGrant.
const (
	AllClusters ClusterGrant = "AllClusters"
	NoClusters  ClusterGrant = "NoClusters"
)

// ConditionDeletionsHeld is true from the time that a Fleet is restored until its hold is released. Meanwhile nothing is
// deleted in a member.
const ConditionDeletionsHeld = "DeletionsHeld"

// FleetStatus is the state of the whole fleet.
type FleetStatus struct {
	// Conditions has DeletionsHeld, if the fleet was ever restored from a backup. `skein doctor` adds one as a probe, which the
	// leading controller answers by removing it.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Scheduler has the settings with which the leading controller schedules, so that commands can plan as it does.
	// +optional
	Scheduler *SchedulerSettings `json:"scheduler,omitempty"`
}

// SchedulerSettings are the controller's flags that decide where templates go. The controller writes them when it starts to lead.
type SchedulerSettings struct {
	// PropagateNamespaces is true if namespaces go to every cluster without a policy: the controller `namespace` is on.
	PropagateNamespaces bool `json:"propagateNamespaces"`
	// PropagateServices is true if a Service goes where its MultiClusterService says: `multiclusterservice` is on.
	PropagateServices bool `json:"propagateServices"`
	// EvictForTaints is true if a NoExecute taint evicts workloads: `cluster` is on.
	EvictForTaints bool `json:"evictForTaints"`
	// EvictForHealth is true if an unhealthy copy can be evicted: `applicationFailover` is on.
	EvictForHealth bool `json:"evictForHealth"`
	// RemoveEvictedCopies is true if an evicted copy goes once its replacement is ready: `gracefulEviction` is on.
	RemoveEvictedCopies bool `json:"removeEvictedCopies"`
	// EvictionSettleTime is the value of --eviction-settle-time.
	EvictionSettleTime metav1.Duration `json:"evictionSettleTime"`
	// UnschedulableThreshold is the value of --unschedulable-threshold.
	UnschedulableThreshold metav1.Duration `json:"unschedulableThreshold"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// FleetList is a list of Fleet objects.
type FleetList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []Fleet `json:"items"`
}
