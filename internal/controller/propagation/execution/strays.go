package execution

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// listingDelay gathers many changes to Works into one listing of a member's copies, which is costly because it lists every
	// kind.
	listingDelay = time.Second
	// listingInterval is the period of the listing that finds strays of the kinds that are not watched.
	listingInterval = 30 * time.Minute
	// listingRetry replaces listingInterval after a listing that failed for some kinds, unless the fleet is on hold.
	listingRetry = 5 * time.Minute
)

// subscribeStrays queues a member's stray report whenever its strays, or the decisions about them, may have changed. A stray is a
// copy that has Skein's mark but no Work. Unless the fleet is on hold, routine changes to Works queue nothing.
func (r *Reconciler) subscribeStrays() {
	var listed sync.Map // by cluster, the set of the UIDs in its report
	r.hub.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		cluster := workmeta.ClusterOf(c.Latest())
		switch isReport := c.Latest().Name == strayreport.ReportName; {
		case isReport && c.New == nil:
			listed.Delete(cluster)
			r.queueStrayReport(cluster)
		case isReport:
			uids := sets.New[types.UID]()
			for _, stray := range strayreport.Copies(c.New) {
				uids.Insert(stray.UID)
			}
			listed.Store(cluster, uids)
		case r.hub.RestoreHold.Since() != "" && c.SpecChanged(), c.New == nil && r.leftACopy(cluster, c.Old):
			r.queueStrayReport(cluster)
		case len(c.Versions()) == 1 && !c.Replay: // A StatefulSet leaves its claims behind, or takes them back.
			if _, reported := listed.Load(cluster); (c.New == nil || reported) && mayHaveClaims(c.Latest()) {
				r.queueStrayReport(cluster)
			}
		}
	})
	r.members.OnCopy(func(cluster string, c informer.Change[*member.CachedCopy]) {
		stored, _ := listed.Load(cluster)
		uids, _ := stored.(sets.Set[types.UID])
		if r.lacksWork(cluster, c.New) != uids.Has(c.Latest().GetUID()) {
			r.queueStrayReport(cluster)
		}
	})
	r.members.OnRelist(func(cluster string, _ schema.GroupKind) { r.queueStrayReport(cluster) })
	r.hub.RestoreHold.OnRelease(func() {
		for _, cluster := range r.hub.Clusters.All() {
			r.queueStrayReport(cluster.Name)
		}
	})
}

func (r *Reconciler) queueStrayReport(cluster string) {
	switch {
	case !r.hub.Serves(r.hub.Cluster(cluster)):
	case r.hub.RestoreHold.Since() != "": // A review is waiting for it.
		r.For(cluster).AddAfter(listingDelay, strayreport.ReportName)
	default:
		r.For(cluster).AddLowPriorityAfter(listingDelay, strayreport.ReportName)
	}
}

// mayHaveClaims reports whether a Work seems to have a StatefulSet with volume claims. It runs for every Work, and so decodes none.
func mayHaveClaims(work *workv1alpha1.Work) bool {
	return slices.ContainsFunc(work.Spec.Workload.Manifests, func(m workv1alpha1.Manifest) bool {
		return bytes.Contains(m.Raw, []byte(`"volumeClaimTemplates"`))
	})
}

// lacksWork reports whether obj, which may be nil, is a live copy whose Work the cache does not have.
func (r *Reconciler) lacksWork(cluster string, obj *member.CachedCopy) bool {
	if obj == nil || obj.GetDeletionTimestamp() != nil {
		return false
	}
	return obj.Work.Namespace == clusterv1alpha1.ExecutionNamespace(cluster) && r.hub.Works.Get(obj.Work.Namespace, obj.Work.Name) == nil
}

// leftACopy reports whether the member's cache still has a copy of a Work that has gone.
func (r *Reconciler) leftACopy(cluster string, work *workv1alpha1.Work) bool {
	left := func(kind schema.GroupKind, namespace, name string) bool {
		return r.lacksWork(cluster, r.members.Cached(cluster, kind, namespace, name))
	}
	if len(work.Status.ManifestStatuses) == 0 { // An apply may have been made and never reported.
		return slices.ContainsFunc(strayreport.Copies(work), func(c strayreport.Copy) bool { return left(c.GroupKind(), c.Namespace, c.Name) })
	}
	return slices.ContainsFunc(work.Status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool {
		return left(schema.GroupKind{Group: s.Identifier.Group, Kind: s.Identifier.Kind}, s.Identifier.Namespace, s.Identifier.Name)
	})
}

