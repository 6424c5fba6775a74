package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// The conditions of a Work.
const (
	ConditionApplied     = "Applied"
	ConditionDispatching = "Dispatching"
	ConditionProgressing = "Progressing"
	ConditionAvailable   = "Available"
	ConditionDegraded    = "Degraded"
	// ConditionRemoved is on a Work only while it has spec.removal. Skein only.
	ConditionRemoved = "Removed"
)

// ReasonConflict is the reason of a False Applied condition if the member has an object of its own by that name. Skein only.
const ReasonConflict = "Conflict"

// ReasonImmutable is the reason of a False Applied condition if the member's copy cannot take an edit, because a field is
// immutable. Skein only.
const ReasonImmutable = "Immutable"

// ReasonInUse is the reason of a False Removed condition while something in the member needs the objects. Skein only.
const ReasonInUse = "InUse"

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Work contains objects exactly as one member should have them. It lives in that member's execution namespace,
// karmada-es-<cluster>. Skein writes it.
type Work struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec contains the objects, and says how to treat them.
	// +required
	Spec WorkSpec `json:"spec"`
	// Status is what the member reports of them.
	// +optional
	Status WorkStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// WorkList is a list of Work objects.
type WorkList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []Work `json:"items"`
}

// WorkSpec is what a member should have.
type WorkSpec struct {
	// Workload contains the objects.
	// +optional
	Workload WorkloadTemplate `json:"workload,omitempty,omitzero"`
	// SuspendDispatching suspends the creation and update of the objects. Their status is still collected, and
	// deleting the Work still deletes them.
	// +optional
	SuspendDispatching bool `json:"suspendDispatching,omitempty"`
	// PreserveResourcesOnDeletion leaves the objects in the member, no longer managed, when the Work is deleted.
	// +optional
	PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion,omitempty"`
	// DriftPolicy says what happens to an object that is changed or deleted in the member. If it is empty, that is
	// Repair. Skein only.
	// +optional
	DriftPolicy policyv1alpha1.DriftPolicy `json:"driftPolicy,omitempty"`
	// CreateOnlyFields are JSON pointers to the fields that are left to the member once an object exists. Skein only.
	// +optional
	// +listType=atomic
	CreateOnlyFields []string `json:"createOnlyFields,omitempty"`
	// OnImmutableChange says what happens to an object that cannot take an edit, because a field is immutable. If it is
	// empty, that is Report. Skein only.
	// +optional
	OnImmutableChange policyv1alpha1.ImmutableChangeAction `json:"onImmutableChange,omitempty"`

	// Removal is set once the cluster is no longer to have the objects, and says what becomes of them. They are not
	// applied while it is set. Skein only.
	// +optional
	Removal *Removal `json:"removal,omitempty"`
}

// Removal says what becomes of a Work's objects, now that their cluster is no longer to have them.
type Removal struct {
	// Mode says whether and how the objects are deleted.
	// +required
	Mode RemovalMode `json:"mode"`

	// Message gives the reason to a person.
	// +optional
	Message string `json:"message,omitempty"`
}

// RemovalMode says whether and how a Work's objects are deleted.
// +enum
type RemovalMode string

const (
	// RemovalRetain keeps the objects in the member, even if the Work is deleted.
	RemovalRetain RemovalMode = "Retain"
	// RemovalWhenUnused has the objects deleted once nothing in the member needs them. The Work outlasts them.
	RemovalWhenUnused RemovalMode = "WhenUnused"
	// RemovalBackground has the objects deleted with the Work, even if they contain data, and then what they own.
	RemovalBackground RemovalMode = "Background"
	// RemovalForeground is Background, but what the objects own is deleted first.
	RemovalForeground RemovalMode = "Foreground"
	// RemovalOrphan is Background, but what the objects own stays.
	RemovalOrphan RemovalMode = "Orphan"
)

// WorkloadTemplate contains a Work's objects.
type WorkloadTemplate struct {
	// Manifests are the objects, with replicas divided and overrides applied.
	// +optional
	// +listType=atomic
	Manifests []Manifest `json:"manifests,omitempty"`
}

// Manifest is a whole Kubernetes object of any kind.
type Manifest struct {
	runtime.RawExtension `json:",inline"`
}

// WorkStatus is what a member reports of a Work's objects.
type WorkStatus struct {
	// Conditions includes Applied, which is True once the member has accepted every object, and Dispatching, which
	// is False while the Work is suspended. Under spec.removal, Removed is True once the objects have gone.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
	// ManifestStatuses lists the state of each object in the member.
	// +optional
	// +listType=atomic
	ManifestStatuses []ManifestStatus `json:"manifestStatuses,omitempty"`
}

// ManifestStatus is the state of one object in a member.
type ManifestStatus struct {
	// Identifier says which object this is.
	// +required
	Identifier ResourceIdentifier `json:"identifier"`
	// Status is the object's status, or the part of it that matters for its kind.
	// +optional
	Status *runtime.RawExtension `json:"status,omitempty"`
	// Health says whether the object works.
	// +optional
	Health workv1alpha2.ResourceHealth `json:"health,omitempty"`
	// HealthReason says why the object is not healthy, as one CamelCase word such as ImagePullBackOff. Skein only.
	// +optional
	HealthReason string `json:"healthReason,omitempty"`
	// HealthMessage explains that to a person. Skein only.
	// +optional
	HealthMessage string `json:"healthMessage,omitempty"`
	// UID is the object's UID in the member. Skein only.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Generation is the object's generation in the member. Skein only.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Digest is an opaque record of what was last applied, which spares applying it again after a restart.
	// Skein only.
	// +optional
	Digest string `json:"digest,omitempty"`
	// Drift is the latest change made to the object in the member. Once repaired, it is kept until the manifest
	// next changes. Skein only.
	// +optional
	Drift *workv1alpha2.Drift `json:"drift,omitempty"`
}

// ResourceIdentifier identifies one of a Work's objects.
type ResourceIdentifier struct {
	// Ordinal is the object's index in spec.workload.manifests.
	// +required
	Ordinal int32 `json:"ordinal"`
	// Group is the object's API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`
	// Version is the object's API version.
	// +required
	Version string `json:"version"`
	// Kind is the object's kind.
	// +required
	Kind string `json:"kind"`
	// Resource is the name of that kind in URLs, such as deployments.
	// +required
	Resource string `json:"resource"`
	// Namespace is the object's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	// +required
	Name string `json:"name"`
}
