// Package remedy lists on each Cluster the actions of the Remedies that apply to it.
// It writes only status.remedyActions.
package remedy

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/failover"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
)

// Reconciler is the controller `remedy`.
type Reconciler struct {
	*loop.Loop[string]
	hub *hubcache.Hub
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub) *Reconciler {
	r := &Reconciler{hub: h}
	r.Loop = loop.New("remedy", 1, r.reconcile)
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) { r.AddWithPriority(c.Priority(), c.Latest().Name) })
	h.Remedies.Subscribe(func(c informer.Change[*remedyv1alpha1.Remedy]) {
		for _, cluster := range h.Clusters.All() {
			r.AddWithPriority(c.Priority(), cluster.Name)
		}
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	cluster := r.hub.Cluster(name)
	if cluster == nil {
		return nil
	}
	actions := failover.Actions(cluster, r.hub.Remedies.All())
	if slices.Equal(actions, cluster.Status.RemedyActions) {
		return nil
	}
	updated := cluster.DeepCopy()
	updated.Status.RemedyActions = actions
	return client.IgnoreNotFound(r.hub.Clusters.UpdateStatus(ctx, updated))
}
