// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.remedy.v1alpha1
// +groupName=remedy.karmada.io

// Package v1alpha1 defines the Remedy, which turns the conditions of a cluster into actions for other systems to take.
// It is types and names only, and imports no client.
package v1alpha1
