package tenant

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A List is what `skein tenant list` prints. Scripts read its JSON, so those names must not change.
type List struct {
	Items []Item `json:"items"`
}

// An Item is one Tenant, with what its selectors match now.
type Item struct {
	Name       string   `json:"name"`
	Namespaces []string `json:"namespaces"`
	Clusters   []string `json:"clusters"`
}

// List returns the Tenants that the user may read. For a team those are its own.
func (h *Hub) List(ctx context.Context) (*List, error) {
	var tenants fleetv1alpha1.TenantList
	var clusters clusterv1alpha1.ClusterList
	var namespaces corev1.NamespaceList
	if err := h.fleet.List(ctx, &tenants); err != nil {
		return nil, err
	}
	if err := h.fleet.List(ctx, &clusters); err != nil {
		return nil, err
	}
	if tenancy.NewRules(tenancy.Pointers(tenants.Items), nil).ReadsLabels() {
		if err := h.fleet.List(ctx, &namespaces); err != nil {
			return nil, err
		}
	}
	list := &List{Items: []Item{}}
	for _, tenant := range tenancy.Pointers(tenants.Items) {
		rules, selector := tenancy.NewRules([]*fleetv1alpha1.Tenant{tenant}, nil), affinity.New(tenant.Spec.Clusters)
		in, given := sets.New(tenant.Spec.Namespaces...), sets.New[string]()
		for _, namespace := range namespaces.Items {
			if rules.Limit(namespace.Name, namespace.Labels).Limits() {
				in.Insert(namespace.Name)
			}
		}
		for _, cluster := range tenancy.Pointers(clusters.Items) {
			if selector.Matches(cluster) {
				given.Insert(cluster.Name)
			}
		}
		list.Items = append(list.Items, Item{Name: tenant.Name, Namespaces: sets.List(in), Clusters: sets.List(given)})
	}
	return list, nil
}

// WriteTable writes a row for each Tenant, and nothing if there is none.
func (l *List) WriteTable(out io.Writer) error {
	if len(l.Items) == 0 {
		return nil
	}
	table := printers.GetNewTabWriter(out)
	fmt.Fprintln(table, "NAME\tNAMESPACES\tCLUSTERS")
	for _, item := range l.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\n", item.Name, cmp.Or(strings.Join(item.Namespaces, ","), "<none>"), cmp.Or(strings.Join(item.Clusters, ","), "<none>"))
	}
	return table.Flush()
}
