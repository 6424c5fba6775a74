// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.work.v1alpha2
// +groupName=work.karmada.io

// Package v1alpha2 defines the bindings, which record where one template is placed and how its copies fare.
// It is types, names and defaults only, and imports no client.
package v1alpha2
