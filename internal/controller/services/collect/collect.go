// Package collect reports to the hub the EndpointSlices of the Services that a member shares. It implements the controllers
// `serviceExport` and `endpointsliceCollect`, which differ only in the kind of object that asks for the slices. On the hub it
// reads only the member's own Works, and writes only the Works that are reports.
package collect

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/endpoints"
	"github.com/skein-dev/skein/internal/plan/services"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const byCollected = "collected"

// Duties say which of the two controllers run.
type Duties struct {
	// Exports is `serviceExport`, and Providers is `endpointsliceCollect`.
	Exports, Providers bool
}

func (d Duties) cover(asker schema.GroupKind) bool {
	return asker == services.ExportKind && d.Exports || asker == services.MultiClusterKind && d.Providers
}

// Reconciler reconciles shared Services. Its keys are their names.
type Reconciler struct {
	*loop.PerMember[types.NamespacedName]
	hub     *hubcache.View
	members *member.Pool
	duties  Duties
}

// New subscribes a reconciler to the hub and the members.
func New(h *hubcache.View, members *member.Pool, duties Duties) *Reconciler {
	r := &Reconciler{hub: h, members: members, duties: duties}
	r.PerMember = loop.NewPerMember("collect", loop.Limits{Member: 2, Fleet: 64}, r.reconcile)
	h.Works.Index(byCollected, func(work *workv1alpha1.Work) []string {
		if service, ok := subject(work); ok {
			return []string{workmeta.ClusterOf(work), workmeta.ClusterOf(work) + "/" + service.String()}
		}
		return nil
	})
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		for _, work := range c.Versions() {
			r.queue(work, c.Priority())
		}
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.New == nil {
			r.Stop(c.Old.Name)
		} else if !c.Replay && c.SpecChanged() {
			r.queueAll(c.New.Name)
		}
	})
	members.OnAPIs(r.queueAll) // a new connection has no watches
	members.OnSlices(func(cluster string, service types.NamespacedName) { r.For(cluster).Add(service) })
	return r
}

// subject returns the Service that a Work asks about, or reports on.
func subject(work *workv1alpha1.Work) (types.NamespacedName, bool) {
	if asker, asks := endpoints.Asks(work); asks {
		// A ServiceExport can have a name that is not valid for a Service.
		return services.Of(asker), len(validation.IsDNS1123Label(asker.Name)) == 0
	}
	return endpoints.Reported(work)
}

func (r *Reconciler) queue(work *workv1alpha1.Work, priority informer.Priority) {
	if service, ok := subject(work); ok {
		r.For(workmeta.ClusterOf(work)).AddWithPriority(priority, service)
	}
}

func (r *Reconciler) queueAll(cluster string) {
	for _, work := range r.hub.Works.ByIndex(byCollected, cluster) {
		r.queue(work, informer.LowPriority)
	}
}

func (r *Reconciler) reconcile(ctx context.Context, cluster string, service types.NamespacedName) error {
	if !r.hub.Serves(r.hub.Cluster(cluster)) {
		return nil
	}
	var reports []*workv1alpha1.Work
	var asked, ours bool
	for _, work := range r.hub.Works.ByIndex(byCollected, cluster+"/"+service.String()) {
		if asker, asks := endpoints.Asks(work); asks {
			asked, ours = true, ours || r.duties.cover(asker.GroupKind())
		} else {
			reports = append(reports, work)
		}
	}
	if !ours {
		r.members.ForgetSlices(cluster, service)
		if asked {
			return nil // The reports belong to a process that runs the other controller.
		}
		return r.hub.Converge(ctx, reports, nil)
	}
	m, err := r.members.Connect(cluster)
	if err != nil {
		return err
	}
	slices, listed := m.Slices(service)
	if !listed {
		return nil // Until the slices are listed, keep the last reports.
	}
	return r.hub.Converge(ctx, reports, endpoints.Reports(cluster, service, slices))
}
