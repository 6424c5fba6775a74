package v1alpha2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceBinding records where one namespaced template is placed, and how its copies fare. Skein writes it.
// Find a template's binding by spec.resource: a name that would be too long or is taken ends in a hash.
type ResourceBinding struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec contains the template's needs, the settings of its policy, and the chosen clusters.
	// +required
	Spec ResourceBindingSpec `json:"spec"`
	// Status is the outcome of scheduling, and what each member reports.
	// +optional
	Status ResourceBindingStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceBindingList is a list of ResourceBinding objects.
type ResourceBindingList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ResourceBinding `json:"items"`
}

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterResourceBinding records where one cluster-scoped template is placed, and how its copies fare. Skein
// writes it. Find a template's binding by spec.resource: a name that would be too long or is taken ends in a hash.
type ClusterResourceBinding struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec contains the template's needs, the settings of its policy, and the chosen clusters.
	// +required
	Spec ResourceBindingSpec `json:"spec"`
	// Status is the outcome of scheduling, and what each member reports.
	// +optional
	Status ResourceBindingStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterResourceBindingList is a list of ClusterResourceBinding objects.
type ClusterResourceBindingList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ClusterResourceBinding `json:"items"`
}

// ResourceBindingSpec is the input and the result of scheduling one template.
type ResourceBindingSpec struct {
	// Resource is the template.
	// +required
	Resource ObjectReference `json:"resource"`
	// PropagateDeps sends what the template refers to wherever the template goes.
	// +optional
	PropagateDeps bool `json:"propagateDeps,omitempty"`
	// ReplicaRequirements says what one replica needs of a cluster.
	// +optional
	ReplicaRequirements *ReplicaRequirements `json:"replicaRequirements,omitempty"`
	// Replicas is the number of replicas that the template asks for. It is absent for kinds without replicas.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// Components describe a template that runs several kinds of pod.
	// +optional
	// +listType=map
	// +listMapKey=name
	Components []Component `json:"components,omitempty"`
	// Clusters are the chosen clusters and their shares. The scheduler writes them.
	// +optional
	// +listType=atomic
	Clusters []TargetCluster `json:"clusters,omitempty"`
	// Placement is the claiming policy's placement. It is absent if no policy claims the template, as when it is propagated
	// only as a dependency.
	// +optional
	Placement *policyv1alpha1.Placement `json:"placement,omitempty"`
	// GracefulEvictionTasks are the clusters that the template is leaving, in which its old copy still runs.
	// A cluster that is also in spec.clusters is losing only a part of its share.
	// +optional
	// +listType=map
	// +listMapKey=fromCluster
	GracefulEvictionTasks []GracefulEvictionTask `json:"gracefulEvictionTasks,omitempty"`
	// RequiredBy lists the bindings whose templates depend on this one. It goes to their clusters too.
	// +optional
	// +listType=atomic
	RequiredBy []BindingSnapshot `json:"requiredBy,omitempty"`
	// SchedulerName names the scheduler that writes clusters.
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`
	// Failover is the claiming policy's failover behaviour.
	// +optional
	Failover *policyv1alpha1.FailoverBehavior `json:"failover,omitempty"`
	// ConflictResolution says what happens when a member already has an object of the same name that Skein does
	// not manage. Defaults to Abort.
	// +optional
	// +default="Abort"
	ConflictResolution policyv1alpha1.ConflictResolution `json:"conflictResolution,omitempty"`
	// RescheduleTriggeredAt, when later than status.lastScheduledTime, asks for the template to be scheduled
	// afresh, without regard to where it is now.
	// +optional
	RescheduleTriggeredAt *metav1.Time `json:"rescheduleTriggeredAt,omitempty"`
	// Suspension suspends scheduling, or the creation and update of copies.
	// +optional
	Suspension *Suspension `json:"suspension,omitempty"`
	// PreserveResourcesOnDeletion leaves the copies in the members, no longer managed, when the template is deleted.
	// +optional
	PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion,omitempty"`
	// SchedulePriority orders this binding among others that wait to be scheduled.
	// +optional
	SchedulePriority *SchedulePriority `json:"schedulePriority,omitempty"`
	// WorkloadAffinityGroups are the groups that the template is in under its placement's workloadAffinity.
	// +optional
	WorkloadAffinityGroups *WorkloadAffinityGroups `json:"workloadAffinityGroups,omitempty"`
	// StatusAggregation is the claiming policy's choice of how the copies' counts become the template's. Skein only.
	// +optional
	StatusAggregation policyv1alpha1.StatusAggregation `json:"statusAggregation,omitempty"`
	// WithdrawOnDeletion removes the copies when the claiming policy is deleted and no other matches. Skein only.
	// +optional
	WithdrawOnDeletion bool `json:"withdrawOnDeletion,omitempty"`
	// DriftPolicy is the claiming policy's choice of what happens to a copy that is changed in its member. Skein only.
	// +optional
	DriftPolicy policyv1alpha1.DriftPolicy `json:"driftPolicy,omitempty"`
	// CreateOnlyFields are the claiming policy's list of fields that are left to the member once a copy exists. Skein only.
	// +optional
	// +listType=atomic
	CreateOnlyFields []string `json:"createOnlyFields,omitempty"`
	// OnImmutableChange is the claiming policy's choice of what happens to a copy that cannot take an edit. Skein only.
	// +optional
	OnImmutableChange policyv1alpha1.ImmutableChangeAction `json:"onImmutableChange,omitempty"`
	// DisruptionBudget is the claiming policy's limit on the clusters that Skein's moves may make unavailable. Skein only.
	// +optional
	DisruptionBudget *policyv1alpha1.DisruptionBudget `json:"disruptionBudget,omitempty"`
}

