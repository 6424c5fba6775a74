package work

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// subscribeRollouts queues a template when a rollout may have given one of its clusters another revision.
func (r *Reconciler) subscribeRollouts() {
	r.hub.Rollouts.Subscribe(func(c informer.Change[fleetv1alpha1.Rollout]) {
		if !c.Replay && c.SpecChanged() {
			r.AddLowPriority(r.hub.Bound(c.Latest().GetNamespace())...)
		}
	})
	r.hub.OnStaging(func(key template.Key) { r.Add(append(r.waiters.take(key), key)...) })
}

// track returns a template's history under the rollout policy that it follows, or nil if it follows none.
func (r *Reconciler) track(t *template.Template) *rollout.Track {
	policy := r.hub.Following(t)
	if policy == nil {
		return nil
	}
	return r.hub.Track(policy, t, r.interpreters.For(t.GroupVersionKind()))
}

// deferred says why a cluster is not to get a cluster-scoped template that follows no rollout: it is wanted there only by
// workloads whose RolloutPolicies have not come that far. Otherwise it returns "".
func (r *Reconciler) deferred(b workv1alpha2.Binding, t *template.Template, cluster string) (why string) {
	there := func(share workv1alpha2.TargetCluster) bool { return share.Name == cluster }
	if slices.ContainsFunc(bindingmeta.Footprint(b.GetSpec()), there) {
		return ""
	}
	folded := bindingmeta.RecordOf(b).Folded
	for _, user := range b.GetSpec().RequiredBy {
		theirs := r.hub.Bindings.Get(user.Namespace, user.Name)
		needs := slices.ContainsFunc(user.Clusters, there)
		if folded && theirs != nil { // The list then says neither that a user is in the cluster, nor that it is not.
			needs = slices.ContainsFunc(bindingmeta.Footprint(theirs.GetSpec()), there) && bindingmeta.RecordOf(theirs).Needs(t.Key(), cluster)
		}
		if !needs {
			continue
		}
		if len(r.hub.RolloutsFor(user.Namespace)) == 0 {
			return ""
		}
		var workload *template.Template
		if theirs != nil {
			_, workload = r.hub.BoundTemplate(bindingmeta.KeyOf(theirs))
		}
		if workload == nil { // A cache is behind. If the workload is due, it will ask for its dependency.
			why = cmp.Or(why, "It is not yet known whether the workloads that need it are due")
			continue
		}
		track := r.track(workload)
		if track == nil {
			return ""
		}
		brings, wait := track.Brings(t, cluster, b.GetCreationTimestamp().Time, time.Now())
		if brings {
			return ""
		}
		if wait > 0 {
			r.AddAfter(wait, t.Key())
		}
		r.waitOn(t.Key(), workload.Key())
		why = rollout.Title(track.Policy) + " keeps the cluster at a revision without it"
	}
	return why
}

// unwanted returns dispatch.Dependency.Unwanted for a cluster-scoped dependency of a workload that follows a rollout.
func unwanted(workload *rollout.Track, d dispatch.Dependency) func(string) bool {
	since := time.Now()
	if d.Binding != nil {
		since = d.Binding.GetCreationTimestamp().Time
	}
	return func(cluster string) bool {
		brings, _ := workload.Brings(d.Template, cluster, since, time.Now())
		return !brings
	}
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
