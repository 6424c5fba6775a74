package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// FederatedResourceQuota limits what a namespace may use across the fleet.
type FederatedResourceQuota struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec contains the limits.
	// +required
	Spec FederatedResourceQuotaSpec `json:"spec"`
	// Status shows how much is used.
	// +optional
	Status FederatedResourceQuotaStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// FederatedResourceQuotaList is a list of FederatedResourceQuota objects.
type FederatedResourceQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []FederatedResourceQuota `json:"items"`
}

// FederatedResourceQuotaSpec contains a namespace's limits.
type FederatedResourceQuotaSpec struct {
	// Overall is the limit on each resource, over all clusters. Without staticAssignments it is enforced
	// when workloads are scheduled, on their requests times their replicas.
	// +required
	Overall corev1.ResourceList `json:"overall"`
	// StaticAssignments divide overall between clusters. Each becomes a ResourceQuota of this quota's name,
	// which the member enforces. A cluster that is not listed has no limit.
	// +optional
	// +listType=atomic
	StaticAssignments []StaticClusterAssignment `json:"staticAssignments,omitempty"`
}

// StaticClusterAssignment is one cluster's part of a quota.
type StaticClusterAssignment struct {
	// ClusterName is the cluster.
	// +required
	ClusterName string `json:"clusterName"`
	// Hard is the cluster's limit on each resource. Overall must name each, and be at least their sum.
	// +required
	Hard corev1.ResourceList `json:"hard"`
}

// FederatedResourceQuotaStatus shows how much of a quota is used.
type FederatedResourceQuotaStatus struct {
	// Overall is the limits that the controller last saw.
	// +optional
	Overall corev1.ResourceList `json:"overall,omitempty"`
	// OverallUsed is the use over all clusters.
	// +optional
	OverallUsed corev1.ResourceList `json:"overallUsed,omitempty"`
	// AggregatedStatus is what each cluster with a static assignment reports, by name.
	// +optional
	// +listType=atomic
	AggregatedStatus []ClusterQuotaStatus `json:"aggregatedStatus,omitempty"`
}

// ClusterQuotaStatus is the status of one cluster's ResourceQuota.
type ClusterQuotaStatus struct {
	// ClusterName is the cluster.
	// +required
	ClusterName string `json:"clusterName"`
	// Hard is the limits that the cluster enforces.
	// +optional
	Hard corev1.ResourceList `json:"hard,omitempty"`
	// Used is the cluster's use of them.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`
}
