package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceInterpreterCustomization teaches Skein one kind, in Lua. Each script replaces one operation, and outranks
// any webhook. Of two customizations with a script for the same operation and target, the first by name is used;
// the dependencies that they find are joined.
type ResourceInterpreterCustomization struct {
	metav1.TypeMeta `json:",inline"`
	// Standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the kind, and contains the scripts.
	// +required
	Spec ResourceInterpreterCustomizationSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ResourceInterpreterCustomizationList is a list of ResourceInterpreterCustomization objects.
type ResourceInterpreterCustomizationList struct {
	metav1.TypeMeta `json:",inline"`
	// Standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the objects in the list.
	Items []ResourceInterpreterCustomization `json:"items"`
}

// ResourceInterpreterCustomizationSpec names a kind, and contains its scripts.
type ResourceInterpreterCustomizationSpec struct {
	// Target is the kind that the scripts are for.
	// +required
	Target CustomizationTarget `json:"target"`
	// Customizations has a script for each operation to replace.
	// +required
	Customizations CustomizationRules `json:"customizations"`
}

// CustomizationTarget is one version of a kind.
type CustomizationTarget struct {
	// APIVersion is the kind's group and version, such as apps/v1.
	// +required
	APIVersion string `json:"apiVersion"`
	// Kind is the kind's name, such as Deployment.
	// +required
	Kind string `json:"kind"`
}

// CustomizationRules has a script for each operation to replace.
type CustomizationRules struct {
	// Retention defines Retain(desired, observed), which returns desired with what the member may keep.
	// +optional
	Retention *Script `json:"retention,omitempty"`
	// ReplicaResource defines GetReplicas(obj), which returns a count, and {resourceRequest, nodeClaim} or nil.
	// +optional
	ReplicaResource *Script `json:"replicaResource,omitempty"`
	// ComponentResource defines GetComponents(obj), which returns a list of {name, replicas, replicaRequirements}.
	// +optional
	ComponentResource *Script `json:"componentResource,omitempty"`
	// ReplicaRevision defines ReviseReplica(obj, count), which returns obj with that many replicas.
	// +optional
	ReplicaRevision *Script `json:"replicaRevision,omitempty"`
	// StatusReflection defines ReflectStatus(observed), which returns the status to show on the binding.
	// +optional
	StatusReflection *Script `json:"statusReflection,omitempty"`
	// StatusAggregation defines AggregateStatus(obj, items), which returns obj with its new status. The items are
	// those of the binding's status.aggregatedStatus.
	// +optional
	StatusAggregation *Script `json:"statusAggregation,omitempty"`
	// HealthInterpretation defines InterpretHealth(observed), which returns a boolean.
	// +optional
	HealthInterpretation *Script `json:"healthInterpretation,omitempty"`
	// DependencyInterpretation defines GetDependencies(obj), which returns a list of
	// {apiVersion, kind, namespace, name or labelSelector}.
	// +optional
	DependencyInterpretation *Script `json:"dependencyInterpretation,omitempty"`
}

// Script is the code of one operation.
type Script struct {
	// LuaScript is Lua 5.1, of at most 64 KiB, that defines the operation's global function. It has the base, table,
	// math and string libraries, os.time, os.date and require("kube"), and one second to run.
	// +required
	LuaScript string `json:"luaScript"`
}

// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false

// Rule is one field of CustomizationRules.
type Rule struct {
	// Field is the field's name in JSON.
	Field string
	// Operation is what the script replaces.
	Operation Operation
	// Function is the global function that the script defines.
	Function string
	// Script is nil if the field is unset.
	Script *Script
}

// Rules returns every field, set or not.
func (c *CustomizationRules) Rules() []Rule {
	return []Rule{
		{"replicaResource", InterpretReplica, "GetReplicas", c.ReplicaResource},
		{"componentResource", InterpretComponent, "GetComponents", c.ComponentResource},
		{"replicaRevision", ReviseReplica, "ReviseReplica", c.ReplicaRevision},
		{"retention", Retain, "Retain", c.Retention},
		{"statusReflection", InterpretStatus, "ReflectStatus", c.StatusReflection},
		{"statusAggregation", AggregateStatus, "AggregateStatus", c.StatusAggregation},
		{"healthInterpretation", InterpretHealth, "InterpretHealth", c.HealthInterpretation},
		{"dependencyInterpretation", InterpretDependency, "GetDependencies", c.DependencyInterpretation},
	}
}
