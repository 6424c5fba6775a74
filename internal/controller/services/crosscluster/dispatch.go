// Package crosscluster gives consumers the endpoints that providers report, for MultiClusterServices
// and ServiceImports alike. It writes Works, and the status of MultiClusterServices.
package crosscluster

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/endpoints"
	"github.com/skein-dev/skein/internal/plan/services"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Controller is a loop whose keys are the names of Services.
type Controller = loop.Loop[types.NamespacedName]

// newController returns a loop that queues every Service whose endpoints may have to be sent again.
func newController(h *hubcache.Hub, name string, reconcile func(context.Context, types.NamespacedName) error) *Controller {
	l := loop.New(name, 4, reconcile)
	queue := func(work *workv1alpha1.Work, priority informer.Priority) {
		if service, ok := endpoints.Concerns(work); ok {
			l.AddWithPriority(priority, service)
			if imported, derived := services.ImportOf(services.Key(services.ServiceKind, service)); derived {
				l.AddWithPriority(priority, imported)
			}
		}
	}
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) { queue(c.Latest(), c.Priority()) })
	h.Services.Subscribe(func(c informer.Change[*networkingv1alpha1.MultiClusterService]) {
		l.AddWithPriority(c.Priority(), client.ObjectKeyFromObject(c.Latest()))
	})
	h.OnLimit(func(string) {
		for _, work := range h.Works.All() {
			queue(work, informer.LowPriority)
		}
		for _, service := range h.Services.All() {
			l.AddLowPriority(client.ObjectKeyFromObject(service))
		}
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if !c.Replay && (c.SpecChanged() || clustermeta.Down(c.Old) != clustermeta.Down(c.New)) {
			for _, work := range h.Works.In(clusterv1alpha1.ExecutionNamespace(c.Latest().Name)) {
				queue(work, informer.NormalPriority)
			}
		}
	})
	return l
}

// NewImportDispatch subscribes the controller `endpointSlice` to the hub.
func NewImportDispatch(h *hubcache.Hub) *Controller {
	return newController(h, "endpointSlice", func(ctx context.Context, name types.NamespacedName) error {
		owner := services.Key(services.ImportKind, name)
		return send(ctx, h, endpoints.Route{
			Owner:     owner,
			Providers: clustersOf(withCopy(h, services.Key(services.ExportKind, name))),
			Consumers: within(withCopy(h, services.DerivedKey(name)), clustersOf(withCopy(h, owner))),
		})
	})
}

// NewServiceDispatch subscribes the controller `endpointsliceDispatch` to the hub.
func NewServiceDispatch(h *hubcache.Hub) *Controller {
	return newController(h, "endpointsliceDispatch", func(ctx context.Context, name types.NamespacedName) error {
		service := h.Services.Get(name.Namespace, name.Name)
		roles, copies := services.RolesOf(service, h.ClustersFor(name.Namespace)), withCopy(h, services.Key(services.ServiceKind, name))
		route := endpoints.Route{
			Owner:     services.Key(services.MultiClusterKind, name),
			Providers: clustersOf(within(copies, roles.Providers)),
			Consumers: within(copies, roles.Consumers),
		}
		err := send(ctx, h, route)
		problems := lacking(roles.All(), copies)
		if err != nil {
			problems = append(problems, "the hub has yet to store the slices")
		}
		for _, work := range deliveries(h, route.Owner) {
			if why := workmeta.DeliveryOf(work).Message; why != "" {
				problems = append(problems, workmeta.ClusterOf(work)+": "+why)
			}
		}
		return errors.Join(err, report(ctx, h, service, networkingv1alpha1.ConditionEndpointSliceDispatched, problems))
	})
}

// send gives the consumers the EndpointSlices of the providers that are not down.
func send(ctx context.Context, h *hubcache.Hub, route endpoints.Route) error {
	route.Providers = slices.DeleteFunc(route.Providers, func(name string) bool {
		cluster := h.Cluster(name)
		return cluster == nil || clustermeta.Down(cluster)
	})
	return h.Converge(ctx, deliveries(h, route.Owner), route.Works(h.Reports(services.Of(route.Owner))))
}

// deliveries returns the owned Works of an object that carry EndpointSlices.
func deliveries(h *hubcache.Hub, owner template.Key) []*workv1alpha1.Work {
	return slices.DeleteFunc(h.OwnedWorks(owner), isRequest)
}

func isRequest(work *workv1alpha1.Work) bool { return len(work.Spec.Workload.Manifests) == 0 }

// withCopy returns the Works of a template whose copy is in its member. A member's own Service of the same name is not a copy, so
// it neither provides endpoints nor receives any. Nor does a copy that is left outside its Tenant.
func withCopy(h *hubcache.Hub, key template.Key) []*workv1alpha1.Work {
	return slices.DeleteFunc(h.WorksOf(key), func(work *workv1alpha1.Work) bool {
		return !workmeta.HasActiveCopy(work) || !h.OpenTo(key.Namespace, workmeta.ClusterOf(work))
	})
}

func within(works []*workv1alpha1.Work, clusters []string) []*workv1alpha1.Work {
	return slices.DeleteFunc(slices.Clone(works), func(work *workv1alpha1.Work) bool { return !slices.Contains(clusters, workmeta.ClusterOf(work)) })
}

func clustersOf(works []*workv1alpha1.Work) (clusters []string) {
	for _, work := range works {
		clusters = append(clusters, workmeta.ClusterOf(work))
	}
	return clusters
}
