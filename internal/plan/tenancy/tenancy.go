// Package tenancy says which clusters a namespace may use, by the Tenants that it is in. The scheduler, dispatch, the API server and
// the CLI all ask it. It is pure, and imports no client.
package tenancy

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// NarrowedAnnotation is "true" on a Tenant as a team reads it. Such a Tenant names only the team's namespaces, and the team can
// read no other Clusters than those that its namespaces may use.
const NarrowedAnnotation = fleetv1alpha1.GroupName + "/narrowed"

// IsNarrowed reports whether a Tenant was read by a team.
func IsNarrowed(tenant *fleetv1alpha1.Tenant) bool {
	return tenant.Annotations[NarrowedAnnotation] == "true"
}

// Rules are a fleet's Tenants, compiled. The zero value has none, and limits no namespace.
type Rules struct {
	all       []*tenant
	byName    map[string][]*tenant
	selecting []*tenant
	// closed is true if a namespace that is in no Tenant has no clusters.
	closed bool
}

type tenant struct {
	name       string
	namespaces labels.Selector
	clusters   affinity.Selector
}

// NewRules compiles the Tenants, and the Fleet's setting for a namespace that is in none. The Fleet may be nil.
func NewRules(tenants []*fleetv1alpha1.Tenant, fleet *fleetv1alpha1.Fleet) Rules {
	r := Rules{byName: map[string][]*tenant{}, closed: fleet != nil && fleet.Spec.NamespacesWithoutTenant == fleetv1alpha1.NoClusters}
	for _, stored := range tenants {
		t := &tenant{name: stored.Name, clusters: affinity.New(stored.Spec.Clusters)}
		r.all = append(r.all, t)
		for _, namespace := range stored.Spec.Namespaces {
			r.byName[namespace] = append(r.byName[namespace], t)
		}
		if stored.Spec.NamespaceSelector == nil {
			continue
		}
		var err error
		if t.namespaces, err = metav1.LabelSelectorAsSelector(stored.Spec.NamespaceSelector); err == nil { // Validation has refused any other.
			r.selecting = append(r.selecting, t)
		}
	}
	return r
}

// Pointers returns the items of a list in the form that this package takes.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

// Empty reports whether every namespace may use every cluster.
func (r Rules) Empty() bool { return len(r.all) == 0 && !r.closed }

// ReadsLabels reports whether the labels of namespaces matter.
func (r Rules) ReadsLabels() bool { return len(r.selecting) > 0 }

// Distinguishes reports whether some Tenant has only one of two clusters, such as one before an edit and after it.
func (r Rules) Distinguishes(a, b *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(r.all, func(t *tenant) bool { return t.clusters.Matches(a) != t.clusters.Matches(b) })
}

// Limit returns what a namespace with those labels may use. What is in no namespace, "", may use every cluster.
func (r Rules) Limit(namespace string, set labels.Set) Limit {
	if namespace == "" || r.Empty() {
		return Limit{}
	}
	l := Limit{namespace: namespace, tenants: slices.Clone(r.byName[namespace])}
	if r.ReadsLabels() { // A host object's namespace may not be in the fleet, and then has only its name.
		set = labels.Merge(set, labels.Set{corev1.LabelMetadataName: namespace})
	}
	for _, t := range r.selecting {
		if t.namespaces.Matches(set) && !slices.Contains(l.tenants, t) {
			l.tenants = append(l.tenants, t)
		}
	}
	if len(l.tenants) == 0 && !r.closed {
		return Limit{}
	}
	return l
}

// NamespaceOf returns the namespace whose Limit a template has: the one that it is in, or is. That is "" for any other template.
func NamespaceOf(key template.Key) string {
	if key.GroupKind() == template.NamespaceKind {
		return key.Name
	}
	return key.Namespace
}

// A Limit is the clusters that one namespace may use. The zero value allows them all.
type Limit struct {
	namespace string
	tenants   []*tenant
	// among, if set, has the only clusters that can be allowed.
	among sets.Set[string]
}

// Limits reports whether there can be a cluster that the namespace may not use.
func (l Limit) Limits() bool { return l.namespace != "" }

// Allows reports whether the namespace may use a cluster.
func (l Limit) Allows(cluster *clusterv1alpha1.Cluster) bool {
	return !l.Limits() || (l.among == nil || l.among.Has(cluster.Name)) &&
		slices.ContainsFunc(l.tenants, func(t *tenant) bool { return t.clusters.Matches(cluster) })
}

// Allowed returns those of the clusters that the namespace may use. It does not change its argument, and may return it.
func (l Limit) Allowed(clusters []*clusterv1alpha1.Cluster) []*clusterv1alpha1.Cluster {
	if !l.Limits() {
		return clusters
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(c *clusterv1alpha1.Cluster) bool { return !l.Allows(c) })
}

// Among returns a Limit that allows no other clusters than those named. It is for one who knows the others only by name.
func (l Limit) Among(names sets.Set[string]) Limit {
	l.among = names
	return l
}

// Tenants returns the sorted names of the namespace's Tenants.
func (l Limit) Tenants() (names []string) {
	for _, t := range l.tenants {
		names = append(names, t.name)
	}
	slices.Sort(names)
	return names
}

// Why says why a cluster that is not allowed is not. It tells nothing of that cluster, which may be another team's.
func (l Limit) Why() string {
	if len(l.tenants) == 0 {
		return l.Summary()
	}
	return "it is outside " + l.title() + ", which namespace " + l.namespace + " is in"
}

// Summary says that the namespace may use only some clusters, or none.
func (l Limit) Summary() string {
	if len(l.tenants) == 0 {
		return "namespace " + l.namespace + " is in no Tenant, and the Fleet's spec.namespacesWithoutTenant is NoClusters"
	}
	return "namespace " + l.namespace + " may use only the clusters of " + l.title()
}

func (l Limit) title() string { return "Tenant " + strings.Join(l.Tenants(), " and Tenant ") }
