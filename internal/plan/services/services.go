// Package services says which Services cross clusters, and under what names: those of a
// MultiClusterService, and those derived from a ServiceImport. It is pure, and imports no client.
package services

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
)

// The kinds that share one Service's namespace and name.
var (
	ServiceKind      = schema.GroupKind{Kind: "Service"}
	ExportKind       = schema.GroupKind{Group: mcsv1beta1.GroupName, Kind: "ServiceExport"}
	ImportKind       = schema.GroupKind{Group: mcsv1beta1.GroupName, Kind: "ServiceImport"}
	MultiClusterKind = schema.GroupKind{Group: networkingv1alpha1.GroupName, Kind: "MultiClusterService"}
)

// Key returns the key of the object of that kind for a Service.
func Key(kind schema.GroupKind, service types.NamespacedName) template.Key {
	return template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: service.Namespace, Name: service.Name}
}

// Of returns the Service's namespace and name from a key. It is the inverse of Key.
func Of(key template.Key) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}

// Roles are the clusters that take part in a MultiClusterService, by name.
type Roles struct {
	Providers, Consumers []string
}

// RolesOf picks the roles among the clusters that are not leaving. A nil service has none.
func RolesOf(service *networkingv1alpha1.MultiClusterService, clusters []*clusterv1alpha1.Cluster) Roles {
	if service == nil || service.DeletionTimestamp != nil || !slices.Contains(service.Spec.Types, networkingv1alpha1.ExposureTypeCrossCluster) {
		return Roles{}
	}
	return Roles{
		Providers: pick(clusters, service.Spec.ProviderClusters, service.Spec.ServiceProvisionClusters),
		Consumers: pick(clusters, service.Spec.ConsumerClusters, service.Spec.ServiceConsumptionClusters),
	}
}

// All returns the clusters that have either role.
func (r Roles) All() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Providers, r.Consumers))))
}

func pick(clusters []*clusterv1alpha1.Cluster, selectors []networkingv1alpha1.ClusterSelector, older []string) (picked []string) {
	for _, cluster := range clusters {
		named := slices.Contains(selectors, networkingv1alpha1.ClusterSelector{Name: cluster.Name})
		if len(selectors) == 0 {
			named = len(older) == 0 || slices.Contains(older, cluster.Name)
		}
		if named && cluster.DeletionTimestamp == nil {
			picked = append(picked, cluster.Name)
		}
	}
	slices.Sort(picked)
	return picked
}
