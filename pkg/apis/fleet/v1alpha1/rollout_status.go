package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The conditions of a rollout policy.
const (
	// RolloutConditionReady is true when the newest revision has reached every cluster. Its reason is the phase.
	RolloutConditionReady = "Ready"
	// RolloutConditionStalled is there only while the newest revision has failed, or cannot be worked out.
	RolloutConditionStalled = "Stalled"
	// RolloutConditionEmptyStages is there only while some stage has none of the templates' clusters.
	RolloutConditionEmptyStages = "EmptyStages"
	// RolloutConditionOverlapping is there only while another policy selects some of the same templates.
	RolloutConditionOverlapping = "Overlapping"
)

// RolloutFinalizer keeps a deleted policy until what its clusters run has been recorded. It is stored, so it must not change.
const RolloutFinalizer = GroupName + "/rollout"

// LastStage is what a status calls the clusters that are in no stage.
const LastStage = "(last)"

// RolloutStatus is the whole state of a rollout.
type RolloutStatus struct {
	// ObservedGeneration is the generation of the policy that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ObservedInputs is a digest of the templates and overrides that this status is about.
	// +optional
	ObservedInputs string `json:"observedInputs,omitempty"`
	// ObservedRetry is the value of spec.retry that was last acted on.
	// +optional
	ObservedRetry int32 `json:"observedRetry,omitempty"`
	// Baseline is the policy's resourceVersion when it was first seen. Templates that were stored before are its first revision.
	// +optional
	Baseline string `json:"baseline,omitempty"`
	// InheritedFrom is the UID of a deleted policy of this name, whose revisions and snapshots this one has taken over.
	// +optional
	InheritedFrom types.UID `json:"inheritedFrom,omitempty"`
	// Phase says how far the newest revision has come.
	// +optional
	Phase RolloutPhase `json:"phase,omitempty"`
	// Message says what the rollout waits for, or why it failed.
	// +optional
	Message string `json:"message,omitempty"`
	// Revision is the number of the newest revision.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// GoodRevision is the last revision that passed every stage. A cluster that is not listed in clusters gets it.
	// +optional
	GoodRevision int64 `json:"goodRevision,omitempty"`
	// RevertsTo is an earlier complete revision to which the newest one returns the templates, as after `helm rollback`.
	// +optional
	RevertsTo int64 `json:"revertsTo,omitempty"`
	// Undo asks for every cluster to return to a complete revision at once. Only the approval subresource sets it, and the
	// controller clears it.
	// +optional
	Undo *RolloutUndo `json:"undo,omitempty"`
	// Stage is the stage that is running, awaits approval or failed.
	// +optional
	Stage string `json:"stage,omitempty"`
	// StoppedAt is when the deadlines were stopped, because the rollout is paused or awaits approval.
	// +optional
	StoppedAt *metav1.Time `json:"stoppedAt,omitempty"`
	// Clusters are the clusters that have any of the templates, sorted by stage and then by name.
	// +optional
	// +listType=atomic
	Clusters []RolloutCluster `json:"clusters,omitempty"`
	// Approvals are those of the newest revision. Only the approval subresource adds to them.
	// +optional
	// +listType=atomic
	Approvals []RolloutApproval `json:"approvals,omitempty"`
	// History lists the revisions that are kept, oldest first.
	// +optional
	// +listType=atomic
	History []RolloutRevision `json:"history,omitempty"`
	// Conditions are Ready and, only while they are true, Stalled, EmptyStages and Overlapping.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RolloutPhase says how far a revision has come.
// +enum
type RolloutPhase string

const (
	// RolloutProgressing means that a stage is running.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutAwaitingApproval means that the next stage needs an approval.
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	// RolloutPaused means that spec.paused keeps the revision from going further.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutComplete means that the revision has passed every stage.
	RolloutComplete RolloutPhase = "Complete"
	// RolloutHalted means that the revision failed, and that clusters stay as they were then.
	RolloutHalted RolloutPhase = "Halted"
	// RolloutRolledBack means that the revision failed, and that clusters were sent the last good one.
	RolloutRolledBack RolloutPhase = "RolledBack"
	// RolloutBlocked means that a customization fails for one of the templates, so that nothing moves until that is mended.
	RolloutBlocked RolloutPhase = "Blocked"
	// RolloutReplaced is only in the history, and means that a newer revision came before this one ended.
	RolloutReplaced RolloutPhase = "Replaced"
)

// RolloutCluster is one cluster's part in a rollout.
type RolloutCluster struct {
	// Name is the cluster's name.
	// +required
	Name string `json:"name"`
	// Stage is the stage that the cluster belongs to.
	// +required
	Stage string `json:"stage"`
	// Revision is the revision that the cluster's copies are made from.
	// +required
	Revision int64 `json:"revision"`
	// Phase says how far the cluster has come with the newest revision.
	// +required
	Phase RolloutClusterPhase `json:"phase"`
	// Result is how the cluster had fared with the newest revision when that failed. It outlasts a rollback, and is cleared by a
	// retry or a newer revision.
	// +optional
	Result RolloutClusterResult `json:"result,omitempty"`
	// Message says what keeps the cluster from being healthy, or from being updated.
	// +optional
	Message string `json:"message,omitempty"`
	// DeadlineFrom is when the cluster's deadline began to run, moved forward by any time for which the deadlines were stopped.
	// +optional
	DeadlineFrom *metav1.Time `json:"deadlineFrom,omitempty"`
	// HealthySince is when the cluster's soak began.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`
	// Relapsed is true if the cluster became unhealthy during a soak.
	// +optional
	Relapsed bool `json:"relapsed,omitempty"`
}

// RolloutClusterPhase says how far a cluster has come with the newest revision.
// +enum
type RolloutClusterPhase string

const (
	// ClusterWaiting means that the cluster keeps an earlier revision.
	ClusterWaiting RolloutClusterPhase = "Waiting"
	// ClusterUpdating means that the cluster has been sent the revision, and is not healthy.
	ClusterUpdating RolloutClusterPhase = "Updating"
	// ClusterSoaking means that the cluster is healthy, and has yet to stay so for long enough.
	ClusterSoaking RolloutClusterPhase = "Soaking"
	// ClusterUpdated means that the cluster has passed.
	ClusterUpdated RolloutClusterPhase = "Updated"
	// ClusterSkipped means that the revision changes nothing there, or that its copies are being evicted.
	ClusterSkipped RolloutClusterPhase = "Skipped"
)

// RolloutClusterResult is how a cluster fared with a revision that failed.
// +enum
type RolloutClusterResult string

const (
	// ClusterPassed means that the cluster was healthy with the revision, and had soaked.
	ClusterPassed RolloutClusterResult = "Passed"
	// ClusterFailed means that the revision failed in this cluster.
	ClusterFailed RolloutClusterResult = "Failed"
	// ClusterInterrupted means that the cluster had the revision, and had not passed when that failed in another.
	ClusterInterrupted RolloutClusterResult = "Interrupted"
)

// RolloutApproval lets one revision into one stage.
type RolloutApproval struct {
	// Revision must be the newest.
	// +required
	Revision int64 `json:"revision"`
	// Stage must be one that requires approval.
	// +required
	Stage string `json:"stage"`
	// User gave the approval. The server sets it.
	// +optional
	User string `json:"user,omitempty"`
	// Time is when the approval was given. The server sets it.
	// +optional
	Time metav1.Time `json:"time,omitzero"`
}

// RolloutUndo returns every cluster to an earlier revision, with no stage or approval.
type RolloutUndo struct {
	// Revision must be in the history, and have completed.
	// +required
	Revision int64 `json:"revision"`
	// User asked for it. The server sets it.
	// +optional
	User string `json:"user,omitempty"`
}

// RolloutRevision is one entry of the history. Its content is in RolloutSnapshots.
type RolloutRevision struct {
	// Revision is its number.
	// +required
	Revision int64 `json:"revision"`
	// Time is when it was recorded.
	// +required
	Time metav1.Time `json:"time"`
	// Phase is how it ended or, for the newest, how far it has come.
	// +required
	Phase RolloutPhase `json:"phase"`
	// Changes names the templates whose copies it changed.
	// +optional
	Changes string `json:"changes,omitempty"`
	// Approvals are those that it was given.
	// +optional
	// +listType=atomic
	Approvals []RolloutApproval `json:"approvals,omitempty"`
}
