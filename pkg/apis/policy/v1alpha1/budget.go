package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// DisruptionBudget limits how many of a workload's clusters may be unavailable through Skein's own moves: a
// rollout, a rebalance, a drain or a failback. It never delays a failover or a deletion.
type DisruptionBudget struct {
	// MaxUnavailable is a number of clusters, at least 1, or a percentage of the workload's clusters, rounded up.
	// Clusters that are unavailable for any other reason count against it.
	// +required
	MaxUnavailable intstr.IntOrString `json:"maxUnavailable"`
}
