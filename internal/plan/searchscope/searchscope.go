// Package searchscope works out what ResourceRegistries name: which resource may be cached from which clusters and namespaces. It is
// pure, and imports no client.
package searchscope

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

// A Scope is what registries name of one resource.
type Scope struct {
	Kind schema.GroupVersionKind
	// Namespaces are by cluster. If a set has "", which stands for all, it has no other.
	Namespaces map[string]sets.Set[string]
}

// Of returns a scope for each resource that registries name and a target cluster serves.
func Of(registries []searchv1alpha1.ResourceRegistry, clusters []clusterv1alpha1.Cluster) map[schema.GroupVersionResource]Scope {
	scopes := map[schema.GroupVersionResource]Scope{}
	for _, registry := range registries {
		targets := affinity.New(&registry.Spec.TargetCluster)
		for i := range clusters {
			cluster := &clusters[i]
			if cluster.DeletionTimestamp != nil || !targets.Matches(cluster) {
				continue
			}
			for _, selector := range registry.Spec.ResourceSelectors {
				served, ok := find(cluster, selector.APIVersion, func(r clusterv1alpha1.APIResource) bool { return r.Kind == selector.Kind })
				if !ok {
					continue
				}
				kind := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
				resource := kind.GroupVersion().WithResource(served.Name)
				if scopes[resource].Namespaces == nil {
					scopes[resource] = Scope{kind, map[string]sets.Set[string]{}}
				}
				scopes[resource].add(cluster.Name, selector.Namespace)
			}
		}
	}
	return scopes
}

func (s Scope) add(cluster, namespace string) {
	switch named := s.Namespaces[cluster]; {
	case named == nil || namespace == metav1.NamespaceAll:
		s.Namespaces[cluster] = sets.New(namespace)
	case !named.Has(metav1.NamespaceAll):
		named.Insert(namespace)
	}
}

// KindIn returns the kind of a resource, if a cluster serves that.
func KindIn(cluster *clusterv1alpha1.Cluster, resource schema.GroupVersionResource) (schema.GroupVersionKind, bool) {
	served, ok := find(cluster, resource.GroupVersion().String(), func(r clusterv1alpha1.APIResource) bool { return r.Name == resource.Resource })
	return resource.GroupVersion().WithKind(served.Kind), ok
}

func find(cluster *clusterv1alpha1.Cluster, groupVersion string, is func(clusterv1alpha1.APIResource) bool) (clusterv1alpha1.APIResource, bool) {
	for _, enablement := range cluster.Status.APIEnablements {
		if enablement.GroupVersion != groupVersion {
			continue
		}
		if i := slices.IndexFunc(enablement.Resources, is); i >= 0 {
			return enablement.Resources[i], true
		}
	}
	return clusterv1alpha1.APIResource{}, false
}
