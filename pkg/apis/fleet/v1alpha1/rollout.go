package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RolloutPolicy sends changes to templates of its namespace, and to their overrides, to the clusters in stages.
// The templates that it selects, and what they refer to, are added, edited and deleted together. Placement does not wait.
type RolloutPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which templates are rolled out, and how.
	// +required
	Spec RolloutSpec `json:"spec"`
	// Status says which revision each cluster is at.
	// +optional
	Status RolloutStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RolloutPolicyList is a list of RolloutPolicy objects.
type RolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []RolloutPolicy `json:"items"`
}

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterRolloutPolicy is a RolloutPolicy for cluster-scoped templates, and those of any namespace.
// It outranks every RolloutPolicy, so a namespace's editors cannot replace its stages with their own.
type ClusterRolloutPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which templates are rolled out, and how.
	// +required
	Spec RolloutSpec `json:"spec"`
	// Status says which revision each cluster is at.
	// +optional
	Status RolloutStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterRolloutPolicyList is a list of ClusterRolloutPolicy objects.
type ClusterRolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ClusterRolloutPolicy `json:"items"`
}

// RolloutSpec says which templates are rolled out, and how.
type RolloutSpec struct {
	// ResourceSelectors choose the templates. One that several policies select follows a ClusterRolloutPolicy
	// before a RolloutPolicy, then the closest selector (name, labels, kind), then the first policy by name.
	// +required
	// +listType=atomic
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors"`
	// Stages run in order. A cluster belongs to the first that matches it. Those in no stage go last, all at once.
	// +required
	// +listType=atomic
	Stages []RolloutStage `json:"stages"`
	// OnFailure says what happens when a cluster misses its deadline. The default is Halt.
	// +optional
	OnFailure RolloutFailureAction `json:"onFailure,omitempty"`
	// Paused stops the rollout from sending a new revision to any more clusters, and stops the deadlines.
	// +optional
	Paused *bool `json:"paused,omitempty"`
	// Retry makes the rollout try a failed revision again whenever this value changes. `skein rollout resume` raises it.
	// +optional
	Retry *int32 `json:"retry,omitempty"`
	// RevisionHistoryLimit is how many revisions are kept, from 1 to 100. The default is 10. The last good one,
	// and any that a cluster is at, are kept besides.
	// +optional
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// RolloutStage is a group of clusters that a revision must pass before it goes further.
type RolloutStage struct {
	// Name is a DNS label, and unique in the policy.
	// +required
	Name string `json:"name"`
	// Clusters chooses the stage's clusters. If it is not set, the stage takes all that no earlier one has.
	// +optional
	Clusters *policyv1alpha1.ClusterAffinity `json:"clusters,omitempty"`
	// MaxConcurrent is how many of the stage's clusters may be updating or soaking at once: a number, or a percentage that is
	// rounded down to no less than one. The default is 100%.
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`
	// SoakSeconds is how long each cluster must stay healthy without a break.
	// +optional
	SoakSeconds *int32 `json:"soakSeconds,omitempty"`
	// DeadlineSeconds is how long each cluster has to become healthy. A cluster that becomes unhealthy again while it soaks
	// gets soakSeconds more to recover. The default is 600.
	// +optional
	DeadlineSeconds *int32 `json:"deadlineSeconds,omitempty"`
	// RequireApproval keeps the stage from starting until someone approves it for the revision, through the
	// approval subresource.
	// +optional
	RequireApproval *bool `json:"requireApproval,omitempty"`
	// Checks are measured for each cluster when its soak begins, at intervals, and once more before it passes. A value out of
	// bounds, or a missing answer, fails the stage. There may be up to 10.
	// +optional
	// +listType=atomic
	Checks []RolloutCheck `json:"checks,omitempty"`
	// Window limits when the stage's clusters may be sent a new revision. A rollback does not wait for it.
	// +optional
	Window *RolloutWindow `json:"window,omitempty"`
}

// RolloutFailureAction says what happens when a rollout fails.
// +enum
type RolloutFailureAction string

const (
	// FailureHalt leaves every cluster at the revision that it has.
	FailureHalt RolloutFailureAction = "Halt"
	// FailureRollback returns every cluster to the last good revision. It edits no template.
	FailureRollback RolloutFailureAction = "Rollback"
)
