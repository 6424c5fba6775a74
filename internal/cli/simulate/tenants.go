package simulate

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// tenants is what a snapshot knows of the clusters that namespaces may use.
type tenants struct {
	all   []*fleetv1alpha1.Tenant
	fleet *fleetv1alpha1.Fleet
	rules tenancy.Rules
	// namespaces has the labels of those that could be read.
	namespaces map[string]labels.Set
	// own is nil unless the user reads as a team. It then names the only Clusters that can be read.
	own sets.Set[string]
}

// readTenants must follow the reading of Clusters and of the Fleet.
func (s *Snapshot) readTenants(ctx context.Context) (err error) {
	s.tenants.all, err = list[*fleetv1alpha1.Tenant](ctx, s.hub.fleet, &fleetv1alpha1.TenantList{})
	if apierrors.IsForbidden(err) && s.missed(unreadClusters) || meta.IsNoMatchError(err) {
		err = nil // A team could have read both, and a server that does not serve Tenants has none.
	}
	if err := s.tolerate(err, "Tenants: one may limit a namespace to some clusters"); err != nil {
		return err
	}
	s.tenants.compile()
	if slices.ContainsFunc(s.tenants.all, tenancy.IsNarrowed) {
		s.tenants.own = sets.New[string]()
		for _, cluster := range s.clusters {
			s.tenants.own.Insert(cluster.Name)
		}
		return nil
	}
	empty := &metav1.PartialObjectMetadataList{}
	empty.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	namespaces, err := list[*metav1.PartialObjectMetadata](ctx, s.hub.fleet, empty)
	s.tenants.namespaces = map[string]labels.Set{}
	for _, namespace := range namespaces {
		s.tenants.namespaces[namespace.Name] = namespace.Labels
	}
	if apierrors.IsForbidden(err) && !s.tenants.rules.ReadsLabels() {
		return nil
	}
	return s.tolerate(err, "namespaces: the Tenants that select them by labels are left out")
}

func (t *tenants) compile() { t.rules = tenancy.NewRules(t.all, t.fleet) }

// Limit returns the clusters that a namespace may use.
func (s *Snapshot) Limit(namespace string) tenancy.Limit {
	set := s.tenants.namespaces[namespace]
	if t := s.assumed[template.Key{Kind: template.NamespaceKind.Kind, Name: namespace}]; t != nil {
		set = t.GetLabels()
	}
	return s.tenants.rules.Limit(namespace, set).Among(s.tenants.own)
}

// Namespaces returns, sorted, the fleet's namespaces. It is empty for a user who may not list them.
func (s *Snapshot) Namespaces() []string { return slices.Sorted(maps.Keys(s.tenants.namespaces)) }

// withOthersClusters adds to a team's Clusters a placeholder for each other one that a template's binding or policies name. The
// plans then say that it is outside the Tenant, and not that it has left the fleet.
func (s *Snapshot) withOthersClusters(t *template.Template, current workv1alpha2.Binding) []*clusterv1alpha1.Cluster {
	all := slices.Clone(s.clusters)
	for _, named := range s.namedClusters(t, current) {
		if !s.tenants.own.Has(named.Name) {
			all = append(all, named)
		}
	}
	slices.SortFunc(all, byName)
	return all
}

// WhyOutside returns why a template's namespace may not use a cluster, or "" if it may.
func (s *Snapshot) WhyOutside(key template.Key, name string) string {
	if limit, cluster := s.Limit(tenancy.NamespaceOf(key)), s.cluster(name); cluster != nil && !limit.Allows(cluster) {
		return limit.Why()
	}
	return ""
}
