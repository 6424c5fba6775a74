package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// RolloutLabel is on a snapshot, and its value is the UID of the rollout policy that keeps it, or that policy's status.inheritedFrom.
const RolloutLabel = GroupName + "/rollout"

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RolloutSnapshot is a template or an OverridePolicy of its namespace, as it once was. Skein keeps it for the
// revisions of a rollout policy. It cannot be changed, is stored encrypted, and can be read only by those who may
// read the namespace's Secrets.
type RolloutSnapshot struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what was recorded.
	// +required
	Spec SnapshotSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RolloutSnapshotList is a list of RolloutSnapshot objects.
type RolloutSnapshotList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []RolloutSnapshot `json:"items"`
}

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterRolloutSnapshot is a RolloutSnapshot of a cluster-scoped template or a ClusterOverridePolicy.
// It can be read only by those who may read every namespace's Secrets.
type ClusterRolloutSnapshot struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what was recorded.
	// +required
	Spec SnapshotSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterRolloutSnapshotList is a list of ClusterRolloutSnapshot objects.
type ClusterRolloutSnapshotList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ClusterRolloutSnapshot `json:"items"`
}

// SnapshotSpec is one recorded object. Exactly one of template, override and rollout is set.
type SnapshotSpec struct {
	// Source names the object, which is in the snapshot's own namespace.
	// +required
	Source SnapshotSource `json:"source"`
	// Template is set if the object is a template.
	// +optional
	Template *TemplateSnapshot `json:"template,omitempty"`
	// Override is the spec of the object, if that is an override policy.
	// +optional
	Override *policyv1alpha1.OverrideSpec `json:"override,omitempty"`
	// Rollout is the last status of the object, if that is a rollout policy which was deleted while it held clusters back.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
}

// SnapshotSource names the object that a snapshot was taken of.
type SnapshotSource struct {
	// APIVersion is its group and version.
	// +required
	APIVersion string `json:"apiVersion"`
	// Kind is its kind.
	// +required
	Kind string `json:"kind"`
	// Name is its name.
	// +required
	Name string `json:"name"`
	// UID distinguishes the object from others that have had the same name.
	// +required
	UID types.UID `json:"uid"`
}

// TemplateSnapshot is what a template's copies are made from, from one revision until its next snapshot.
type TemplateSnapshot struct {
	// Revision is the first revision that this snapshot belongs to.
	// +required
	Revision int64 `json:"revision"`
	// Added is true if the template is in no earlier revision.
	// +optional
	Added bool `json:"added,omitempty"`
	// Deleted is true if the template is not in this revision. Object is then what it last was.
	// +optional
	Deleted bool `json:"deleted,omitempty"`
	// OnHost is true if the template is a host object.
	// +optional
	OnHost bool `json:"onHost,omitempty"`
	// Generation is the template's generation when the snapshot was taken.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Object is the template, without its status and the metadata that the server sets.
	// +required
	Object runtime.RawExtension `json:"object"`
	// Overrides name the snapshots of the override policies that selected it, in the order that they apply.
	// +optional
	// +listType=atomic
	Overrides []string `json:"overrides,omitempty"`
	// Cluster is set if object is not the template but this cluster's copy, which was out of date when the
	// policy first selected the template, or which a relabel or an edited customization would have changed.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Replicas is the share that this cluster had.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
}
