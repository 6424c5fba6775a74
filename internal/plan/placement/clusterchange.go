package placement

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A ClusterChange says which scheduled bindings to plan again when one cluster changes, so that a change does not cost a plan of
// the whole fleet. It does not cover bindings that wait to be scheduled, Tenants or MultiClusterServices.
type ClusterChange struct {
	// before is nil for a cluster that has joined, and after for one that has gone.
	before, after *clusterv1alpha1.Cluster
	name          string
	// relabelled is about what only selectors read, and altered about all else that can move a share.
	relabelled, altered bool
}

// NewClusterChange compares two versions of a cluster, of which one may be nil.
func NewClusterChange(before, after *clusterv1alpha1.Cluster) ClusterChange {
	if before == nil || after == nil {
		return ClusterChange{before: before, after: after, name: cmp.Or(before, after).Name, altered: true}
	}
	complete := func(cluster *clusterv1alpha1.Cluster) bool {
		return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionCompleteAPIEnablements)
	}
	return ClusterChange{
		before: before, after: after, name: after.Name,
		relabelled: !maps.Equal(before.Labels, after.Labels) || before.Status.KubernetesVersion != after.Status.KubernetesVersion,
		altered: before.UID != after.UID || clustermeta.Leaving(before) != clustermeta.Leaving(after) || !reflect.DeepEqual(before.Spec, after.Spec) ||
			clustermeta.Unserved(before) != clustermeta.Unserved(after) || clustermeta.Down(before) != clustermeta.Down(after) ||
			complete(before) != complete(after) || !reflect.DeepEqual(before.Status.APIEnablements, after.Status.APIEnablements),
	}
}

// Matters is false if the change concerns no scheduled binding, as one of capacity does not.
func (c ClusterChange) Matters() bool { return c.relabelled || c.altered }

// Concerns reports whether the change may change a binding's plan. Overridden says that an override which can reach the template
// tells the two versions apart.
func (c ClusterChange) Concerns(b workv1alpha2.Binding, overridden bool) bool {
	spec := b.GetSpec()
	switch {
	case c.altered:
		return readsWholeFleet(b) || c.isNamedIn(spec) || c.mayBeChosenBy(spec)
	case !c.relabelled:
		return false
	case overridden && spec.PropagateDeps: // The cluster's copy may now name other dependencies.
		return true
	}
	return spec.Placement != nil && schedule.Distinguishes(spec.Placement, c.before, c.after)
}

func (c ClusterChange) isNamedIn(spec *workv1alpha2.ResourceBindingSpec) bool {
	own := func(share workv1alpha2.TargetCluster) bool { return share.Name == c.name }
	return slices.ContainsFunc(spec.Clusters, own) ||
		slices.ContainsFunc(spec.RequiredBy, func(user workv1alpha2.BindingSnapshot) bool { return slices.ContainsFunc(user.Clusters, own) })
}

func (c ClusterChange) mayBeChosenBy(spec *workv1alpha2.ResourceBindingSpec) bool {
	return spec.Placement != nil && slices.ContainsFunc([]*clusterv1alpha1.Cluster{c.before, c.after}, func(cluster *clusterv1alpha1.Cluster) bool {
		return cluster != nil && schedule.InSomeGroup(spec.Placement, cluster)
	})
}

// readsWholeFleet reports whether a binding's plan may depend on clusters that it neither has nor could choose. Evictions and
// failbacks pause while most clusters are down, and peers may be anywhere.
func readsWholeFleet(b workv1alpha2.Binding) bool {
	spec, conditions := b.GetSpec(), b.GetStatus().Conditions
	return len(spec.GracefulEvictionTasks) > 0 || spec.Failover != nil && spec.Failover.Failback != nil || spec.WorkloadAffinityGroups != nil ||
		meta.IsStatusConditionTrue(conditions, bindingmeta.ConditionEvictionPaused) || meta.IsStatusConditionTrue(conditions, bindingmeta.ConditionMoveHeld)
}
