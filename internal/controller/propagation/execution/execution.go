// Package execution is the third step on the path of a change. It applies each Work to its member, repairs drift, removes the
// copies of Works that are going, and reports the copies' state in the Work's status. Package bindingstatus gathers that status.
// It runs on the hub for Push members, and in the agent for a Pull member.
//
// One pass serves two controllers, `execution` and `workStatus`, so that a Work's status has one writer and is written once.
package execution

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// recheckInterval is how often to poll an object that no informer watches, because it lacks the fleet's label.
const recheckInterval = 10 * time.Second

// Duties say which of the two controllers run.
type Duties struct {
	// Write is `execution`, and Reflect is `workStatus`.
	Write, Reflect bool
}

// Reconciler reconciles Works. Its keys are their names.
type Reconciler struct {
	*loop.PerMember[string]
	duties       Duties
	hub          *hubcache.View
	members      *member.Pool
	interpreters *hubcache.Interpreters
	clock        clock.PassiveClock

	// unwritten has the statuses that wait to be written, by Work UID. A restart loses them, at the cost of one idle apply each.
	unwritten   *loop.Debouncer[types.UID, *workv1alpha1.WorkStatus]
	finalStates finalStates
	inHand      inHand
	hubWrites   *semaphore.Weighted
	// podInterests has, for each Work whose health depends on its pods, their namespaces.
	podInterests loop.Interests[inCluster, inCluster]
}

// New subscribes a reconciler to the hub and the members.
func New(h *hubcache.View, members *member.Pool, interpreters *hubcache.Interpreters, clock clock.PassiveClock, duties Duties) *Reconciler {
	r := &Reconciler{duties: duties, hub: h, members: members, interpreters: interpreters, clock: clock, hubWrites: semaphore.NewWeighted(maxHubWrites)}
	r.unwritten = loop.NewDebouncer[types.UID, *workv1alpha1.WorkStatus](clock, settleTime)
	r.PerMember = loop.NewPerMember("execution", loop.Limits{Member: 8, Fleet: 2 * maxHubWrites}, r.reconcile)
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		switch cluster := workmeta.ClusterOf(c.Latest()); {
		case c.New == nil:
			r.unwritten.Forget(c.Old.UID)
			r.finalStates.forget(cluster, c.Old.Name)
			r.podInterests.Set(inCluster{cluster, c.Old.Name})
		case cluster != "" && (c.SpecChanged() || !maps.Equal(c.Old.Annotations, c.New.Annotations)):
			r.For(cluster).AddWithPriority(c.Priority(), c.New.Name)
		}
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		switch {
		case c.Replay:
		case c.New == nil:
			r.Stop(c.Old.Name)
			r.queueAll(c.Old.Name)
		case c.SpecChanged() || clustermeta.Down(c.Old) != clustermeta.Down(c.New):
			r.queueAll(c.New.Name)
		}
	})
	interpreters.OnChange(r.queueKind)
	members.OnAPIs(r.queueAll)
	members.OnCopy(func(cluster string, c informer.Change[*member.CachedCopy]) {
		r.finalStates.observe(cluster, c)
		for _, obj := range c.Versions() { // Look at both versions, since the edit may have changed which Work it names.
			if work := obj.Work.Name; work != "" {
				r.For(cluster).Add(work)
			}
		}
	})
	members.OnRelist(r.queueRelisted)
	members.OnPodTrouble(r.queueForPods)
	r.subscribeStrays()
	return r
}

func (r *Reconciler) queueAll(cluster string) {
	r.queueStrayReport(cluster)
	for _, work := range r.hub.Works.In(clusterv1alpha1.ExecutionNamespace(cluster)) {
		r.For(cluster).AddLowPriority(work.Name)
	}
}

