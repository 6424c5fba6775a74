package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Binding is a ResourceBinding or, if its namespace is empty, a ClusterResourceBinding.
// +k8s:deepcopy-gen=false
type Binding interface {
	metav1.Object
	runtime.Object
	GetSpec() *ResourceBindingSpec
	GetStatus() *ResourceBindingStatus
}

// GetSpec implements Binding.
func (b *ResourceBinding) GetSpec() *ResourceBindingSpec { return &b.Spec }

// GetStatus implements Binding.
func (b *ResourceBinding) GetStatus() *ResourceBindingStatus { return &b.Status }

// GetSpec implements Binding.
func (b *ClusterResourceBinding) GetSpec() *ResourceBindingSpec { return &b.Spec }

// GetStatus implements Binding.
func (b *ClusterResourceBinding) GetStatus() *ResourceBindingStatus { return &b.Status }
