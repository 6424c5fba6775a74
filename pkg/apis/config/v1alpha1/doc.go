// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.skein-dev.skein.pkg.apis.config.v1alpha1
// +groupName=config.karmada.io

// Package v1alpha1 defines the scripts and webhooks that teach Skein a kind, and what a webhook is sent.
// It is types, names and defaults only, and imports no client.
package v1alpha1
