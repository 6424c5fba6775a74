// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.networking.v1alpha1
// +groupName=networking.karmada.io

// Package v1alpha1 defines the kinds that make a Service reachable from other clusters, and from outside.
// It is types and names only, and imports no client.
package v1alpha1
