package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Placement chooses a template's clusters and shares out its replicas. Clusters are first filtered by affinity,
// taints and the APIs they serve, then narrowed by the spread constraints, and then given replicas.
type Placement struct {
	// ClusterAffinity limits the template to the clusters that match. It cannot be set with clusterAffinities.
	// If neither is set, every cluster is a candidate.
	// +optional
	ClusterAffinity *ClusterAffinity `json:"clusterAffinity,omitempty"`
	// ClusterAffinities are groups of clusters in order of preference: the first in which the template fits is
	// used. The search starts at the group used last, so a workload never moves back by itself.
	// It cannot be set with clusterAffinity.
	// +optional
	// +listType=atomic
	ClusterAffinities []ClusterAffinityTerm `json:"clusterAffinities,omitempty"`
	// ClusterTolerations let the template onto clusters with these taints. A toleration with only
	// "operator: Exists" tolerates every taint.
	// +optional
	// +listType=atomic
	ClusterTolerations []corev1.Toleration `json:"clusterTolerations,omitempty"`
	// SpreadConstraints bound how many clusters, regions, zones, providers or values of a label the template is
	// spread over. All of them must be satisfied.
	// +optional
	// +listType=atomic
	SpreadConstraints []SpreadConstraint `json:"spreadConstraints,omitempty"`
	// ReplicaScheduling says whether each chosen cluster runs all the replicas or a share of them. If it is
	// unset, each runs all. Kinds without replicas always go whole to every chosen cluster.
	// +optional
	ReplicaScheduling *ReplicaSchedulingStrategy `json:"replicaScheduling,omitempty"`
	// WorkloadAffinity keeps the template with, or away from, others of its namespace that share a label value.
	// +optional
	WorkloadAffinity *WorkloadAffinity `json:"workloadAffinity,omitempty"`
}

// ClusterAffinity matches clusters. Every part that is set must match, so an empty one matches them all.
type ClusterAffinity struct {
	// LabelSelector matches clusters by their labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// FieldSelector matches clusters by provider, region or zone.
	// +optional
	FieldSelector *FieldSelector `json:"fieldSelector,omitempty"`
	// ClusterNames matches only the clusters of these names.
	// +optional
	// +listType=atomic
	ClusterNames []string `json:"clusterNames,omitempty"`
	// Exclude names clusters that never match.
	// +optional
	// +listType=atomic
	Exclude []string `json:"exclude,omitempty"`
	// Expression is a CEL expression that is true for the clusters that match. The variable "cluster" has the
	// fields name, labels, provider, region, zone, zones and version, as in: cluster.region.startsWith("eu-").
	// Skein only.
	// +optional
	Expression string `json:"expression,omitempty"`
}

// FieldSelector matches clusters by fields of their spec.
type FieldSelector struct {
	// MatchExpressions must all match. A key is provider, region or zone, and an operator is In or NotIn.
	// +optional
	// +listType=atomic
	MatchExpressions []corev1.NodeSelectorRequirement `json:"matchExpressions,omitempty"`
}

// ClusterAffinityTerm is one named group of clusters.
type ClusterAffinityTerm struct {
	// AffinityName names the group, in 1 to 32 characters. It is unique in the policy, and a binding's status
	// shows the one in use.
	// +required
	AffinityName    string `json:"affinityName"`
	ClusterAffinity `json:",inline"`
	// OverflowAffinities take the replicas for which this group has no capacity. They are filled in order and
	// emptied in reverse. They need replicas divided by capacity: Aggregated, or a dynamicWeight.
	// +optional
	// +listType=atomic
	OverflowAffinities []OverflowClusterAffinity `json:"overflowAffinities,omitempty"`
}

// OverflowClusterAffinity is a named group of clusters that is used when those before it are full.
type OverflowClusterAffinity struct {
	// AffinityName names the group, in 1 to 32 characters.
	// +required
	AffinityName    string `json:"affinityName"`
	ClusterAffinity `json:",inline"`
}

// SpreadConstraint groups clusters by a field or a label, and bounds how many of the groups are used.
type SpreadConstraint struct {
	// SpreadByField groups clusters by this field. It cannot be set with spreadByLabel, and defaults to cluster
	// if neither is set. Spreading by region, zone or provider needs a constraint by cluster too.
	// +optional
	SpreadByField SpreadField `json:"spreadByField,omitempty"`
	// SpreadByLabel groups clusters by their value for this label key.
	// +optional
	SpreadByLabel string `json:"spreadByLabel,omitempty"`
	// MaxGroups is the most groups to use. If it is unset or 0 there is no limit.
	// +optional
	MaxGroups *int32 `json:"maxGroups,omitempty"`
	// MinGroups is the fewest groups to use: with fewer available, the template is not scheduled. Defaults to 1.
	// +optional
	MinGroups *int32 `json:"minGroups,omitempty"`
}

// SpreadField is a field by which clusters are grouped.
// +enum
type SpreadField string

