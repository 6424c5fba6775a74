package admit

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// references is what a policy names outside itself. The fields are exported for semantic comparison.
type references struct {
	Selectors []policyv1alpha1.ResourceSelector
	Clusters  []clusterReference
	// Placement is a propagation policy's.
	Placement *policyv1alpha1.Placement
	// Stages has the clusters of each stage of a rollout.
	Stages []*policyv1alpha1.ClusterAffinity
	// Granted is a Tenant's clusters.
	Granted *policyv1alpha1.ClusterAffinity
}

type clusterReference struct {
	Path, Name string
	// Excluded is true of a cluster that is named only to be left out.
	Excluded bool
}

// referencesOf reports false if obj is no policy.
func referencesOf(obj runtime.Object) (references, bool) {
	var r references
	path := field.NewPath("spec")
	switch policy := obj.(type) {
	case policyv1alpha1.Propagator:
		spec := policy.GetSpec()
		r.Selectors, r.Placement = spec.ResourceSelectors, &spec.Placement
		r.addPlacement(path.Child("placement"), &spec.Placement)
		if s := spec.Suspension; s != nil && s.DispatchingOnClusters != nil {
			r.addNames(path.Child("suspension", "dispatchingOnClusters", "clusterNames"), s.DispatchingOnClusters.ClusterNames)
		}
	case policyv1alpha1.Overrider:
		spec := policy.GetSpec()
		r.Selectors = spec.ResourceSelectors
		r.addAffinity(path.Child("targetCluster"), spec.TargetCluster)
		for i, rule := range spec.OverrideRules {
			r.addAffinity(path.Child("overrideRules").Index(i).Child("targetCluster"), rule.TargetCluster)
		}
	case fleetv1alpha1.Rollout:
		r.Selectors = policy.GetSpec().ResourceSelectors
		for i, stage := range policy.GetSpec().Stages {
			r.Stages = append(r.Stages, stage.Clusters)
			r.addAffinity(path.Child("stages").Index(i).Child("clusters"), stage.Clusters)
		}
	case *policyv1alpha1.FederatedResourceQuota:
		for i, assignment := range policy.Spec.StaticAssignments {
			r.addName(path.Child("staticAssignments").Index(i).Child("clusterName"), assignment.ClusterName)
		}
	case *networkingv1alpha1.MultiClusterService:
		for i, provider := range policy.Spec.ProviderClusters {
			r.addName(path.Child("providerClusters").Index(i).Child("name"), provider.Name)
		}
		for i, consumer := range policy.Spec.ConsumerClusters {
			r.addName(path.Child("consumerClusters").Index(i).Child("name"), consumer.Name)
		}
	case *fleetv1alpha1.Tenant:
		r.Granted = policy.Spec.Clusters
		r.addAffinity(path.Child("clusters"), r.Granted)
	default:
		return r, false
	}
	return r, true
}

func (r *references) addPlacement(path *field.Path, p *policyv1alpha1.Placement) {
	r.addAffinity(path.Child("clusterAffinity"), p.ClusterAffinity)
	for i, term := range p.ClusterAffinities {
		path := path.Child("clusterAffinities").Index(i)
		r.addAffinity(path, &term.ClusterAffinity)
		for j, overflow := range term.OverflowAffinities {
			r.addAffinity(path.Child("overflowAffinities").Index(j), &overflow.ClusterAffinity)
		}
	}
	if p.ReplicaScheduling == nil {
		return
	}
	path = path.Child("replicaScheduling")
	if weights := p.ReplicaScheduling.WeightPreference; weights != nil {
		for i, weight := range weights.StaticWeightList {
			r.addAffinity(path.Child("weightPreference", "staticWeightList").Index(i).Child("targetCluster"), &weight.TargetCluster)
		}
	}
	for i, limit := range p.ReplicaScheduling.ReplicaLimits {
		r.addAffinity(path.Child("replicaLimits").Index(i).Child("targetCluster"), limit.TargetCluster)
	}
}

func (r *references) addAffinity(path *field.Path, a *policyv1alpha1.ClusterAffinity) {
	if a != nil {
		r.addNames(path.Child("clusterNames"), a.ClusterNames)
		for i, name := range a.Exclude {
			r.Clusters = append(r.Clusters, clusterReference{Path: path.Child("exclude").Index(i).String(), Name: name, Excluded: true})
		}
	}
}

func (r *references) addNames(path *field.Path, names []string) {
	for i, name := range names {
		r.addName(path.Index(i), name)
	}
}

func (r *references) addName(path *field.Path, name string) {
	r.Clusters = append(r.Clusters, clusterReference{Path: path.String(), Name: name})
}
