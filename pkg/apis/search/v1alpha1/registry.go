package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Both annotations are on each object that a search returns, and name the cluster that has it. Karmada's clients read either.
const (
	CachedFromAnnotation = "resource.karmada.io/cached-from-cluster"
	ClusterAnnotation    = "cluster.karmada.io/name"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceRegistry names objects in members, whoever made them, that the hub may cache. Whoever may use search or proxying can read
// them all, whatever the members' own RBAC says.
type ResourceRegistry struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which kinds are cached, and from which clusters.
	// +required
	Spec ResourceRegistrySpec `json:"spec"`
	// Status is for other controllers. Skein reports a cluster that it cannot read in a warning on each answer.
	// +optional
	Status ResourceRegistryStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceRegistryList is a list of ResourceRegistry objects.
type ResourceRegistryList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ResourceRegistry `json:"items"`
}

// ResourceRegistrySpec says which kinds are cached, and from which clusters.
type ResourceRegistrySpec struct {
	// TargetCluster chooses the clusters. An empty one chooses all.
	// +required
	TargetCluster policyv1alpha1.ClusterAffinity `json:"targetCluster"`
	// ResourceSelectors name the kinds.
	// +required
	// +listType=atomic
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// BackendStore must be left out or empty. Skein caches in memory only.
	// +optional
	BackendStore *BackendStoreConfig `json:"backendStore,omitempty"`
}

// ResourceSelector names one kind.
type ResourceSelector struct {
	// APIVersion is the kind's group and version, such as apps/v1.
	// +required
	APIVersion string `json:"apiVersion"`
	// Kind is the kind, such as Deployment.
	// +required
	Kind string `json:"kind"`
	// Namespace limits a namespaced kind to one namespace. Without it, all are cached.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// BackendStoreConfig names a store outside the hub.
type BackendStoreConfig struct {
	// OpenSearch is refused.
	// +optional
	OpenSearch *OpenSearchConfig `json:"openSearch,omitempty"`
}

// OpenSearchConfig says how to reach an OpenSearch cluster.
type OpenSearchConfig struct {
	// Addresses are its URLs.
	// +required
	// +listType=atomic
	Addresses []string `json:"addresses"`
	// SecretRef names the Secret with its credentials.
	// +required
	SecretRef clusterv1alpha1.LocalSecretReference `json:"secretRef"`
}

// ResourceRegistryStatus is what other controllers report of a registry.
type ResourceRegistryStatus struct {
	// Conditions are their observations.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
