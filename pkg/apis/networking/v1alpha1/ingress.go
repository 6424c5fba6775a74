package v1alpha1

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MultiClusterIngress routes traffic from outside to Services in several members. Skein only stores it: an ingress controller
// that you install acts on it, and writes its status.
type MultiClusterIngress struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has the routes, as in an Ingress.
	// +optional
	Spec networkingv1.IngressSpec `json:"spec,omitempty"`
	// Status is written by the ingress controller.
	// +optional
	Status MultiClusterIngressStatus `json:"status,omitempty,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MultiClusterIngressList is a list of MultiClusterIngress objects.
type MultiClusterIngressList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []MultiClusterIngress `json:"items"`
}

// MultiClusterIngressStatus says where an ingress is reached, and where it sends traffic.
type MultiClusterIngressStatus struct {
	// LoadBalancer has the addresses of the ingress.
	// +optional
	LoadBalancer networkingv1.IngressLoadBalancerStatus `json:"loadBalancer,omitempty,omitzero"`
	// TrafficBlockClusters are the members that get no traffic.
	// +optional
	// +listType=atomic
	TrafficBlockClusters []string `json:"trafficBlockClusters,omitempty"`
	// ServiceLocations say which members have each backend Service.
	// +optional
	// +listType=atomic
	ServiceLocations []ServiceLocation `json:"serviceLocations,omitempty"`
}

// ServiceLocation names the members that have a Service.
type ServiceLocation struct {
	// Name is the name of a Service in the ingress's namespace.
	// +required
	Name string `json:"name"`
	// Clusters are the members' names.
	// +optional
	// +listType=atomic
	Clusters []string `json:"clusters,omitempty"`
}
