package simulate

// This file stands in for what a user with only namespace rights may not read.

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// hiddenOwner rebuilds an unreadable cluster policy from the settings that it left in a binding. It returns nil if the binding's
// owner is no such policy.
func (s *Snapshot) hiddenOwner(b workv1alpha2.Binding) policyv1alpha1.Propagator {
	if b == nil || !s.missed(unreadPolicies) {
		return nil
	}
	record, spec := bindingmeta.RecordOf(b), b.GetSpec()
	if _, known := s.claims.Get(record.Policy); known || record.Policy.Name == "" || record.Policy.Namespace != "" {
		return nil
	}
	r := spec.Resource
	policySpec := policyv1alpha1.PropagationSpec{
		ResourceSelectors:  []policyv1alpha1.ResourceSelector{{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}},
		PropagateDeps:      new(spec.PropagateDeps),
		SchedulerName:      spec.SchedulerName,
		Failover:           spec.Failover,
		DependentOverrides: record.DependentOverrides,
	}
	if spec.Suspension != nil {
		policySpec.Suspension = &spec.Suspension.Suspension
	}
	if spec.Placement != nil {
		policySpec.Placement = *spec.Placement
	} else {
		policySpec.ActivationPreference, policySpec.SchedulerName = policyv1alpha1.LazyActivation, policyv1alpha1.DefaultSchedulerName
	}
	return &policyv1alpha1.ClusterPropagationPolicy{ObjectMeta: metav1.ObjectMeta{Name: record.Policy.Name}, Spec: policySpec}
}

// hiddenOverrides names the dependent overrides that must exist, readable or not, since the controller found them.
func (s *Snapshot) hiddenOverrides(b workv1alpha2.Binding) []string {
	if b == nil || !s.missed(unreadOverrides) {
		return nil
	}
	conditions := b.GetStatus().Conditions
	if meta.FindStatusCondition(conditions, workv1alpha2.ConditionFullyApplied) == nil {
		return nil // the controller has not been through this binding yet
	}
	if c := meta.FindStatusCondition(conditions, bindingmeta.ConditionRendered); c != nil && c.Reason == bindingmeta.ReasonWaitingForOverrides {
		return nil
	}
	return bindingmeta.RecordOf(b).DependentOverrides
}

func emptyOverride(name string) policyv1alpha1.Overrider {
	return &policyv1alpha1.ClusterOverridePolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// namedClusters returns placeholders for the clusters that a template's binding and policies name. Each claims to serve the
// template's kind.
func (s *Snapshot) namedClusters(t *template.Template, current workv1alpha2.Binding) (clusters []*clusterv1alpha1.Cluster) {
	var placements []*policyv1alpha1.Placement
	for _, candidate := range s.claims.Matching(t.Unstructured) {
		placements = append(placements, &candidate.Policy.GetSpec().Placement)
	}
	names := sets.New[string]()
	if current != nil {
		for _, share := range slices.Concat(current.GetSpec().Clusters, bindingmeta.Exposed(current)) {
			names.Insert(share.Name)
		}
		if placement := current.GetSpec().Placement; placement != nil {
			placements = append(placements, placement)
		}
	}
	for _, placement := range placements {
		for _, group := range groupsOf(placement) {
			names.Insert(group.ClusterNames...)
		}
	}
	for _, name := range sets.List(names) {
		cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		serve(cluster, t.GetAPIVersion(), clusterv1alpha1.APIResource{Kind: t.GetKind()})
		clusters = append(clusters, cluster)
	}
	return clusters
}

// distrustClusters discards a scheduling result that was computed from cluster names alone, and restores the current clusters. The
// result stands if the binding needed scheduling and its placement depends only on names.
func (p *Placement) distrustClusters(current workv1alpha2.Binding) {
	spec := p.Binding.GetSpec()
	if current == nil {
		current = &workv1alpha2.ResourceBinding{}
	}
	old := current.GetSpec()
	divided := bindingmeta.Divided(spec)
	settled := equality.Semantic.DeepEqual(old.Placement, spec.Placement) && (!divided || old.Replicas == spec.Replicas) &&
		equality.Semantic.DeepEqual(old.WorkloadAffinityGroups, spec.WorkloadAffinityGroups)
	if !settled && !p.Contended && placesByName(spec.Placement) {
		return
	}
	p.Unknown, p.Schedule = !settled, nil
	spec.Clusters, p.Binding.GetStatus().Conditions = slices.Clone(old.Clusters), current.GetStatus().Conditions
	spec.GracefulEvictionTasks = old.GracefulEvictionTasks
	for i := 0; i < len(spec.Clusters) && !divided; i++ {
		spec.Clusters[i].Replicas = spec.Replicas
	}
}

func groupsOf(p *policyv1alpha1.Placement) []policyv1alpha1.ClusterAffinity {
	var groups []policyv1alpha1.ClusterAffinity
	if p.ClusterAffinity != nil {
		groups = append(groups, *p.ClusterAffinity)
	}
	for _, term := range p.ClusterAffinities {
		groups = append(groups, term.ClusterAffinity)
	}
	return groups
}

// placesByName reports whether a placement lists its clusters, and selects among them by name alone.
func placesByName(p *policyv1alpha1.Placement) bool {
	groups := groupsOf(p)
	ok := len(groups) > 0
	for _, group := range groups {
		ok = ok && len(group.ClusterNames) > 0 && selectsByName(&group)
	}
	if r := p.ReplicaScheduling; r != nil {
		for _, limit := range r.ReplicaLimits {
			ok = ok && selectsByName(limit.TargetCluster)
		}
		if r.WeightPreference != nil {
			for _, weight := range r.WeightPreference.StaticWeightList {
				ok = ok && selectsByName(&weight.TargetCluster)
			}
		}
	}
	return ok
}

func overridesByName(spec *policyv1alpha1.OverrideSpec) bool {
	return !ptr.Deref(spec.ExpandVariables, false) && selectsByName(spec.TargetCluster) &&
		!slices.ContainsFunc(spec.OverrideRules, func(rule policyv1alpha1.RuleWithCluster) bool { return !selectsByName(rule.TargetCluster) })
}

func selectsByName(a *policyv1alpha1.ClusterAffinity) bool {
	return a == nil || a.LabelSelector == nil && a.FieldSelector == nil && a.Expression == ""
}
