package bindingmeta

import (
	"slices"

	"k8s.io/utils/ptr"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Stranded reports whether an eviction task is still waiting for a cluster to move the workload to.
// The grace period of such a task has not begun.
func Stranded(t workv1alpha2.GracefulEvictionTask) bool { return t.CreationTimestamp == nil }

// KeepsCopy reports whether the copy in an eviction task's cluster is still meant to run. Even a task with the purge mode
// Directly keeps its copy while the workload has nowhere else to go.
func KeepsCopy(t workv1alpha2.GracefulEvictionTask) bool {
	return t.PurgeMode.Canonical() != policyv1alpha1.PurgeModeDirectly || Stranded(t)
}

// Suppressed reports whether an eviction task keeps its old copy until a user sets suppressDeletion to false.
func Suppressed(t workv1alpha2.GracefulEvictionTask) bool {
	return ptr.Deref(t.SuppressDeletion, t.PurgeMode == policyv1alpha1.PurgeModeNever)
}

// Footprint returns the clusters in which a binding's template is to run, with their replicas: first the scheduled shares, and
// then the old copies that eviction tasks keep running. It leaves out spec.requiredBy, which Targets includes.
func Footprint(spec *workv1alpha2.ResourceBindingSpec) []workv1alpha2.TargetCluster {
	footprint := slices.Clone(spec.Clusters)
	for _, t := range spec.GracefulEvictionTasks {
		if !KeepsCopy(t) {
			continue
		}
		old := workv1alpha2.TargetCluster{Name: t.FromCluster, Replicas: spec.Replicas}
		if t.Replicas != nil && Divides(spec.Placement) {
			old.Replicas = min(*t.Replicas, spec.Replicas)
		}
		if i := slices.IndexFunc(footprint, func(s workv1alpha2.TargetCluster) bool { return s.Name == old.Name }); i >= 0 {
			footprint[i].Replicas = max(footprint[i].Replicas, old.Replicas)
		} else {
			footprint = append(footprint, old)
		}
	}
	return footprint
}

// Suspended reports whether a binding suspends dispatching to a cluster.
func Suspended(spec *workv1alpha2.ResourceBindingSpec, cluster string) bool {
	s := spec.Suspension
	return s != nil && (ptr.Deref(s.Dispatching, false) || s.DispatchingOnClusters != nil && slices.Contains(s.DispatchingOnClusters.ClusterNames, cluster))
}