// deletionHeld reports whether a copy that is due for deletion must stay as a stray, because the fleet is on hold or the copy is
// newer than the hub.
func (p *pass) deletionHeld(ctx context.Context, ref member.Ref) (bool, error) {
	held, err := p.hub.RestoreHold.Forbids(ctx)
	if held {
		p.hub.Events.Eventf(p.cluster, corev1.EventTypeWarning, "DeletionHeld", "%s stays in %s, because the fleet is on hold: run `skein restore review`", ref, p.cluster.Name)
	}
	if held || err != nil {
		return held, err
	}
	live, err := p.member.Copy(ctx, ref)
	if live == nil || p.cluster.Annotations[hold.IgnoreStampsAnnotation] == "true" {
		return false, err
	}
	newer := hold.Newer(&p.work.Status)
	held = newer != nil && newer.Reason == hold.ReasonHubIsOlder || p.isAhead(live)
	if held {
		p.hub.Events.Eventf(p.cluster, corev1.EventTypeWarning, "DeletionHeld", "%s stays in %s, because it is newer than the hub: run `skein restore review`", ref, p.cluster.Name)
	}
	return held, nil
}

// reconcileStrays lists a member's strays, deletes or releases those that an operator has decided on, and reports the others.
func (r *Reconciler) reconcileStrays(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	if !r.duties.Write || !r.hub.Serves(cluster) || clustermeta.Down(cluster) {
		return nil
	}
	since := r.hub.RestoreHold.Since()
	if since == "" && cluster.DeletionTimestamp != nil {
		return nil // the report goes with the execution namespace
	}
	m, err := r.members.Connect(cluster.Name)
	if err != nil || m.APIs() == nil {
		return err
	}
	report := r.hub.Works.Get(clusterv1alpha1.ExecutionNamespace(cluster.Name), strayreport.ReportName)
	copies, unlisted, err := m.ListCopies(ctx)
	if err != nil && (since != "" || len(unlisted) == 0) {
		return err // A review after a restore must show every stray.
	}
	next := listingInterval
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Cannot look for strays of some kinds", "err", err)
		next = listingRetry
		if report != nil {
			copies = append(copies, slices.DeleteFunc(strayreport.Copies(report), func(c strayreport.Copy) bool { return !unlisted.Has(c.GroupKind()) })...)
		}
	}
	strays, err := r.confirmStrays(ctx, cluster.Name, m, report, copies)
	if err != nil {
		return err
	}
	if report != nil && (since == "" || strayreport.ReportedDuring(report, since)) {
		s := sweep{Reconciler: r, cluster: cluster, member: m, report: report, released: since == "", copies: copies}
		if strays, err = s.run(ctx, strays); err != nil {
			return err
		}
	}
	if err := r.writeReport(ctx, report, strayreport.NewReport(cluster.Name, since, strays)); err != nil {
		return err
	}
	r.For(cluster.Name).AddLowPriorityAfter(wait.Jitter(next, 0.2), strayreport.ReportName)
	return nil
}

// confirmStrays returns the listed copies that have no Work. Before a copy is reported for the first time, the member and the hub
// are both asked directly: the copy may have been deleted with its Work since the listing, or its Work may not be cached yet.
func (r *Reconciler) confirmStrays(ctx context.Context, cluster string, m *member.Member, report *workv1alpha1.Work, copies []strayreport.Copy) ([]strayreport.Copy, error) {
	namespace, reported := clusterv1alpha1.ExecutionNamespace(cluster), sets.New[strayreport.Copy]()
	if report != nil {
		reported.Insert(strayreport.Copies(report)...)
	}
	var strays []strayreport.Copy
	for _, stray := range strayreport.Strays(copies, r.hub.Works.In(namespace)) {
		if stray.LeftBy != "" { // It never had a Work.
			strays = append(strays, stray)
			continue
		}
		ref, err := m.Locate(stray.GroupVersionKind, stray.Namespace, stray.Name)
		if err == nil {
			m.Follow(ref) // so that its deletion is noticed
		}
		if !reported.Has(stray) {
			if err != nil {
				return nil, err
			}
			live, err := m.Read(ctx, ref, "")
			if err != nil {
				return nil, err
			}
			if live == nil || live.GetUID() != stray.UID || live.GetDeletionTimestamp() != nil {
				continue
			}
			name := live.GetAnnotations()[workv1alpha2.WorkNameAnnotation]
			if err := r.hub.RestoreHold.CheckCurrent(ctx, namespace, name, r.hub.Works.Get(namespace, name)); err != nil {
				return nil, err
			}
		}
		strays = append(strays, stray)
	}
	return strayreport.Strays(strays, r.hub.Works.In(namespace)), nil
}

// writeReport replaces the stored report, which may be nil, with fresh. A member without strays has no report, unless the fleet
// is on hold.
func (r *Reconciler) writeReport(ctx context.Context, stored, fresh *workv1alpha1.Work) error {
	needless := strayreport.ReportedDuring(fresh, "") && len(fresh.Spec.Workload.Manifests) == 0
	switch {
	case needless && stored == nil:
		return nil
	case needless:
		return r.hub.Works.Delete(ctx, stored)
	case stored == nil:
		return r.hub.Works.Create(ctx, fresh)
	case strayreport.SameReport(stored, fresh):
		return nil
	}
	strayreport.CarryApproval(stored, fresh)
	fresh.ResourceVersion = stored.ResourceVersion
	return r.hub.Works.Update(ctx, fresh)
}
