package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Cluster is a member of the fleet. Its name is a DNS label of at most 52 characters. "skein join" creates it, and
// deleting it removes from the member what Skein placed there.
type Cluster struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says how to reach the member, and where it is.
	// +required
	Spec ClusterSpec `json:"spec"`
	// Status is what was last seen of the member.
	// +optional
	Status ClusterStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterList is a list of Cluster objects.
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []Cluster `json:"items"`
}

// ClusterSpec says how to reach a member, and describes it to policies.
type ClusterSpec struct {
	// ID distinguishes the member from every other cluster, whatever its name: the UID of its kube-system namespace.
	// It changes only when a rebuilt member joins again.
	// +optional
	ID string `json:"id,omitempty"`
	// SyncMode says which side carries Works to the member.
	// +required
	SyncMode SyncMode `json:"syncMode"`
	// APIEndpoint is the https URL of the member's API server.
	// +optional
	APIEndpoint string `json:"apiEndpoint,omitempty"`
	// SecretRef names the Secret with which Skein reaches the member. It is on the host, in the namespace
	// skein-system, and has the keys token and caBundle.
	// +optional
	SecretRef *LocalSecretReference `json:"secretRef,omitempty"`
	// ImpersonatorSecretRef names the Secret whose token may impersonate users in the member. It is on the host,
	// in the namespace skein-system.
	// +optional
	ImpersonatorSecretRef *LocalSecretReference `json:"impersonatorSecretRef,omitempty"`
	// InsecureSkipTLSVerification accepts any certificate from the member, which lets whoever is in between read
	// Skein's credential.
	// +optional
	InsecureSkipTLSVerification *bool `json:"insecureSkipTLSVerification,omitempty"`
	// ProxyURL is the http, https or socks5 proxy through which the member is reached.
	// +optional
	ProxyURL string `json:"proxyURL,omitempty"`
	// ProxyHeader contains HTTP headers to send to that proxy. Several values of one header are separated by commas.
	// +optional
	ProxyHeader map[string]string `json:"proxyHeader,omitempty"`
	// Provider names who runs the member's machines. Policies can select and spread by it.
	// +optional
	Provider string `json:"provider,omitempty"`
	// Region is the member's region. Policies can select and spread by it.
	// +optional
	Region string `json:"region,omitempty"`
	// Zone is the member's only zone. It is deprecated in favour of zones, and cannot be set with them.
	// +optional
	Zone string `json:"zone,omitempty"`
	// Zones are the zones that the member spans. Policies can select and spread by them.
	// +optional
	// +listType=atomic
	Zones []string `json:"zones,omitempty"`
	// Taints repel templates whose placement does not tolerate them. NoSchedule keeps new ones away, and leaves
	// those that are there.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +listMapKey=effect
	Taints []corev1.Taint `json:"taints,omitempty"`
	// ResourceModels sort nodes into grades by their free resources. Skein stores them for tools that read them,
	// and schedules by the exact figures in status.nodePools.
	// +optional
	// +listType=atomic
	ResourceModels []ResourceModel `json:"resourceModels,omitempty"`
}

// SyncMode says which side carries Works to a member.
// +enum
type SyncMode string

const (
	// Push has Skein's controller call the member's API server.
	Push SyncMode = "Push"
	// Pull has an agent in the member fetch its Works.
	Pull SyncMode = "Pull"
)

// LocalSecretReference identifies a Secret on the host.
type LocalSecretReference struct {
	// Namespace is the Secret's namespace, which must be skein-system.
	// +required
	Namespace string `json:"namespace"`
	// Name is the Secret's name.
	// +required
	Name string `json:"name"`
}

// ResourceModel is one grade of node.
type ResourceModel struct {
	// Grade numbers the model. Higher grades have more free resources.
	// +required
	Grade int32 `json:"grade"`
	// Ranges bound the free resources of a node of this grade.
	// +required
	// +listType=atomic
	Ranges []ResourceModelRange `json:"ranges"`
}

