package hubcache

import (
	"context"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// tenantRules has the cached Tenants, compiled when they are first needed after a change.
type tenantRules struct {
	mu       sync.Mutex
	compiled *tenancy.Rules
	onChange informer.Handlers[func(namespace string)]
}

func (h *Hub) followTenants() {
	notify := func(namespace string) {
		for handle := range h.tenancy.onChange.All {
			handle(namespace)
		}
	}
	recompile := func(replay bool) {
		h.tenancy.mu.Lock()
		h.tenancy.compiled = nil
		h.tenancy.mu.Unlock()
		if !replay {
			notify(metav1.NamespaceAll)
		}
	}
	h.Tenants.Subscribe(func(c informer.Change[*fleetv1alpha1.Tenant]) {
		if c.SpecChanged() {
			recompile(c.Replay)
		}
	})
	h.RestoreHold.fleets.Subscribe(func(c informer.Change[*fleetv1alpha1.Fleet]) {
		if len(c.Versions()) == 1 || c.Old.Spec != c.New.Spec {
			recompile(c.Replay)
		}
	})
	h.Namespaces.Subscribe(func(c informer.Change[*corev1.Namespace]) {
		if !c.Replay && (len(c.Versions()) == 1 || !maps.Equal(c.Old.Labels, c.New.Labels)) && h.rules().ReadsLabels() {
			notify(c.Latest().Name)
		}
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if !c.Replay && c.Old != nil && c.New != nil && LabelsOrSpecChanged(c) && h.rules().Distinguishes(c.Old, c.New) {
			notify(metav1.NamespaceAll)
		}
	})
}

func (h *Hub) rules() tenancy.Rules {
	h.tenancy.mu.Lock()
	defer h.tenancy.mu.Unlock()
	if h.tenancy.compiled == nil {
		h.tenancy.compiled = new(tenancy.NewRules(h.Tenants.All(), h.Fleet()))
	}
	return *h.tenancy.compiled
}

// Limit returns the clusters that a namespace may use.
func (h *Hub) Limit(namespace string) tenancy.Limit {
	var set labels.Set
	if cached := h.Namespaces.Get("", namespace); cached != nil {
		set = cached.Labels
	}
	return h.rules().Limit(namespace, set)
}

// ClustersFor returns, in no order, the Clusters that a namespace may use.
func (h *Hub) ClustersFor(namespace string) []*clusterv1alpha1.Cluster {
	return h.Limit(namespace).Allowed(h.Clusters.All())
}

// OpenTo is Open for a cluster that the namespace must be allowed to use.
func (h *Hub) OpenTo(namespace, name string) bool {
	cluster := h.Cluster(name)
	return cluster != nil && cluster.DeletionTimestamp == nil && h.Limit(namespace).Allows(cluster)
}

// OnLimit calls f when a namespace may have gained or lost the use of a cluster that is in the fleet. It is given "" for all.
func (h *Hub) OnLimit(f func(namespace string)) { h.tenancy.onChange.Add(f) }

// Limited returns the templates that have a binding and a namespace's Limit or, given "", all that have a binding.
func (h *Hub) Limited(namespace string) []template.Key {
	if namespace == metav1.NamespaceAll {
		return h.Bound(namespace)
	}
	return append(h.Bound(namespace), template.Key{Kind: template.NamespaceKind.Kind, Name: namespace})
}

// ConfirmLimit fails unless the server, too, lets a namespace use the targets that the cache does. Each kind has its own cache, so a
// Tenant that was applied just before its first workload may not be cached yet.
func (h *Hub) ConfirmLimit(ctx context.Context, namespace string, targets []bindingmeta.Target) error {
	if namespace == "" || len(targets) == 0 {
		return nil
	}
	list, err := h.tenants.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("reading the Tenants: %w", err)
	}
	rules := tenancy.NewRules(tenancy.Pointers(list.Items), h.Fleet())
	var set labels.Set
	if rules.ReadsLabels() {
		stored, err := h.namespaces.Get(ctx, namespace, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		set = stored.Labels
	}
	cached, stored := h.Limit(namespace), rules.Limit(namespace, set)
	for _, target := range targets {
		if cluster := h.Cluster(target.Cluster); cluster != nil && cached.Allows(cluster) && !stored.Allows(cluster) {
			return fmt.Errorf("the cache has yet to show that %s", stored.Summary())
		}
	}
	return nil
}
