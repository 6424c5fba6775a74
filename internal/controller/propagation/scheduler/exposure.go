package scheduler

import (
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/services"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
)

func (f fleet) Exposure(service types.NamespacedName) *networkingv1alpha1.MultiClusterService {
	return f.hub.Services.Get(service.Namespace, service.Name)
}

// subscribeExposures plans a Service again when the clusters of its MultiClusterService may have changed.
func (r *Reconciler) subscribeExposures() {
	queue := func(priority informer.Priority, service *networkingv1alpha1.MultiClusterService) {
		r.queue.AddWithPriority(priority, services.Key(services.ServiceKind, client.ObjectKeyFromObject(service)))
	}
	r.hub.Services.Subscribe(func(c informer.Change[*networkingv1alpha1.MultiClusterService]) {
		if c.SpecChanged() {
			queue(c.Priority(), c.Latest())
		}
	})
	queueAll := func() {
		for _, service := range r.hub.Services.All() {
			queue(informer.LowPriority, service)
		}
	}
	r.hub.OnLimit(func(string) { queueAll() })
	r.hub.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if !c.Replay && c.New != nil && (c.Old == nil || c.Old.UID != c.New.UID) {
			queueAll()
		}
	})
}
