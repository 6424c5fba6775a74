// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.policy.v1alpha1
// +groupName=policy.karmada.io

// Package v1alpha1 defines the policies that say which templates go to which clusters, and how each copy differs.
// It is types, names and defaults only, and imports no client.
package v1alpha1
