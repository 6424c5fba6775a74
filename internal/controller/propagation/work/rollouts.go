package work

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// subscribeRollouts queues a template when a rollout may have given one of its clusters another revision.
func (r *Reconciler) subscribeRollouts() {
	r.hub.Rollouts.Subscribe(func(c informer.Change[fleetv1alpha1.Rollout]) {
		if !c.Replay && c.SpecChanged() {
			r.AddLowPriority(r.hub.Bound(c.Latest().GetNamespace())...)
		}
	})
	r.hub.OnStaging(func(key template.Key) { r.Add(key) })
}

// track returns a template's history under the rollout policy that it follows, or nil if it follows none.
func (r *Reconciler) track(t *template.Template) *rollout.Track {
	policy := r.hub.Following(t)
	if policy == nil {
		return nil
	}
	return r.hub.Track(policy, t, r.interpreters.For(t.GroupVersionKind()))
}

// deferCascade ends the cascading deletion of a template whose copies wait for a rollout. Each Work records the cascade for when its
// cluster is due. The deletion cannot wait for that: tools delete a template in order to make it anew.
func (r *Reconciler) deferCascade(ctx context.Context, t *template.Template, cascade metav1.DeletionPropagation, works []*workv1alpha1.Work) error {
	for _, work := range works {
		if work.DeletionTimestamp != nil || work.Annotations[workmeta.CascadeAnnotation] == string(cascade) {
			continue
		}
		work = work.DeepCopy()
		work.Annotations[workmeta.CascadeAnnotation] = string(cascade)
		if err := r.hub.Works.Update(ctx, work); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return r.endCascade(ctx, t, cascade, nil)
}
