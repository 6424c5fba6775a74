package v1alpha1

// FailoverBehavior says how a workload leaves a cluster in which it cannot run.
type FailoverBehavior struct {
	// Application moves a workload away from a cluster in which it stays unhealthy. It needs propagateDeps.
	// +optional
	Application *ApplicationFailoverBehavior `json:"application,omitempty"`
	// Cluster says how a workload leaves a cluster that has a NoExecute taint.
	// +optional
	Cluster *ClusterFailoverBehavior `json:"cluster,omitempty"`
	// Failback returns a workload to a cluster that a taint or an outage kept it from, once that cluster has
	// recovered. The new replicas are always started before the old ones are removed. Skein only.
	// +optional
	Failback *FailbackBehavior `json:"failback,omitempty"`
	// MakeBeforeBreak treats every move as a graceful eviction, also one that an edit or a rebalancer causes: a
	// cluster keeps the replicas that it is to lose until the others are healthy, or for 600 seconds. Skein only.
	// +optional
	MakeBeforeBreak *bool `json:"makeBeforeBreak,omitempty"`
}

// FailbackBehavior says when a cluster has recovered.
type FailbackBehavior struct {
	// HealthySeconds is how long a cluster must be ready, with no untolerated taint, without a break. Defaults to 300.
	// +optional
	// +default=300
	HealthySeconds *int32 `json:"healthySeconds,omitempty"`
}

// ApplicationFailoverBehavior says when and how an unhealthy copy is replaced.
type ApplicationFailoverBehavior struct {
	// DecisionConditions say when a copy has failed.
	// +required
	DecisionConditions DecisionConditions `json:"decisionConditions"`
	// PurgeMode says when the failed copy is removed. Defaults to Gracefully.
	// +optional
	// +default="Gracefully"
	PurgeMode PurgeMode `json:"purgeMode,omitempty"`
	// GracePeriodSeconds is the longest that the failed copy waits for its replacement to be healthy. It is only
	// for the purge mode Gracefully, with which it defaults to 600.
	// +optional
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`
	// StatePreservation hands values from the failed copy's status to its replacement. It needs the purge mode Directly.
	// +optional
	StatePreservation *StatePreservation `json:"statePreservation,omitempty"`
}

// DecisionConditions say when a copy has failed.
type DecisionConditions struct {
	// TolerationSeconds is how long a copy may be unhealthy without a break. Defaults to 300.
	// +optional
	// +default=300
	TolerationSeconds *int32 `json:"tolerationSeconds,omitempty"`
}

// ClusterFailoverBehavior says how a copy leaves a tainted cluster.
type ClusterFailoverBehavior struct {
	// PurgeMode says when the evicted copy is removed: Directly or Gracefully. Never is refused here.
	// Defaults to Gracefully.
	// +optional
	// +default="Gracefully"
	PurgeMode PurgeMode `json:"purgeMode,omitempty"`
	// StatePreservation hands values from the evicted copy's status to its replacement. It needs the purge mode Directly.
	// +optional
	StatePreservation *StatePreservation `json:"statePreservation,omitempty"`
}

// PurgeMode says when an evicted copy is removed.
// +enum
type PurgeMode string

const (
	// PurgeModeDirectly removes the old copy without waiting for the new ones.
	PurgeModeDirectly PurgeMode = "Directly"
	// PurgeModeGracefully keeps the old copy until the new ones are healthy or the grace period ends.
	PurgeModeGracefully PurgeMode = "Gracefully"
	// PurgeModeNever keeps the old copy until its eviction task's suppressDeletion is set to false.
	PurgeModeNever PurgeMode = "Never"
	// PurgeModeImmediately is the deprecated spelling of Directly.
	PurgeModeImmediately PurgeMode = "Immediately"
	// PurgeModeGraciously is the deprecated spelling of Gracefully.
	PurgeModeGraciously PurgeMode = "Graciously"
)

// Canonical returns the mode in its current spelling. A policy is stored with the spelling that its author wrote.
func (m PurgeMode) Canonical() PurgeMode {
	switch m {
	case PurgeModeImmediately:
		return PurgeModeDirectly
	case PurgeModeGraciously:
		return PurgeModeGracefully
	default:
		return m
	}
}

// StatePreservation turns values in an old copy's status into labels on its replacement.
type StatePreservation struct {
	// Rules each carry one value over.
	// +required
	// +listType=atomic
	Rules []StatePreservationRule `json:"rules"`
}

// StatePreservationRule carries one value over.
type StatePreservationRule struct {
	// AliasLabelName is the key of the label that the replacement gets.
	// +required
	AliasLabelName string `json:"aliasLabelName"`
	// JSONPath finds the value in the old copy's status, as in {.checkpoint.id}.
	// +required
	JSONPath string `json:"jsonPath"`
}
