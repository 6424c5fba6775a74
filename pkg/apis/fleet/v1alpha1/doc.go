// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.fleet.v1alpha1
// +groupName=fleet.skein.dev

// Package v1alpha1 defines Fleet, the rollout kinds, and the labels, annotations and other names that are Skein's own.
// It is types and names only, and imports no client.
package v1alpha1
