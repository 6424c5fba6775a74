package v1alpha1

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceInterpreterWebhookConfiguration names servers that answer for some operations on some kinds. Where several
// match, the first configuration by name is used, and its first matching webhook.
type ResourceInterpreterWebhookConfiguration struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Webhooks are the servers, and what each answers for.
	// +required
	// +listType=atomic
	Webhooks []ResourceInterpreterWebhook `json:"webhooks"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceInterpreterWebhookConfigurationList is a list of ResourceInterpreterWebhookConfiguration objects.
type ResourceInterpreterWebhookConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ResourceInterpreterWebhookConfiguration `json:"items"`
}

// ResourceInterpreterWebhook is one server, which is sent a ResourceInterpreterContext and answers with one.
type ResourceInterpreterWebhook struct {
	// Name distinguishes the webhook from the configuration's others.
	// +required
	Name string `json:"name"`
	// ClientConfig says where the server is, and who signed its certificate. A service is one on the host.
	// +required
	ClientConfig admissionregistrationv1.WebhookClientConfig `json:"clientConfig"`
	// Rules say what the webhook answers for. One match is enough.
	// +optional
	// +listType=atomic
	Rules []RuleWithOperations `json:"rules,omitempty"`
	// TimeoutSeconds bounds one call. It is from 1 to 30, and defaults to 10.
	// +optional
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
	// InterpreterContextVersions are the versions of ResourceInterpreterContext that the server understands.
	// They must include v1alpha1.
	// +required
	// +listType=atomic
	InterpreterContextVersions []string `json:"interpreterContextVersions"`
}

// Wildcard matches everything, and stands alone in one of a rule's lists.
const Wildcard = "*"

// RuleWithOperations matches an operation on a kind if each of its lists does. A list of just "*" matches everything.
type RuleWithOperations struct {
	// Operations are the questions that the webhook answers.
	// +required
	// +listType=atomic
	Operations []Operation `json:"operations"`
	// APIGroups are the kinds' groups. The core group is "".
	// +required
	// +listType=atomic
	APIGroups []string `json:"apiGroups"`
	// APIVersions are the kinds' versions, such as v1.
	// +required
	// +listType=atomic
	APIVersions []string `json:"apiVersions"`
	// Kinds are the kinds' names.
	// +required
	// +listType=atomic
	Kinds []string `json:"kinds"`
}

// Operation is a question about a kind that a script or a webhook can answer.
type Operation string

const (
	// InterpretReplica asks for a template's replicas, and what one needs.
	InterpretReplica Operation = "InterpretReplica"
	// InterpretComponent asks for the components of a template that runs several kinds of pod.
	InterpretComponent Operation = "InterpretComponent"
	// ReviseReplica asks for a copy with a given number of replicas.
	ReviseReplica Operation = "ReviseReplica"
	// Prune asks for a copy without the fields that must not be sent to a member. Only a webhook can answer it,
	// and only one that names it: "*" leaves it out.
	Prune Operation = "Prune"
	// Retain asks for a copy with the values that the member may keep.
	Retain Operation = "Retain"
	// InterpretStatus asks for the part of a copy's status to show on the binding.
	InterpretStatus Operation = "InterpretStatus"
	// AggregateStatus asks for the template with a status made from the members'.
	AggregateStatus Operation = "AggregateStatus"
	// InterpretHealth asks whether a copy is healthy.
	InterpretHealth Operation = "InterpretHealth"
	// InterpretDependency asks for the objects that must be propagated with a template.
	InterpretDependency Operation = "InterpretDependency"
)

// Operations returns every operation.
func Operations() []Operation {
	return []Operation{
		InterpretReplica, InterpretComponent, ReviseReplica, Prune, Retain,
		InterpretStatus, AggregateStatus, InterpretHealth, InterpretDependency,
	}
}
