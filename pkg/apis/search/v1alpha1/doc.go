// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.search.v1alpha1
// +groupName=search.karmada.io

// Package v1alpha1 defines the ResourceRegistry, which names the members' objects that can be read across clusters.
// It is types and names only, and imports no client.
package v1alpha1