// ResourceModelRange bounds one resource.
type ResourceModelRange struct {
	// Name is the resource, such as cpu or memory.
	// +required
	Name corev1.ResourceName `json:"name"`
	// Min is the least amount in the range.
	// +required
	Min resource.Quantity `json:"min"`
	// Max is the first amount above the range.
	// +required
	Max resource.Quantity `json:"max"`
}

// ClusterStatus is what was last seen of a member.
type ClusterStatus struct {
	// KubernetesVersion is the version of the member's API server.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// APIEnablements lists the kinds that the member serves. A template is placed only where its kind is served.
	// +optional
	// +listType=atomic
	APIEnablements []APIEnablement `json:"apiEnablements,omitempty"`
	// Conditions includes Ready, CompleteAPIEnablements, which is False while the list of served kinds is partial,
	// and whatever outside monitors add.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
	// NodeSummary counts the member's nodes.
	// +optional
	NodeSummary *NodeSummary `json:"nodeSummary,omitempty"`
	// ResourceSummary adds up the resources of the member's nodes and pods.
	// +optional
	ResourceSummary *ResourceSummary `json:"resourceSummary,omitempty"`
	// RemedyActions are the actions that the member's conditions call for, such as TrafficControl.
	// +optional
	// +listType=atomic
	RemedyActions []string `json:"remedyActions,omitempty"`
	// NodePools lists the free capacity of each ready, schedulable node, grouped by equal labels and taints. Skein only.
	// +optional
	// +listType=atomic
	NodePools []NodePool `json:"nodePools,omitempty"`
}

// APIEnablement lists the kinds that a member serves in one group and version.
type APIEnablement struct {
	// GroupVersion is the group and version, such as apps/v1.
	// +required
	GroupVersion string `json:"groupVersion"`
	// Resources are the kinds.
	// +optional
	// +listType=atomic
	Resources []APIResource `json:"resources,omitempty"`
}

// APIResource is a kind that a member serves.
type APIResource struct {
	// Name is the name of the kind in URLs, such as deployments.
	// +required
	Name string `json:"name"`
	// Kind is the kind, such as Deployment.
	// +required
	Kind string `json:"kind"`
}

// NodeSummary counts a member's nodes.
type NodeSummary struct {
	// TotalNum is the number of nodes.
	// +optional
	TotalNum int32 `json:"totalNum,omitempty"`
	// ReadyNum is the number of those that are Ready.
	// +optional
	ReadyNum int32 `json:"readyNum,omitempty"`
}

// ResourceSummary adds up a member's resources.
type ResourceSummary struct {
	// Allocatable is what the nodes offer to pods.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Allocating is what is requested by pods that are not yet on a node. A pod that no node could run, even an empty one, adds
	// only to the number of pods.
	// +optional
	Allocating corev1.ResourceList `json:"allocating,omitempty"`
	// Allocated is what is requested by pods on nodes.
	// +optional
	Allocated corev1.ResourceList `json:"allocated,omitempty"`
	// AllocatableModelings counts the nodes in each grade of spec.resourceModels.
	// +optional
	// +listType=atomic
	AllocatableModelings []AllocatableModeling `json:"allocatableModelings,omitempty"`
}

// AllocatableModeling counts the nodes of one grade.
type AllocatableModeling struct {
	// Grade is the number of the resource model.
	// +required
	Grade int32 `json:"grade"`
	// Count is the number of nodes.
	// +required
	Count int32 `json:"count"`
}

// NodePool is a set of nodes that a pod's node selector and tolerations cannot distinguish, except by hostname.
type NodePool struct {
	// Labels are the nodes' labels, without kubernetes.io/hostname.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are the nodes' taints.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`
	// Largest has, for each resource, the most that one of the nodes offers to pods.
	// +optional
	Largest corev1.ResourceList `json:"largest,omitempty"`
	// Nodes lists the free capacity of each node.
	// +optional
	// +listType=atomic
	Nodes []NodeRoom `json:"nodes,omitempty"`
}

// NodeRoom is the free capacity of one node.
type NodeRoom struct {
	// Hostname is the node's kubernetes.io/hostname label.
	// +optional
	Hostname string `json:"hostname,omitempty"`
	// Free is what the node offers, less what its pods request.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`
}
