// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.autoscaling.v1alpha1
// +groupName=autoscaling.karmada.io

// Package v1alpha1 defines the autoscalers that scale a template by its members' metrics, or by the clock.
// It is types, names and defaults only, and imports no client.
package v1alpha1