const (
	// SpreadByFieldCluster makes each cluster a group of its own.
	SpreadByFieldCluster SpreadField = "cluster"
	// SpreadByFieldRegion groups clusters by region.
	SpreadByFieldRegion SpreadField = "region"
	// SpreadByFieldZone groups clusters by zone.
	SpreadByFieldZone SpreadField = "zone"
	// SpreadByFieldProvider groups clusters by provider.
	SpreadByFieldProvider SpreadField = "provider"
)

// ReplicaSchedulingStrategy says how many of a template's replicas each chosen cluster runs.
type ReplicaSchedulingStrategy struct {
	// ReplicaSchedulingType says whether replicas are repeated in each cluster or shared among them.
	// Defaults to Divided.
	// +optional
	// +default="Divided"
	ReplicaSchedulingType ReplicaSchedulingType `json:"replicaSchedulingType,omitempty"`
	// ReplicaDivisionPreference says how Divided replicas are shared. With Divided it defaults to Weighted.
	// +optional
	ReplicaDivisionPreference ReplicaDivisionPreference `json:"replicaDivisionPreference,omitempty"`
	// WeightPreference gives the weights for Weighted. If it is unset, clusters weigh the same.
	// +optional
	WeightPreference *ClusterPreferences `json:"weightPreference,omitempty"`
	// ReplicaLimits bound the shares of Divided replicas. A cluster takes the first entry that matches it.
	// Skein only.
	// +optional
	// +listType=atomic
	ReplicaLimits []ReplicaLimit `json:"replicaLimits,omitempty"`
}

// ReplicaSchedulingType says whether replicas are repeated or shared.
// +enum
type ReplicaSchedulingType string

const (
	// ReplicaSchedulingTypeDuplicated runs all of the template's replicas in each cluster.
	ReplicaSchedulingTypeDuplicated ReplicaSchedulingType = "Duplicated"
	// ReplicaSchedulingTypeDivided gives the clusters shares that add up to the template's replicas.
	ReplicaSchedulingTypeDivided ReplicaSchedulingType = "Divided"
)

// ReplicaDivisionPreference says how replicas are shared.
// +enum
type ReplicaDivisionPreference string

const (
	// ReplicaDivisionPreferenceAggregated uses the fewest clusters that have enough capacity.
	ReplicaDivisionPreferenceAggregated ReplicaDivisionPreference = "Aggregated"
	// ReplicaDivisionPreferenceWeighted shares replicas in proportion to the clusters' weights.
	ReplicaDivisionPreferenceWeighted ReplicaDivisionPreference = "Weighted"
)

// ClusterPreferences gives each cluster a weight.
type ClusterPreferences struct {
	// StaticWeightList gives fixed weights. A cluster takes the largest that matches it, and gets no replicas
	// if none does.
	// +optional
	// +listType=atomic
	StaticWeightList []StaticClusterWeight `json:"staticWeightList,omitempty"`
	// DynamicWeight weighs clusters by their present state. If it is set, staticWeightList is ignored.
	// +optional
	DynamicWeight DynamicWeightFactor `json:"dynamicWeight,omitempty"`
}

// StaticClusterWeight gives some clusters a fixed weight.
type StaticClusterWeight struct {
	// TargetCluster matches the clusters.
	// +required
	TargetCluster ClusterAffinity `json:"targetCluster"`
	// Weight is the weight of each of them, at least 1.
	// +required
	Weight int64 `json:"weight"`
}

// DynamicWeightFactor is a measure by which clusters are weighed.
// +enum
type DynamicWeightFactor string

// DynamicWeightByAvailableReplicas weighs a cluster by how many more replicas it has capacity for.
const DynamicWeightByAvailableReplicas DynamicWeightFactor = "AvailableReplicas"

// ReplicaLimit bounds the share of each cluster that it matches.
type ReplicaLimit struct {
	// TargetCluster matches the clusters. If it is unset, it matches them all.
	// +optional
	TargetCluster *ClusterAffinity `json:"targetCluster,omitempty"`
	// MinReplicas is the smallest share of each.
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// MaxReplicas is the largest share of each.
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// WorkloadAffinity relates a template's clusters to those of other templates in its namespace.
type WorkloadAffinity struct {
	// Affinity limits the template to clusters that have another template of its group. The first of a group may go anywhere.
	// +optional
	Affinity *WorkloadAffinityTerm `json:"affinity,omitempty"`
	// AntiAffinity keeps the template off clusters that have another template of its group.
	// +optional
	AntiAffinity *WorkloadAntiAffinityTerm `json:"antiAffinity,omitempty"`
}

// WorkloadAffinityTerm defines groups of templates that stay together.
type WorkloadAffinityTerm struct {
	// GroupByLabelKey is a label key. Templates with the same value for it are one group.
	// +required
	GroupByLabelKey string `json:"groupByLabelKey"`
}

// WorkloadAntiAffinityTerm defines groups of templates that stay apart.
type WorkloadAntiAffinityTerm struct {
	// GroupByLabelKey is a label key. Templates with the same value for it are one group.
	// +required
	GroupByLabelKey string `json:"groupByLabelKey"`
}
