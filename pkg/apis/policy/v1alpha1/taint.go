package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterTaintPolicy adds and removes taints as the conditions of clusters change. Deleting it leaves the
// taints where they are.
type ClusterTaintPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which clusters get which taints, and when.
	// +required
	Spec ClusterTaintPolicySpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterTaintPolicyList is a list of ClusterTaintPolicy objects.
type ClusterTaintPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ClusterTaintPolicy `json:"items"`
}

// ClusterTaintPolicySpec says which clusters get which taints, and when.
type ClusterTaintPolicySpec struct {
	// TargetClusters limits the policy to some clusters. Without it, it is for all.
	// +optional
	TargetClusters *ClusterAffinity `json:"targetClusters,omitempty"`
	// AddOnConditions add the taints when all of them match. Without any, the policy adds nothing. Adding wins
	// over removing, also between policies.
	// +optional
	// +listType=atomic
	AddOnConditions []MatchCondition `json:"addOnConditions,omitempty"`
	// RemoveOnConditions remove the taints when all of them match. Without any, the policy removes nothing.
	// +optional
	// +listType=atomic
	RemoveOnConditions []MatchCondition `json:"removeOnConditions,omitempty"`
	// Taints are identified by key and effect. At least one is needed.
	// +required
	// +listType=atomic
	Taints []Taint `json:"taints"`
}

// MatchCondition tests one condition. It never matches a cluster that lacks the condition.
type MatchCondition struct {
	// ConditionType names the condition, such as Ready.
	// +required
	ConditionType string `json:"conditionType"`
	// Operator compares the condition's status with statusValues.
	// +required
	Operator MatchConditionOperator `json:"operator"`
	// StatusValues are some of True, False and Unknown.
	// +required
	// +listType=atomic
	StatusValues []metav1.ConditionStatus `json:"statusValues"`
}

// MatchConditionOperator compares a condition's status with a list.
// +enum
type MatchConditionOperator string

const (
	// MatchConditionIn matches if the status is listed.
	MatchConditionIn MatchConditionOperator = "In"
	// MatchConditionNotIn matches if the status is not listed.
	MatchConditionNotIn MatchConditionOperator = "NotIn"
)

// Taint is a cluster's taint, without the time at which it was added.
type Taint struct {
	// Key is the taint's key.
	// +required
	Key string `json:"key"`
	// Value is the taint's value.
	// +optional
	Value string `json:"value,omitempty"`
	// Effect is NoSchedule, which keeps new workloads away, or NoExecute, which also evicts those that are there.
	// +required
	Effect corev1.TaintEffect `json:"effect"`
}
