// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.apps.v1alpha1
// +groupName=apps.karmada.io

// Package v1alpha1 defines the WorkloadRebalancer, which asks for workloads to be scheduled afresh.
// It is types and names only, and imports no client.
package v1alpha1
