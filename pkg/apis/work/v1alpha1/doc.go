// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.work.v1alpha1
// +groupName=work.karmada.io

// Package v1alpha1 defines Work, which carries objects to one member. Bindings are in v1alpha2.
// It is types and names only, and imports no client.
package v1alpha1
