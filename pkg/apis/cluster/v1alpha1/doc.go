// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.cluster.v1alpha1
// +groupName=cluster.karmada.io

// Package v1alpha1 defines Cluster, a member of the fleet.
// It is types and names only, and imports no client.
package v1alpha1