// ObjectReference identifies a template.
type ObjectReference struct {
	// APIVersion is the template's group and version.
	// +required
	APIVersion string `json:"apiVersion"`
	// Kind is the template's kind.
	// +required
	Kind string `json:"kind"`
	// Namespace is the template's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the template's name.
	// +required
	Name string `json:"name"`
	// UID distinguishes the template from an earlier one of the same name.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// ResourceVersion is the version of the template from which this binding was made.
	// +optional
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// ReplicaRequirements says what one replica needs.
type ReplicaRequirements struct {
	// NodeClaim says on which nodes a replica can run.
	// +optional
	NodeClaim *NodeClaim `json:"nodeClaim,omitempty"`
	// ResourceRequest is what a replica requests.
	// +optional
	ResourceRequest corev1.ResourceList `json:"resourceRequest,omitempty"`
	// Namespace is the namespace in which a replica runs.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// PriorityClassName is the priority class of a replica's pod.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// NodeClaim says on which nodes a pod can run.
type NodeClaim struct {
	// HardNodeAffinity is the pod's required node affinity.
	// +optional
	HardNodeAffinity *corev1.NodeSelector `json:"hardNodeAffinity,omitempty"`
	// NodeSelector contains labels that the node must have.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations are the pod's tolerations of node taints.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// Component is one kind of pod in a template that runs several.
type Component struct {
	// Name distinguishes the component from the template's others, in at most 32 characters.
	// +required
	Name string `json:"name"`
	// Replicas is the number of the component's pods.
	// +required
	Replicas int32 `json:"replicas"`
	// ReplicaRequirements says what one of those pods needs.
	// +optional
	ReplicaRequirements *ComponentReplicaRequirements `json:"replicaRequirements,omitempty"`
}

// ComponentReplicaRequirements says what one pod of a component needs.
type ComponentReplicaRequirements struct {
	// NodeClaim says on which nodes the pod can run.
	// +optional
	NodeClaim *NodeClaim `json:"nodeClaim,omitempty"`
	// ResourceRequest is what the pod requests.
	// +optional
	ResourceRequest corev1.ResourceList `json:"resourceRequest,omitempty"`
	// PriorityClassName is the pod's priority class.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
}

// TargetCluster is a chosen cluster and its share.
type TargetCluster struct {
	// Name is the cluster's name.
	// +required
	Name string `json:"name"`
	// Replicas is the number of replicas that the cluster runs. It is absent for kinds without replicas.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// Components are the cluster's shares of a template that runs several kinds of pod.
	// +optional
	// +listType=atomic
	Components []TargetComponent `json:"components,omitempty"`
}

// TargetComponent is a cluster's share of one component.
type TargetComponent struct {
	// Name is the component's name.
	// +required
	Name string `json:"name"`
	// Replicas is the number of the component's pods that the cluster runs.
	// +required
	Replicas int32 `json:"replicas"`
}

// GracefulEvictionTask keeps a template's old copy in a cluster until it is safe to remove.
type GracefulEvictionTask struct {
	// FromCluster is the cluster that the template is leaving.
	// +required
	FromCluster string `json:"fromCluster"`
	// PurgeMode says when the old copy is removed.
	// +optional
	PurgeMode policyv1alpha1.PurgeMode `json:"purgeMode,omitempty"`
	// Replicas is the share that the cluster had.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// Reason is the cause of the eviction, as one CamelCase word of at most 32 characters.
	// +required
	Reason string `json:"reason"`
	// Message explains the eviction to a person, in at most 1024 characters.
	// +optional
	Message string `json:"message,omitempty"`
	// Producer names the controller that asked for the eviction.
	// +required
	Producer string `json:"producer"`
	// GracePeriodSeconds is the longest that the old copy waits for the new ones to be healthy.
	// +optional
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`
	// SuppressDeletion keeps the old copy for as long as it is true. Set it to false to have the copy removed.
	// +optional
	SuppressDeletion *bool `json:"suppressDeletion,omitempty"`
	// PreservedLabelState contains labels for the replacement, read from the old copy's status.
	// +optional
	PreservedLabelState map[string]string `json:"preservedLabelState,omitempty"`
	// CreationTimestamp is when the eviction, and so its grace period, began. It is absent while the
	// template has nowhere to go, and the old copy then stays whatever the purge mode.
	// +optional
	CreationTimestamp *metav1.Time `json:"creationTimestamp,omitempty"`
	// ClustersBeforeFailover are the clusters that had the template when the eviction began.
	// +optional
	// +listType=atomic
	ClustersBeforeFailover []string `json:"clustersBeforeFailover,omitempty"`
}

// BindingSnapshot is another binding and its clusters.
type BindingSnapshot struct {
	// Namespace is that binding's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is that binding's name.
	// +required
	Name string `json:"name"`
	// Clusters are where that binding's template is placed.
	// +optional
	// +listType=atomic
	Clusters []TargetCluster `json:"clusters,omitempty"`
}

// Suspension suspends a binding's scheduling or its changes to members.
type Suspension struct {
	policyv1alpha1.Suspension `json:",inline"`
	// Scheduling keeps the binding from being scheduled, for example until a queueing system admits it.
	// +optional
	Scheduling bool `json:"scheduling,omitempty"`
}

// SchedulePriority is a binding's place in the scheduling queue.
type SchedulePriority struct {
	// Priority is the value of the policy's priority class. Higher goes first. Defaults to 0.
	// +optional
	// +default=0
	Priority int32 `json:"priority"`
}

// WorkloadAffinityGroups names the groups that a template is in, each as a label's key=value.
type WorkloadAffinityGroups struct {
	// AffinityGroup is the group that the template stays with.
	// +optional
	AffinityGroup string `json:"affinityGroup,omitempty"`
	// AntiAffinityGroup is the group that the template stays away from.
	// +optional
	AntiAffinityGroup string `json:"antiAffinityGroup,omitempty"`
}

// ResourceBindingStatus is the outcome of scheduling and applying a template.
type ResourceBindingStatus struct {
	// SchedulerObservedGeneration is the generation of the binding that the scheduler last saw.
	// +optional
	SchedulerObservedGeneration int64 `json:"schedulerObservedGeneration,omitempty"`
	// SchedulerObservingAffinityName is the group of the placement's clusterAffinities that is in use.
	// +optional
	SchedulerObservingAffinityName string `json:"schedulerObservingAffinityName,omitempty"`
	// LastScheduledTime is when the template was last scheduled with success.
	// +optional
	LastScheduledTime *metav1.Time `json:"lastScheduledTime,omitempty"`
	// TemplateGeneration is the metadata.generation of the template that FullyApplied and aggregatedStatus speak of. It is absent
	// for a kind that has none, such as ConfigMap. Skein only.
	// +optional
	TemplateGeneration int64 `json:"templateGeneration,omitempty"`
	// TemplateRevision is an opaque digest of that template, which changes with every edit of any kind. Skein only.
	// +optional
	TemplateRevision string `json:"templateRevision,omitempty"`
	// Conditions includes Scheduled, and FullyApplied, which is True while every chosen cluster has the template as it is now.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
	// AggregatedStatus is what each member reports of its copy.
	// +optional
	// +listType=map
	// +listMapKey=clusterName
	AggregatedStatus []AggregatedStatusItem `json:"aggregatedStatus,omitempty"`
	// AwaitedClusters are those that the template fails back to once they have recovered. Skein only.
	// +optional
	// +listType=map
	// +listMapKey=name
	AwaitedClusters []AwaitedCluster `json:"awaitedClusters,omitempty"`

	// RetainedCopies are the copies that stay in clusters where the template is no longer placed. Skein only.
	// +optional
	// +listType=map
	// +listMapKey=clusterName
	RetainedCopies []RetainedCopy `json:"retainedCopies,omitempty"`

	// WithheldCopies are the copies that cannot be made or sent at present. Their clusters keep what they have. Skein only.
	// +optional
	// +listType=map
	// +listMapKey=clusterName
	WithheldCopies []WithheldCopy `json:"withheldCopies,omitempty"`
}

// WithheldCopy is a copy that its cluster is not sent, because an override fails, a dependency is missing there, or the
// cluster is outside the namespace's Tenant.
type WithheldCopy struct {
	// ClusterName is the member's name.
	// +required
	ClusterName string `json:"clusterName"`

	// Reason is the cause, as one CamelCase word.
	// +required
	Reason string `json:"reason"`

	// Message explains the cause to a person.
	// +optional
	Message string `json:"message,omitempty"`
}

// RetainedCopy is a copy that stays in a cluster where its template is no longer placed. It gets no edits.
type RetainedCopy struct {
	// ClusterName is the member's name.
	// +required
	ClusterName string `json:"clusterName"`

	// Message says why the copy stays.
	// +optional
	Message string `json:"message,omitempty"`
}

// AwaitedCluster is a cluster that a taint or an outage has kept a template from.
type AwaitedCluster struct {
	// Name is the cluster's name.
	// +required
	Name string `json:"name"`
	// HealthySince is when the cluster was seen to have recovered. It is absent until then.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`
}

// AggregatedStatusItem is the state of one member's copy.
type AggregatedStatusItem struct {
	// ClusterName is the member's name.
	// +required
	ClusterName string `json:"clusterName"`
	// Status is the copy's status, or the part of it that matters for its kind.
	// +optional
	Status *runtime.RawExtension `json:"status,omitempty"`
	// Applied is true while the member has the template as it is now, with the cluster's present share.
	// +optional
	Applied bool `json:"applied,omitempty"`
	// AppliedReason says why the copy is not applied, as one CamelCase word. Skein only.
	// +optional
	AppliedReason string `json:"appliedReason,omitempty"`
	// AppliedMessage says why the copy is not applied.
	// +optional
	AppliedMessage string `json:"appliedMessage,omitempty"`
	// Health says whether the copy works. A copy that works, but is not the one that the cluster should have, is Unknown.
	// +optional
	Health ResourceHealth `json:"health,omitempty"`
	// HealthReason says why the copy is not healthy, as one CamelCase word such as ImagePullBackOff. Skein only.
	// +optional
	HealthReason string `json:"healthReason,omitempty"`
	// HealthMessage explains that to a person. Skein only.
	// +optional
	HealthMessage string `json:"healthMessage,omitempty"`
	// UnhealthySince is when health last became Unhealthy, and is absent unless it is. Skein only.
	// +optional
	UnhealthySince *metav1.Time `json:"unhealthySince,omitempty"`
	// ObservedGeneration is the generation of the binding that the copy reflects. It is set only while there are eviction tasks
	// or a disruption budget, which must not rely on a health that was reported for an earlier share. Skein only.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Drift is the copy's latest drift, without the values, which are on its Work. Skein only.
	// +optional
	Drift *Drift `json:"drift,omitempty"`
}

// ResourceHealth says whether a copy works.
// +enum
type ResourceHealth string

const (
	// ResourceHealthy means that the copy is up to date and works.
	ResourceHealthy ResourceHealth = "Healthy"
	// ResourceUnhealthy means that the copy is rolling out or has failed.
	ResourceUnhealthy ResourceHealth = "Unhealthy"
	// ResourceUnknown means that the copy's health could not be learnt.
	ResourceUnknown ResourceHealth = "Unknown"
)
