// Package schedule decides which clusters get a template, and how many replicas each.
// It filters, spreads and divides, and can give a reason for every cluster.
// It is pure: it reads its Input, changes none of it, and imports no client.
package schedule

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Input is all that a placement depends on.
type Input struct {
	// Spec is the binding as it is wanted, except that its Clusters are the previous shares.
	// A nil Placement means every cluster.
	Spec *workv1alpha2.ResourceBindingSpec
	// HasReplicas is false for a kind that has no replicas. It is true for a workload, even one that is scaled to zero.
	HasReplicas bool
	// WillServe reports whether the kind's CRD is being sent to a cluster. If it is nil, the CRD is being sent to none.
	WillServe func(cluster string) bool
	// PlacementChanged says that the previous shares may not satisfy Spec.Placement. It must stay true until Schedule has
	// succeeded, so set it after a Failure too.
	PlacementChanged bool
	// PlacementEdited says that the previous shares were chosen under a different placement, or by capacity for pods with
	// different requirements. If no cluster is eligible, all those shares are then kept, since the edit may be a typo.
	PlacementEdited bool
	// Rebalance schedules from scratch, ignoring the previous shares and Group.
	Rebalance bool
	// Group is the name of the affinity group in use, from the last Result.
	Group string
	// Clusters is the whole fleet, sorted by name. A previous share in any other cluster is dropped.
	Clusters []*clusterv1alpha1.Cluster
	// Limit is the clusters that the template's namespace may use. A previous share in another moves as after an edit of the
	// placement.
	Limit tenancy.Limit
	// AffinityPeers and AntiAffinityPeers name the clusters that run the other workloads of this workload's
	// affinity group and anti-affinity group.
	AffinityPeers, AntiAffinityPeers sets.Set[string]
	// Reserved lists, by cluster, the replicas that were placed there but that its
	// status does not count yet, this binding's included.
	Reserved map[string][]Demand
	// Ended are the shares whose copy has run to its end, also those in clusters that have left the fleet. They go to no other
	// cluster, where they would run again. Running is how many other copies the template has, and is read only if there are any.
	Ended   []workv1alpha2.TargetCluster
	Running int
	// Now is used to check whether a toleration's tolerationSeconds have run out.
	Now time.Time
}

// Demand is a number of identical replicas.
type Demand struct {
	// Requirements may be nil. Each replica still counts against a node's limit on pods.
	Requirements *workv1alpha2.ReplicaRequirements
	Replicas     int32
	// Parts is set for a template with components, which counts as one replica. It has a Demand for each component.
	Parts []Demand
}

// Result is a placement. Shares and Group are to be stored even if there is a Failure.
type Result struct {
	// Shares is sorted by cluster name.
	Shares []workv1alpha2.TargetCluster
	// Group is the affinityName in use, if the placement has clusterAffinities.
	Group string
	// Failure is nil if the template is scheduled.
	Failure *Failure

	explain func() []Verdict
}

// Verdicts says what became of each of the Input's clusters, in their order.
// The reasons are worked out by this call, so the Input must not have changed.
func (r Result) Verdicts() []Verdict { return r.explain() }

// Verdict says whether a cluster has a share, and why.
type Verdict struct {
	Cluster  string
	Chosen   bool
	Replicas int32
	Reason   string
}

// Failure says why a template is not scheduled, as the reason and message of the Scheduled condition.
type Failure struct {
	Reason  Reason
	Message string
}

// Reason is the kind of a Failure.
type Reason string

const (
	// NoClusterFit means that no cluster is eligible. The previous shares stay, except where a duplicated
	// template's unchanged placement has stopped matching the cluster.
	NoClusterFit Reason = workv1alpha2.ReasonNoClusterFit
	// Unschedulable means that the eligible clusters cannot take the template as asked.
	// The previous shares stay, except in clusters that are leaving.
	Unschedulable Reason = workv1alpha2.ReasonUnschedulable
)
