// Package teams is the API server's side of Tenants. It tells which clusters a namespace may use, and lets a team read its own
// Clusters and Tenants, and its namespaces in its members. It reads Skein's stores and the host's RoleBindings, and writes nothing.
package teams

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	corev1listers "k8s.io/client-go/listers/core/v1"

	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry"
	"github.com/skein-dev/skein/pkg/registry/store"
)

// A Directory reads what decides the clusters that a namespace may use.
type Directory struct {
	groups     []*genericapiserver.APIGroupInfo
	stores     map[schema.GroupResource]*store.Resource
	fleets     rest.Getter
	namespaces corev1listers.NamespaceLister
}

var (
	clusters = clusterv1alpha1.Resource("clusters")
	tenants  = fleetv1alpha1.Resource("tenants")
	fleets   = fleetv1alpha1.Resource("fleets")
)

// NewDirectory returns a directory over the stores of Skein's groups, and the fleet's namespaces.
func NewDirectory(groups []*genericapiserver.APIGroupInfo, namespaces corev1listers.NamespaceLister) *Directory {
	d := &Directory{groups: groups, stores: map[schema.GroupResource]*store.Resource{}, namespaces: namespaces}
	d.fleets = registry.StorageOf(groups, fleets.WithVersion(version)).(rest.Getter)
	for _, resource := range append([]schema.GroupResource{clusters, tenants}, clusterPolicies...) {
		d.stores[resource] = registry.StorageOf(groups, resource.WithVersion(version)).(*store.Resource)
	}
	return d
}

// version is that of every resource which this package reads.
const version = "v1alpha1"

// list returns all of a resource's objects as they are now. They share their content with the watch cache.
func list[T any](ctx context.Context, d *Directory, resource schema.GroupResource) (items []T, _ error) {
	all, err := d.stores[resource].List(request.WithNamespace(ctx, metav1.NamespaceNone), &metainternalversion.ListOptions{})
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(all, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, err
}

// Rules returns the fleet's Tenants, compiled.
func (d *Directory) Rules(ctx context.Context) (tenancy.Rules, error) {
	stored, err := list[*fleetv1alpha1.Tenant](ctx, d, tenants)
	if err != nil {
		return tenancy.Rules{}, err
	}
	return d.compile(ctx, stored)
}

func (d *Directory) compile(ctx context.Context, stored []*fleetv1alpha1.Tenant) (tenancy.Rules, error) {
	fleet, err := d.fleets.Get(request.WithNamespace(ctx, metav1.NamespaceNone), fleetv1alpha1.DefaultFleet, &metav1.GetOptions{})
	if err != nil {
		return tenancy.Rules{}, err
	}
	return tenancy.NewRules(stored, fleet.(*fleetv1alpha1.Fleet)), nil
}

// Limit returns the clusters that a namespace may use under some rules.
func (d *Directory) Limit(rules tenancy.Rules, namespace string) tenancy.Limit {
	var set labels.Set
	if cached, err := d.namespaces.Get(namespace); err == nil {
		set = cached.Labels
	}
	return rules.Limit(namespace, set)
}

// WhyOutside returns why a namespace may not use a cluster, or "" if it may.
func (d *Directory) WhyOutside(ctx context.Context, namespace, name string) (string, error) {
	rules, err := d.Rules(ctx)
	limit := d.Limit(rules, namespace)
	if err != nil || !limit.Limits() {
		return "", err
	}
	cluster, err := d.stores[clusters].Get(request.WithNamespace(ctx, metav1.NamespaceNone), name, &metav1.GetOptions{})
	if err != nil || limit.Allows(cluster.(*clusterv1alpha1.Cluster)) {
		return "", err
	}
	return limit.Why(), nil
}
