package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Remedy lists actions in the status.remedyActions of clusters for as long as their conditions match. Skein
// takes none of them: they are for other systems, such as a global load balancer.
type Remedy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which clusters get which actions, and when.
	// +required
	Spec RemedySpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RemedyList is a list of Remedy objects.
type RemedyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []Remedy `json:"items"`
}

// RemedySpec says which clusters get which actions, and when.
type RemedySpec struct {
	// ClusterAffinity limits the remedy to some clusters. Without it, it is for all.
	// +optional
	ClusterAffinity *ClusterAffinity `json:"clusterAffinity,omitempty"`
	// DecisionMatches make the remedy apply while any one of them matches. Without any, it always applies.
	// +optional
	// +listType=atomic
	DecisionMatches []DecisionMatch `json:"decisionMatches,omitempty"`
	// Actions are what is to be done, such as TrafficControl.
	// +optional
	// +listType=atomic
	Actions []string `json:"actions,omitempty"`
}

// ClusterAffinity names clusters.
type ClusterAffinity struct {
	// ClusterNames are the clusters' names.
	// +optional
	// +listType=atomic
	ClusterNames []string `json:"clusterNames,omitempty"`
}

// DecisionMatch is one cause for a remedy.
type DecisionMatch struct {
	// ClusterConditionMatch tests a condition of the cluster. Without it, the match always succeeds.
	// +optional
	ClusterConditionMatch *ClusterConditionRequirement `json:"clusterConditionMatch,omitempty"`
}

// ClusterConditionRequirement tests one condition. It never matches a cluster that lacks the condition.
type ClusterConditionRequirement struct {
	// ConditionType names the condition, such as ServiceDomainNameResolutionReady.
	// +required
	ConditionType string `json:"conditionType"`
	// Operator compares the condition's status with conditionStatus.
	// +required
	Operator ClusterConditionOperator `json:"operator"`
	// ConditionStatus is True, False or Unknown.
	// +required
	ConditionStatus metav1.ConditionStatus `json:"conditionStatus"`
}

// ClusterConditionOperator compares a condition's status with another.
// +enum
type ClusterConditionOperator string

const (
	// ClusterConditionEqual matches if the two are the same.
	ClusterConditionEqual ClusterConditionOperator = "Equal"
	// ClusterConditionNotEqual matches if they differ.
	ClusterConditionNotEqual ClusterConditionOperator = "NotEqual"
)
