package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// PropagationPolicy sends templates of its own namespace to member clusters. One policy claims a template, and
// any matching PropagationPolicy is preferred to a ClusterPropagationPolicy.
type PropagationPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which templates the policy selects and where they go.
	// +required
	Spec PropagationSpec `json:"spec"`
	// Status says which templates the policy claims, and which it lost to another. Skein only.
	// +optional
	Status PropagationStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// PropagationPolicyList is a list of PropagationPolicy objects.
type PropagationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []PropagationPolicy `json:"items"`
}

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterPropagationPolicy sends templates to member clusters. It selects cluster-scoped templates, and those of
// any namespace.
type ClusterPropagationPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which templates the policy selects and where they go.
	// +required
	Spec PropagationSpec `json:"spec"`
	// Status says which templates the policy claims, and which it lost to another. Skein only.
	// +optional
	Status PropagationStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterPropagationPolicyList is a list of ClusterPropagationPolicy objects.
type ClusterPropagationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ClusterPropagationPolicy `json:"items"`
}

// PropagationSpec selects templates and says where and how they are placed.
type PropagationSpec struct {
	// ResourceSelectors choose the templates. A template is selected if any one of them matches it.
	// At least one is needed.
	// +required
	// +listType=atomic
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// Association is deprecated and has no effect, as in Karmada. Use propagateDeps.
	// +optional
	Association *bool `json:"association,omitempty"`
	// PropagateDeps sends what a template refers to wherever the template goes: the ConfigMaps, Secrets,
	// PersistentVolumeClaims and ServiceAccount of a pod spec, and the TLS Secrets of an Ingress.
	// +optional
	PropagateDeps *bool `json:"propagateDeps,omitempty"`
	// Placement chooses the clusters and shares out the replicas. If it is empty, every cluster gets a whole
	// copy, also those that join later.
	// +optional
	Placement Placement `json:"placement,omitempty"`
	// Priority ranks the policies of one kind that match an unclaimed template: the highest claims it. At equal
	// priority the closest selector wins (name, then labels, then kind alone), and then the first name in
	// alphabetical order. Defaults to 0.
	// +optional
	// +default=0
	Priority int32 `json:"priority"`
	// Preemption says whether this policy takes templates that another already claims. Always needs a name in
	// every resource selector. Defaults to Never.
	// +optional
	// +default="Never"
	Preemption PreemptionBehavior `json:"preemption,omitempty"`
	// DependentOverrides names override policies that must exist before anything is propagated, so that no
	// member ever runs a copy without them.
	// +optional
	// +listType=atomic
	DependentOverrides []string `json:"dependentOverrides,omitempty"`
	// SchedulerName names the scheduler that places the templates. Under any name but the default, Skein leaves
	// each binding's spec.clusters for that scheduler to write. It cannot be changed.
	// Defaults to default-scheduler.
	// +optional
	// +default="default-scheduler"
	SchedulerName string `json:"schedulerName,omitempty"`
	// Failover says how workloads leave a cluster in which they fail.
	// +optional
	Failover *FailoverBehavior `json:"failover,omitempty"`
	// ConflictResolution says what happens when a member already has an object of the same name that Skein does
	// not manage. A template's work.karmada.io/conflict-resolution annotation outranks it. Defaults to Abort.
	// +optional
	// +default="Abort"
	ConflictResolution ConflictResolution `json:"conflictResolution,omitempty"`
	// ActivationPreference says when an edit of this policy reaches the templates that it claims. If it is
	// empty, that is at once.
	// +optional
	ActivationPreference ActivationPreference `json:"activationPreference,omitempty"`
	// Suspension suspends the creation and update of copies. Deletions still go through.
	// +optional
	Suspension *Suspension `json:"suspension,omitempty"`
	// PreserveResourcesOnDeletion leaves the copies in the members, no longer managed, when their template is
	// deleted.
	// +optional
	PreserveResourcesOnDeletion *bool `json:"preserveResourcesOnDeletion,omitempty"`
	// SchedulePriority orders these templates among others that wait to be scheduled.
	// +optional
	SchedulePriority *SchedulePriority `json:"schedulePriority,omitempty"`
	// StatusAggregation says how the copies' counts become the template's. If it is empty they are summed,
	// except that a duplicated template managed by Helm or Flux reports its weakest member's. Skein only.
	// +optional
	StatusAggregation StatusAggregation `json:"statusAggregation,omitempty"`
	// WithdrawOnDeletion removes the copies from the members when this policy is deleted and no other matches
	// their template. Otherwise they keep running, and stop following edits. Skein only.
	// +optional
	WithdrawOnDeletion *bool `json:"withdrawOnDeletion,omitempty"`
	// DriftPolicy says what happens to a copy that is changed or deleted in its member. If it is empty, that is
	// Repair. Either way the drift is recorded. Skein only.
	// +optional
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`
	// CreateOnlyFields are set when a copy is created, and then left to the member: Skein neither updates nor repairs
	// them. Each is a JSON pointer, such as /spec/replicas, in which * stands for every item of a list. Skein only.
	// +optional
	// +listType=atomic
	CreateOnlyFields []string `json:"createOnlyFields,omitempty"`
	// OnImmutableChange says what happens to a copy that cannot take an edit, because a field is immutable. If it is
	// empty, that is Report. Skein only.
	// +optional
	OnImmutableChange ImmutableChangeAction `json:"onImmutableChange,omitempty"`
	// DisruptionBudget limits how many clusters of each template Skein's own moves may make unavailable. Skein only.
	// +optional
	DisruptionBudget *DisruptionBudget `json:"disruptionBudget,omitempty"`
}

// ResourceSelector matches templates of one kind or of many: by name, by label, by Helm release, or all of them.
type ResourceSelector struct {
	// APIVersion is the templates' group and version, such as apps/v1, or "*" for every group (Skein only).
	// It is required unless helmRelease is set, and then defaults to "*".
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the templates' kind, such as Deployment, or "*" for every kind, those installed later included (Skein only).
	// It is required unless helmRelease is set, and then defaults to "*".
	// +optional
	Kind string `json:"kind,omitempty"`
	// Namespace limits the match to one namespace. In a namespaced policy it defaults to the policy's own, and
	// can be no other. In a cluster-scoped policy, empty means every namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name limits the match to the template of this name. If it is set, labelSelector is ignored.
	// +optional
	Name string `json:"name,omitempty"`
	// LabelSelector limits the match to templates with these labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// HelmRelease limits the match to the objects and hooks of the Helm release of this name. A propagation policy also sends
	// the chart's crds/ along with them. In a cluster-scoped policy, namespace then takes in the cluster-scoped objects of the
	// release that is installed there. Skein only.
	// +optional
	HelmRelease string `json:"helmRelease,omitempty"`
	// HostObjects lets the selector of a propagation policy claim the host's objects that are labelled as templates, without
	// naming them. Whoever may write such an object on the host can then run it in the members. Skein only.
	// +optional
	HostObjects bool `json:"hostObjects,omitempty"`
	// Exclude takes out of this selector's match the templates that any of these describes. Skein only.
	// +optional
	// +listType=atomic
	Exclude []ResourceExclusion `json:"exclude,omitempty"`
}

// ResourceExclusion describes the templates that have all that it sets. It must set something. Skein only.
type ResourceExclusion struct {
	// APIVersion is the templates' group and version, such as apps/v1. The version is ignored.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the templates' kind, such as Secret.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Namespace is the templates' namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the templates' name.
	// +optional
	Name string `json:"name,omitempty"`
	// LabelSelector matches the templates' labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// Wildcard stands for every group or every kind, as a selector's apiVersion or kind.
const Wildcard = "*"

// PreemptionBehavior says whether a policy takes templates from other policies.
// +enum
type PreemptionBehavior string

const (
	// PreemptAlways takes a template from a policy of the same kind and a lower priority. A PropagationPolicy also takes from a ClusterPropagationPolicy of any priority.
	PreemptAlways PreemptionBehavior = "Always"
	// PreemptNever claims only templates that no other policy has claimed.
	PreemptNever PreemptionBehavior = "Never"
)

// ConflictResolution says what to do about an unmanaged object that has a copy's name.
// +enum
type ConflictResolution string

const (
	// ConflictAbort leaves the member's object alone and reports the conflict.
	ConflictAbort ConflictResolution = "Abort"
	// ConflictOverwrite adopts the member's object in place.
	ConflictOverwrite ConflictResolution = "Overwrite"
	// ConflictAdoptIfIdentical adopts the member's object only if that changes none of its fields, and otherwise reports which differ. Skein only.
	ConflictAdoptIfIdentical ConflictResolution = "AdoptIfIdentical"
)

// DriftPolicy says what to do about a copy that was changed or deleted in its member.
// +enum
type DriftPolicy string

const (
	// DriftRepair puts the copy right at once.
	DriftRepair DriftPolicy = "Repair"
	// DriftReport leaves the copy as it is until the manifest for its cluster next changes.
	DriftReport DriftPolicy = "Report"
)

// ImmutableChangeAction says what to do about a copy that cannot take an edit, because a field is immutable.
// +enum
type ImmutableChangeAction string

const (
	// ImmutableChangeReport leaves the copy as it is, and reports the field.
	ImmutableChangeReport ImmutableChangeAction = "Report"
	// ImmutableChangeRecreate deletes the copy and creates it again. Data, namespaces, CRDs and what runs only once are never recreated.
	ImmutableChangeRecreate ImmutableChangeAction = "Recreate"
)

// ActivationPreference says when a policy edit takes effect.
// +enum
type ActivationPreference string

// LazyActivation applies a policy edit to each template when that template next changes.
const LazyActivation ActivationPreference = "Lazy"

// StatusAggregation says how the counts in the copies' statuses are combined.
// +enum
type StatusAggregation string

const (
	// StatusAggregationSummed adds up the members' counts.
	StatusAggregationSummed StatusAggregation = "Summed"
	// StatusAggregationWeakestMember reports the counts of the member that is furthest from ready.
	StatusAggregationWeakestMember StatusAggregation = "WeakestMember"
)

// Suspension suspends changes to all members or to some. Set only one of its fields.
type Suspension struct {
	// Dispatching suspends changes to every member.
	// +optional
	Dispatching *bool `json:"dispatching,omitempty"`
	// DispatchingOnClusters suspends changes to the listed members only.
	// +optional
	DispatchingOnClusters *SuspendClusters `json:"dispatchingOnClusters,omitempty"`
}

// SuspendClusters lists the members to which changes are suspended.
type SuspendClusters struct {
	// ClusterNames are the members' names.
	// +optional
	// +listType=atomic
	ClusterNames []string `json:"clusterNames,omitempty"`
}

// SchedulePriority refers to the class whose value is the templates' scheduling priority.
type SchedulePriority struct {
	// PriorityClassSource is the kind of class that priorityClassName names.
	// +required
	PriorityClassSource PriorityClassSource `json:"priorityClassSource"`
	// PriorityClassName is the name of the class.
	// +required
	PriorityClassName string `json:"priorityClassName"`
}

// PriorityClassSource is a kind of object that defines a priority.
// +enum
type PriorityClassSource string

// KubePriorityClass is a PriorityClass of the group scheduling.k8s.io, stored in the fleet.
const KubePriorityClass PriorityClassSource = "KubePriorityClass"

// PropagationStatus says what a policy has claimed.
type PropagationStatus struct {
	// ObservedGeneration is the generation of the policy that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Claimed is the number of templates that the policy owns.
	// +optional
	Claimed int32 `json:"claimed"`
	// Ready is the number of those that are applied and healthy in all their clusters.
	// +optional
	Ready int32 `json:"ready"`
	// Lost is the number of templates that the policy matches but another owns.
	// +optional
	Lost int32 `json:"lost"`
	// ClaimedTemplates are the first 50 templates that the policy owns.
	// +optional
	// +listType=atomic
	ClaimedTemplates []TemplateReference `json:"claimedTemplates,omitempty"`
	// LostTemplates are the first 50 templates that the policy matches but another owns.
	// +optional
	// +listType=atomic
	LostTemplates []LostTemplate `json:"lostTemplates,omitempty"`
	// Conditions are Matched, which is False while the policy's selectors match no template, and Ready, which is True while all
	// that the policy claims is applied and healthy everywhere.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// TemplateReference identifies a template.
type TemplateReference struct {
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
}

// LostTemplate is a template that a policy matches, and the other policy that owns it.
type LostTemplate struct {
	TemplateReference `json:",inline"`
	// Policy is the template's owner.
	// +required
	Policy PolicyReference `json:"policy"`
}

// PolicyReference identifies a policy.
type PolicyReference struct {
	// Kind is PropagationPolicy or ClusterPropagationPolicy.
	// +required
	Kind string `json:"kind"`
	// Namespace is the policy's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the policy's name.
	// +required
	Name string `json:"name"`
}
