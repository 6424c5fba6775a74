package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Rollout is a RolloutPolicy or, if its namespace is empty, a ClusterRolloutPolicy.
// +k8s:deepcopy-gen=false
type Rollout interface {
	metav1.Object
	runtime.Object
	GetSpec() *RolloutSpec
	GetStatus() *RolloutStatus
}

// Snapshot is a RolloutSnapshot or, if its namespace is empty, a ClusterRolloutSnapshot.
// +k8s:deepcopy-gen=false
type Snapshot interface {
	metav1.Object
	runtime.Object
	GetSpec() *SnapshotSpec
}

// GetSpec implements Rollout.
func (p *RolloutPolicy) GetSpec() *RolloutSpec { return &p.Spec }

// GetStatus implements Rollout.
func (p *RolloutPolicy) GetStatus() *RolloutStatus { return &p.Status }

// GetSpec implements Rollout.
func (p *ClusterRolloutPolicy) GetSpec() *RolloutSpec { return &p.Spec }

// GetStatus implements Rollout.
func (p *ClusterRolloutPolicy) GetStatus() *RolloutStatus { return &p.Status }

// GetSpec implements Snapshot.
func (s *RolloutSnapshot) GetSpec() *SnapshotSpec { return &s.Spec }

// GetSpec implements Snapshot.
func (s *ClusterRolloutSnapshot) GetSpec() *SnapshotSpec { return &s.Spec }
