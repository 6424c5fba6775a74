// Package restore handles the Works whose copies are newer than the hub. It puts the fleet on hold if such a copy shows that the
// hub was restored from a backup, and lets a template that was edited since the hold began overwrite its copies. It writes the
// Fleet's status and one annotation of Works.
package restore

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// ownManager is the field manager under which Skein's controllers edit templates, as when an autoscaler scales one.
const ownManager = "skein-controller"

// Reconciler reconciles the Works that report a newer copy.
type Reconciler struct {
	*loop.Loop[client.ObjectKey]
	hub   *hubcache.Hub
	clock clock.PassiveClock
	// changed is the set of the UIDs of the templates that this process saw change while they had a newer copy.
	changed sync.Map
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, clock clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, clock: clock}
	r.Loop = loop.New("restore", 4, r.reconcile)
	isNewer := func(work *workv1alpha1.Work) bool { return work != nil && hold.Newer(&work.Status) != nil }
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		if isNewer(c.New) {
			r.AddWithPriority(c.Priority(), client.ObjectKeyFromObject(c.New))
		}
	})
	queue := func(key template.Key) {
		for _, work := range h.WorksOf(key) {
			if isNewer(work) {
				r.Add(client.ObjectKeyFromObject(work))
			}
		}
	}
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		key := template.KeyOf(c.Latest())
		if c.New == nil {
			r.changed.Delete(c.Old.GetUID())
		} else if slices.ContainsFunc(h.WorksOf(key), isNewer) {
			if c.Old != nil && !reflect.DeepEqual(render.Portable(c.Old), render.Portable(c.New)) {
				r.changed.Store(c.New.GetUID(), nil)
			}
			queue(key)
		}
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, key client.ObjectKey) error {
	work, era := r.hub.Works.Get(key.Namespace, key.Name), r.hub.RestoreHold.Era()
	if work == nil || workmeta.IsReport(work) || !era.Compared(&work.Status) {
		return nil
	}
	newer, cluster := hold.Newer(&work.Status), r.hub.Cluster(workmeta.ClusterOf(work))
	switch {
	case newer == nil || cluster == nil || hold.OverwriteAllowed(work, newer):
		return nil
	case newer.Reason != hold.ReasonHubIsOlder:
		if edited, err := r.edited(ctx, work, era.Start); !edited {
			return err
		}
	case cluster.Annotations[hold.IgnoreStampsAnnotation] != "true":
		return r.hub.RestoreHold.Place(ctx, era, r.clock.Now(), fmt.Sprintf("%s has a copy that is newer than its Work %s", cluster.Name, work.Name))
	}
	work = work.DeepCopy()
	hold.AllowOverwrite(work, newer)
	return client.IgnoreNotFound(r.hub.Works.Update(ctx, work))
}

// edited reports whether a Work was rendered from a template that a user has edited since the given time.
func (r *Reconciler) edited(ctx context.Context, work *workv1alpha1.Work, since time.Time) (bool, error) {
	origin, templated := workmeta.OriginOf(work)
	if !templated || origin.Behind {
		return false, nil
	}
	_, t := r.hub.BoundTemplate(origin.Key)
	if t == nil || render.Revision(t.Unstructured) != origin.Revision {
		return false, nil // a change to the template or the Work queues it again
	}
	stored, err := r.hub.Templates.Read(ctx, t)
	if stored == nil || stored.GetResourceVersion() != t.GetResourceVersion() {
		return false, err // Here too, a change queues the Work again.
	}
	_, changed := r.changed.Load(t.GetUID())
	return editedSince(stored, since, changed), nil
}

// editedSince reports whether anyone but Skein has created or edited a template since the given time. Managed fields record no
// time for a write that only removes a field, so changed says whether the template is known to have changed at all.
func editedSince(t metav1.Object, since time.Time, changed bool) bool {
	// Times have whole seconds, so a write in the very second of the hold may have come before it, and does not count.
	var bySkein, byOthers bool
	for _, entry := range t.GetManagedFields() {
		if entry.Subresource != "status" && entry.Time != nil && entry.Time.After(since) {
			bySkein, byOthers = bySkein || entry.Manager == ownManager, byOthers || entry.Manager != ownManager
		}
	}
	return byOthers || changed && !bySkein || t.GetCreationTimestamp().After(since)
}
