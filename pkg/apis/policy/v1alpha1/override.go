package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// OverridePolicy changes the copies that members get of templates in its own namespace. The templates stay as they
// are. It is applied after every ClusterOverridePolicy.
type OverridePolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which copies change, and how.
	// +required
	Spec OverrideSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// OverridePolicyList is a list of OverridePolicy objects.
type OverridePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []OverridePolicy `json:"items"`
}

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterOverridePolicy changes the copies that members get of any template, namespaced or not. The templates stay
// as they are. It is applied before every OverridePolicy.
type ClusterOverridePolicy struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which copies change, and how.
	// +required
	Spec OverrideSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterOverridePolicyList is a list of ClusterOverridePolicy objects.
type ClusterOverridePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ClusterOverridePolicy `json:"items"`
}

// OverrideSpec selects templates and says how their copies differ by cluster. Policies of one kind are applied
// loosest selector first, and then by name.
type OverrideSpec struct {
	// ResourceSelectors choose the templates. If there are none, the policy applies to every template in its scope.
	// +optional
	// +listType=atomic
	ResourceSelectors []ResourceSelector `json:"resourceSelectors,omitempty"`
	// OverrideRules are applied in order, each to the copies in the clusters that it targets.
	// +optional
	// +listType=atomic
	OverrideRules []RuleWithCluster `json:"overrideRules,omitempty"`
	// TargetCluster matches the clusters for the top-level overriders. It is deprecated in favour of
	// overrideRules, and cannot be set with them.
	// +optional
	TargetCluster *ClusterAffinity `json:"targetCluster,omitempty"`
	// Overriders are the changes of a policy with a single rule. They are deprecated in favour of overrideRules,
	// and cannot be set with them.
	// +optional
	Overriders Overriders `json:"overriders,omitempty,omitzero"`
	// ExpandVariables replaces ${cluster.name}, ${cluster.region}, ${cluster.zone}, ${cluster.provider} and
	// ${cluster.labels.KEY} in the overriders' values. A value stays a string and is expanded once, and $${ is a
	// literal ${. A cluster that lacks a variable's value gets an error instead of a copy. Skein only.
	// +optional
	ExpandVariables *bool `json:"expandVariables,omitempty"`
}

// RuleWithCluster changes the copies in some clusters.
type RuleWithCluster struct {
	// TargetCluster matches the clusters. If it is unset, it matches them all.
	// +optional
	TargetCluster *ClusterAffinity `json:"targetCluster,omitempty"`
	// Overriders are the changes.
	// +required
	Overriders Overriders `json:"overriders"`
}

// Overriders are changes to a copy, made in this order: image, command, args, labels, annotations, field,
// plaintext. If one fails, that cluster's copy is not sent. None may change apiVersion, kind, name or namespace.
type Overriders struct {
	// Plaintext changes any field, as a JSON patch does.
	// +optional
	// +listType=atomic
	Plaintext []PlaintextOverrider `json:"plaintext,omitempty"`
	// ImageOverrider changes the registry, repository or tag of container images.
	// +optional
	// +listType=atomic
	ImageOverrider []ImageOverrider `json:"imageOverrider,omitempty"`
	// CommandOverrider adds words to a container's command, or removes them.
	// +optional
	// +listType=atomic
	CommandOverrider []CommandArgsOverrider `json:"commandOverrider,omitempty"`
	// ArgsOverrider adds words to a container's args, or removes them.
	// +optional
	// +listType=atomic
	ArgsOverrider []CommandArgsOverrider `json:"argsOverrider,omitempty"`
	// EnvOverrider sets or removes containers' environment variables by name. It is Skein's own.
	// +optional
	// +listType=atomic
	EnvOverrider []EnvOverrider `json:"envOverrider,omitempty"`
	// LabelsOverrider changes the copy's labels.
	// +optional
	// +listType=atomic
	LabelsOverrider []LabelAnnotationOverrider `json:"labelsOverrider,omitempty"`
	// AnnotationsOverrider changes the copy's annotations.
	// +optional
	// +listType=atomic
	AnnotationsOverrider []LabelAnnotationOverrider `json:"annotationsOverrider,omitempty"`
	// FieldOverrider changes a JSON or YAML document stored in a string, such as a file in a ConfigMap.
	// +optional
	// +listType=atomic
	FieldOverrider []FieldOverrider `json:"fieldOverrider,omitempty"`
}

// OverriderOperator is what an overrider does with its value.
// +enum
type OverriderOperator string