func (r *Reconciler) queueKind(kind schema.GroupKind) {
	ofKind := func(s workv1alpha1.ManifestStatus) bool {
		return s.Identifier.Group == kind.Group && s.Identifier.Kind == kind.Kind
	}
	for _, work := range r.hub.Works.All() {
		origin, _ := workmeta.OriginOf(work)
		if cluster := workmeta.ClusterOf(work); cluster != "" && (origin.Key.GroupKind() == kind || slices.ContainsFunc(work.Status.ManifestStatuses, ofKind)) {
			r.For(cluster).AddLowPriority(work.Name)
		}
	}
}

// pass is one reconciliation of one Work.
type pass struct {
	*Reconciler
	cluster *clusterv1alpha1.Cluster
	member  *member.Member
	work    *workv1alpha1.Work
	// status starts as the latest known status of the Work. The pass edits it, and then writes it.
	status *workv1alpha1.WorkStatus
	// updateOnly forbids creating the copy again, because a Job or the like would then run a second time.
	updateOnly bool
	// podNamespaces are those whose pods this pass has looked at.
	podNamespaces []inCluster
}

// reconcile handles one Work according to its state, and then writes its status. An active Work is applied. A Work with
// spec.removal has its copy retained, or removed once unused. A Work that is being deleted has its copy removed, and then loses
// its finalizer. The name of the stray report stands for a search for strays instead.
func (r *Reconciler) reconcile(ctx context.Context, clusterName, name string) error {
	work := r.inHand.take(inCluster{clusterName, name}, func() *workv1alpha1.Work {
		return r.hub.Works.Get(clusterv1alpha1.ExecutionNamespace(clusterName), name)
	})
	defer r.inHand.drop(inCluster{clusterName, name})
	cluster := r.hub.Cluster(clusterName)
	switch {
	case name == strayreport.ReportName:
		return r.reconcileStrays(ctx, cluster)
	case work == nil || workmeta.IsReport(work):
		return nil
	case cluster == nil && work.DeletionTimestamp != nil:
		return r.finalize(ctx, work) // The Cluster is gone, so the member cannot be reached.
	case !r.hub.Serves(cluster):
		r.unwritten.Forget(work.UID) // If this process gets the member back, another will have written a newer status.
		return nil
	case clustermeta.Down(cluster):
		return nil
	}
	m, err := r.members.Connect(clusterName)
	if err != nil || m.APIs() == nil {
		return err // a new connection queues every Work once it knows the APIs
	}

	if r.duties.Write && work.DeletionTimestamp == nil && !controllerutil.ContainsFinalizer(work, workmeta.Finalizer) {
		work = work.DeepCopy()
		controllerutil.AddFinalizer(work, workmeta.Finalizer)
		if err := r.store(ctx, r.hub.Works.Update, work); err != nil {
			return err
		}
	}
	p := &pass{Reconciler: r, cluster: cluster, member: m, work: work, status: r.latestStatus(work)}
	switch {
	case workmeta.Active(work):
		err = p.deliver(ctx)
	case !r.duties.Write:
	case work.DeletionTimestamp == nil:
		err = p.reconcileRemoval(ctx)
	default:
		var gone bool
		gone, err = p.withdraw(ctx)
		if gone {
			return r.finalize(ctx, work)
		}
	}
	r.podInterests.Set(inCluster{clusterName, name}, p.podNamespaces...)
	return errors.Join(err, p.report(ctx))
}

// deliver applies the Work, unless its copy is still being deleted after an earlier removal, or has already run to its end.
func (p *pass) deliver(ctx context.Context) error {
	if terminating, err := p.endRemoval(ctx); terminating || err != nil {
		return err
	}
	if alreadyRan, err := p.alreadyRan(ctx); alreadyRan || err != nil {
		return err
	}
	return p.apply(ctx)
}

func (r *Reconciler) finalize(ctx context.Context, work *workv1alpha1.Work) error {
	work = work.DeepCopy()
	if !controllerutil.RemoveFinalizer(work, workmeta.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.store(ctx, r.hub.Works.Update, work))
}

func (p *pass) requeueAfter(after time.Duration) { p.For(p.cluster.Name).AddAfter(after, p.work.Name) }
