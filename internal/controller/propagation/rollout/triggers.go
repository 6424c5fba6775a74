package rollout

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/rollout"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// delay gathers the events of many templates and clusters into one pass.
const delay = 100 * time.Millisecond

// subscribe makes every input of a rollout a trigger. Of the replay at start it uses only policies and snapshots, which together
// queue every policy.
func (r *Reconciler) subscribe() {
	h := r.hub
	h.Rollouts.Subscribe(func(c informer.Change[fleetv1alpha1.Rollout]) {
		for _, policy := range c.Versions() {
			r.AddWithPriority(c.Priority(), rollout.HistoryID(policy))
		}
		if !c.Replay && c.SpecChanged() { // The policy may take templates from other policies, or leave some to them.
			r.queue(c.Latest().GetNamespace())
		}
	})
	h.Snapshots.Subscribe(func(c informer.Change[fleetv1alpha1.Snapshot]) {
		r.AddAfter(delay, types.UID(c.Latest().GetLabels()[fleetv1alpha1.RolloutLabel]))
		if c.New == nil && c.Old.GetSpec().Template != nil { // The template may now follow another policy that has a history of it.
			r.queueFor(rollout.SourceOf(c.Old), func() bool { return true })
		}
	})
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		r.queueFor(template.KeyOf(c.Latest()), func() bool { return templatecache.Edited(c) })
	})
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if c.Replay {
			return
		}
		r.queueFor(bindingmeta.KeyOf(c.Latest()), func() bool { return c.SpecChanged() || !maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations()) })
		if !c.SpecChanged() {
			return
		}
		// It may be a dependency that a policy has yet to take in. One that is selected by its labels is known only to its binding.
		r.AddAfter(delay, r.needs.In(bindingmeta.KeyOf(c.Latest()))...)
		for _, user := range c.Latest().GetSpec().RequiredBy {
			if theirs := h.Bindings.Get(user.Namespace, user.Name); theirs != nil {
				r.queueFor(bindingmeta.KeyOf(theirs), func() bool { return true })
			}
		}
	})
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		if origin, _ := workmeta.OriginOf(c.Latest()); origin.Snapshot != "" && !c.Replay {
			r.queueFor(origin.Key, func() bool {
				return len(c.Versions()) == 1 || c.Old.Annotations[workmeta.BehindAnnotation] != c.New.Annotations[workmeta.BehindAnnotation]
			})
		}
	})
	h.Overrides.Subscribe(func(c informer.Change[policyv1alpha1.Overrider]) {
		if !c.Replay {
			r.queue(c.Latest().GetNamespace())
		}
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if !c.Replay && (hubcache.LabelsOrSpecChanged(c) || staleReason(c.Old) != staleReason(c.New)) {
			r.queue("")
		}
	})
	h.OnLimit(r.queue)
	onKind := func(schema.GroupKind) { r.queue("") }
	h.Templates.OnKind(onKind)
	h.Templates.OnServed(func() { r.queue("") })
	h.Templates.OnRelease(func(obj *unstructured.Unstructured) {
		r.queueFor(template.KeyOf(obj), func() bool { return true })
	})
	r.interpreters.OnChange(onKind)
}

// queue queues the policies that can select templates in a namespace, or all policies if namespace is "".
func (r *Reconciler) queue(namespace string) {
	for _, policy := range r.hub.Rollouts.All() {
		if namespace == "" || policy.GetNamespace() == "" || policy.GetNamespace() == namespace {
			r.AddAfter(delay, rollout.HistoryID(policy))
		}
	}
}

// queueFor queues the policies that may select a template, or have its history. If the template was not edited, only rollouts
// that are not complete are queued.
func (r *Reconciler) queueFor(key template.Key, edited func() bool) {
	selecting := slices.DeleteFunc(r.hub.RolloutsFor(key.Namespace), func(p fleetv1alpha1.Rollout) bool {
		return !claim.MayMatch(p.GetSpec().ResourceSelectors, key)
	})
	for _, policy := range append(selecting, r.hub.Keepers(key)...) {
		if policy.GetStatus().Phase != fleetv1alpha1.RolloutComplete || edited() {
			r.AddAfter(delay, rollout.HistoryID(policy))
		}
	}
}
