package bindingmeta

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Target is a cluster that should have a copy of a template.
type Target struct {
	Cluster string
	// Replicas is the cluster's share.
	Replicas int32
	// Frozen marks a copy that stays as it is, because no policy claims the template any more.
	Frozen bool
	// Leaving marks an old copy in a cluster that has no share. Only an eviction task keeps the copy there.
	Leaving bool
}

// Targets returns every cluster that should have a copy, sorted by name: the binding's own Footprint, and the clusters of the
// workloads that depend on its template. A nil binding has no targets.
func Targets(b workv1alpha2.Binding) []Target {
	if b == nil {
		return nil
	}
	record := RecordOf(b)
	spec, frozen := b.GetSpec(), !record.Claimed()
	byName := map[string]Target{}
	for i, share := range Footprint(spec) { // the shares come first
		byName[share.Name] = Target{Cluster: share.Name, Replicas: share.Replicas, Frozen: frozen, Leaving: i >= len(spec.Clusters)}
	}
	for _, user := range spec.RequiredBy {
		for _, share := range user.Clusters {
			own, placed := byName[share.Name]
			if !placed {
				own = Target{Cluster: share.Name, Replicas: spec.Replicas}
			}
			own.Frozen, own.Leaving = record.Barred, false
			byName[share.Name] = own
		}
	}
	targets := make([]Target, 0, len(byName))
	for _, target := range byName {
		targets = append(targets, target)
	}
	slices.SortFunc(targets, func(a, b Target) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return targets
}

// TargetIn returns the one of a binding's Targets that is in a cluster, if there is one, at less cost than making them all.
func TargetIn(b workv1alpha2.Binding, cluster string) (target Target, placed bool) {
	if b == nil {
		return Target{}, false
	}
	there := func(share workv1alpha2.TargetCluster) bool { return share.Name == cluster }
	spec := b.GetSpec()
	footprint := spec.Clusters
	if len(spec.GracefulEvictionTasks) > 0 {
		footprint = Footprint(spec)
	}
	if i := slices.IndexFunc(footprint, there); i >= 0 {
		target, placed = Target{Cluster: cluster, Replicas: footprint[i].Replicas, Frozen: !RecordOf(b).Claimed(), Leaving: i >= len(spec.Clusters)}, true
	}
	if !slices.ContainsFunc(spec.RequiredBy, func(user workv1alpha2.BindingSnapshot) bool { return slices.ContainsFunc(user.Clusters, there) }) {
		return target, placed
	}
	if !placed {
		target = Target{Cluster: cluster, Replicas: spec.Replicas}
	}
	target.Frozen, target.Leaving = RecordOf(b).Barred, false
	return target, true
}

// Summarize writes targets as "member1=2,member2=4", with names alone where there are no replicas.
func Summarize(targets []Target) string {
	words := make([]string, len(targets))
	for i, target := range targets {
		words[i] = target.Cluster
		if target.Replicas > 0 {
			words[i] = fmt.Sprintf("%s=%d", target.Cluster, target.Replicas)
		}
	}
	return cmp.Or(strings.Join(words, ","), "none")
}

// Divided reports whether a binding's replicas are divided among its clusters, as opposed to duplicated in each.
func Divided(spec *workv1alpha2.ResourceBindingSpec) bool {
	return Divides(spec.Placement)
}

// ExposureSuffix is appended to a MultiClusterService's name to form its entry in the spec.requiredBy of the Service's binding.
const ExposureSuffix = "-multiclusterservice"

// Exposed returns the clusters to which a Service is sent because of its MultiClusterService.
func Exposed(b workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	for _, user := range b.GetSpec().RequiredBy {
		if user.Name == b.GetSpec().Resource.Name+ExposureSuffix {
			return user.Clusters
		}
	}
	return nil
}

// Priority returns a binding's scheduling priority, which decides who is offered capacity first. It is zero if the binding is
// nil or has no PriorityClass.
func Priority(b workv1alpha2.Binding) int {
	if b == nil || b.GetSpec().SchedulePriority == nil {
		return 0
	}
	return int(b.GetSpec().SchedulePriority.Priority)
}

// Divides reports whether a placement, which may be nil, divides replicas among its clusters.
func Divides(p *policyv1alpha1.Placement) bool {
	return p != nil && p.ReplicaScheduling != nil && p.ReplicaScheduling.ReplicaSchedulingType != policyv1alpha1.ReplicaSchedulingTypeDuplicated
}

// PreservationRules returns the rules by which either kind of failover reads a copy's status.
func PreservationRules(spec *workv1alpha2.ResourceBindingSpec) (rules []policyv1alpha1.StatePreservationRule) {
	if f := spec.Failover; f != nil && f.Cluster != nil && f.Cluster.StatePreservation != nil {
		rules = append(rules, f.Cluster.StatePreservation.Rules...)
	}
	if f := spec.Failover; f != nil && f.Application != nil && f.Application.StatePreservation != nil {
		rules = append(rules, f.Application.StatePreservation.Rules...)
	}
	return rules
}
