package tenant

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/preview"
	"github.com/skein-dev/skein/internal/cli/simulate"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Spread returns a line for each thing that deleting a Tenant would let reach more clusters, or move.
func (h *Hub) Spread(ctx context.Context, name string) (lines []string, _ error) {
	tenant := &unstructured.Unstructured{}
	tenant.SetGroupVersionKind(fleetv1alpha1.SchemeGroupVersion.WithKind("Tenant"))
	if err := h.fleet.Get(ctx, client.ObjectKey{Name: name}, tenant); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Tenant %q: see `skein tenant list`", name)
	} else if err != nil {
		return nil, err
	}
	hub, err := simulate.Connect(ctx, h.config)
	if err != nil {
		return nil, err
	}
	before, err := simulate.Read(ctx, hub, nil, time.Now())
	if err != nil {
		return nil, err
	}
	after, _, err := before.Without(tenant)
	if err != nil {
		return nil, err
	}
	for _, namespace := range before.Namespaces() {
		if !slices.Contains(before.Limit(namespace).Tenants(), name) {
			continue
		}
		if limit := after.Limit(namespace); limit.Limits() {
			lines = append(lines, "Then "+limit.Summary())
		} else {
			lines = append(lines, "Then namespace "+namespace+" may use every cluster")
		}
	}
	changes, err := preview.Deletion(ctx, before, tenant)
	for _, change := range changes {
		if change.From != change.To {
			lines = append(lines, fmt.Sprintf("%s goes from %s to %s", change.Template.Title(), change.From, change.To))
		} else if len(change.Diffs) > 0 {
			lines = append(lines, fmt.Sprintf("%s is updated in %s", change.Template.Title(), strings.Join(slices.Sorted(maps.Keys(change.Diffs)), ",")))
		}
	}
	for _, unread := range before.Unread() {
		lines = append(lines, "You may not read "+unread)
	}
	return lines, err
}

// Delete deletes the rights that Create gave, and then the Tenant, so that the team never has every cluster. It writes a line for
// each object. The namespaces stay, with all that is in them.
func (h *Hub) Delete(ctx context.Context, name string, out io.Writer) error {
	tenant := &fleetv1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := client.NewDryRunClient(h.fleet).Delete(ctx, tenant); err != nil {
		return err
	}
	for _, kind := range []string{"RoleBinding", "ClusterRoleBinding"} {
		bindings := &metav1.PartialObjectMetadataList{TypeMeta: typeOf(rbacv1.SchemeGroupVersion, kind+"List")}
		if err := h.host.List(ctx, bindings, client.MatchingLabels{label: name}); err != nil {
			return fmt.Errorf("looking for the team's rights on the host: %w", err)
		}
		for _, binding := range bindings.Items {
			binding.TypeMeta = typeOf(rbacv1.SchemeGroupVersion, kind)
			deleted := title(&binding)
			if err := h.host.Delete(ctx, &binding); client.IgnoreNotFound(err) != nil {
				return err
			}
			fmt.Fprintln(out, deleted, "is deleted")
		}
	}
	if err := h.fleet.Delete(ctx, tenant); client.IgnoreNotFound(err) != nil {
		return err
	}
	fmt.Fprintf(out, "Tenant %s is deleted\n", name)
	return nil
}
