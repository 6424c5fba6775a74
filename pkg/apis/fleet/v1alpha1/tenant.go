package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// +genclient
// +genclient:nonNamespaced
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Tenant gives some namespaces the clusters that they may use. Nothing of such a namespace reaches another cluster, whatever its
// policies say. A namespace in several Tenants has the clusters of them all.
type Tenant struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which namespaces get which clusters.
	// +required
	Spec TenantSpec `json:"spec"`
}

// TenantSpec says which namespaces get which clusters. It needs namespaces, a namespaceSelector, or both.
type TenantSpec struct {
	// Namespaces are the names of the Tenant's namespaces, which need not exist yet.
	// +optional
	// +listType=set
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceSelector adds the namespaces that have these labels in the fleet. An empty selector adds them all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Clusters are those that the namespaces may use. An empty affinity, {}, matches them all.
	// +required
	Clusters *policyv1alpha1.ClusterAffinity `json:"clusters"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// TenantList is a list of Tenant objects.
type TenantList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []Tenant `json:"items"`
}
