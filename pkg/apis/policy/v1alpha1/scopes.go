package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Propagator is a PropagationPolicy or, if its namespace is empty, a ClusterPropagationPolicy.
// +k8s:deepcopy-gen=false
type Propagator interface {
	metav1.Object
	runtime.Object
	GetSpec() *PropagationSpec
	GetStatus() *PropagationStatus
}

// Overrider is an OverridePolicy or, if its namespace is empty, a ClusterOverridePolicy.
// +k8s:deepcopy-gen=false
type Overrider interface {
	metav1.Object
	runtime.Object
	GetSpec() *OverrideSpec
}

// GetSpec implements Propagator.
func (p *PropagationPolicy) GetSpec() *PropagationSpec { return &p.Spec }

// GetStatus implements Propagator.
func (p *PropagationPolicy) GetStatus() *PropagationStatus { return &p.Status }

// GetSpec implements Propagator.
func (p *ClusterPropagationPolicy) GetSpec() *PropagationSpec { return &p.Spec }

// GetStatus implements Propagator.
func (p *ClusterPropagationPolicy) GetStatus() *PropagationStatus { return &p.Status }

// GetSpec implements Overrider.
func (p *OverridePolicy) GetSpec() *OverrideSpec { return &p.Spec }

// GetSpec implements Overrider.
func (p *ClusterOverridePolicy) GetSpec() *OverrideSpec { return &p.Spec }