const (
	// OverriderOpAdd adds the value.
	OverriderOpAdd OverriderOperator = "add"
	// OverriderOpRemove removes what is there.
	OverriderOpRemove OverriderOperator = "remove"
	// OverriderOpReplace puts the value in place of what is there.
	OverriderOpReplace OverriderOperator = "replace"
)

// PlaintextOverrider is one JSON patch operation on a copy.
type PlaintextOverrider struct {
	// Path is a JSON pointer to the field, such as /spec/replicas. In a key, write / as ~1 and ~ as ~0.
	// +required
	Path string `json:"path"`
	// Operator is the operation.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value is the new value, of any type, for add and replace.
	// +optional
	Value apiextensionsv1.JSON `json:"value,omitempty,omitzero"`
}

// ImageOverrider changes one component of an image reference: [registry/]repository[:tag][@digest].
type ImageOverrider struct {
	// Predicate points at the image to change. If it is unset, the images of all containers and init containers
	// of a built-in workload kind change.
	// +optional
	Predicate *ImagePredicate `json:"predicate,omitempty"`
	// Component is the part of the reference to change.
	// +required
	Component ImageComponent `json:"component"`
	// Operator is the change; add appends the value to the component.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value is the text for add and replace.
	// +optional
	Value string `json:"value,omitempty"`
}

// ImagePredicate points at one image.
type ImagePredicate struct {
	// Path is a JSON pointer to the image, such as /spec/template/spec/containers/0/image.
	// +required
	Path string `json:"path"`
}

// ImageComponent is a part of an image reference.
// +enum
type ImageComponent string

const (
	// ImageRegistry is the registry's host, with its port.
	ImageRegistry ImageComponent = "Registry"
	// ImageRepository is the path between the registry and the tag.
	ImageRepository ImageComponent = "Repository"
	// ImageTag is the tag, or the digest.
	ImageTag ImageComponent = "Tag"
)

// CommandArgsOverrider changes the command or the args of one container.
type CommandArgsOverrider struct {
	// ContainerName names the container. If the copy has none of this name, nothing changes.
	// +required
	ContainerName string `json:"containerName"`
	// Operator is add, which appends the words, or remove, which drops every equal word. Replace is refused here.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value contains the words.
	// +optional
	// +listType=atomic
	Value []string `json:"value,omitempty"`
}

// EnvOverrider sets or removes environment variables by name.
type EnvOverrider struct {
	// ContainerName names the container. If it is empty, every container and init container is changed.
	// +optional
	ContainerName string `json:"containerName,omitempty"`
	// Operator is add, which sets the variables; replace, which sets those that exist; or remove, which ignores the values.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value has the variables' names and their values.
	// +required
	Value map[string]string `json:"value"`
}

// LabelAnnotationOverrider changes labels or annotations.
type LabelAnnotationOverrider struct {
	// Operator is the change. To replace or remove a key that the copy lacks does nothing.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value contains the keys and their values. Only the keys matter to remove.
	// +required
	Value map[string]string `json:"value"`
}

// FieldOverrider patches a document stored in a string field. Set either json or yaml.
type FieldOverrider struct {
	// FieldPath is a JSON pointer to the string, such as /data/config.yaml.
	// +required
	FieldPath string `json:"fieldPath"`
	// JSON lists the operations for a string of JSON.
	// +optional
	// +listType=atomic
	JSON []JSONPatchOperation `json:"json,omitempty"`
	// YAML lists the operations for a string of YAML.
	// +optional
	// +listType=atomic
	YAML []YAMLPatchOperation `json:"yaml,omitempty"`
}

// JSONPatchOperation is one operation on an embedded JSON document.
type JSONPatchOperation struct {
	// SubPath is a JSON pointer into the document.
	// +required
	SubPath string `json:"subPath"`
	// Operator is the operation.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value is the new value, of any type, for add and replace.
	// +optional
	Value apiextensionsv1.JSON `json:"value,omitempty,omitzero"`
}

// YAMLPatchOperation is one operation on an embedded YAML document.
type YAMLPatchOperation struct {
	// SubPath is a JSON pointer into the document.
	// +required
	SubPath string `json:"subPath"`
	// Operator is the operation.
	// +required
	Operator OverriderOperator `json:"operator"`
	// Value is the new value, of any type, for add and replace.
	// +optional
	Value apiextensionsv1.JSON `json:"value,omitempty,omitzero"`
}
