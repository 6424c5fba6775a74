package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/statuswriter"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// subscribe makes every input of a binding a trigger.
func (r *Reconciler) subscribe(ctx context.Context) {
	h := r.hub
	indexBindings(h)
	r.subscribeQuotas()
	r.subscribeExposures()
	h.Templates.OnChange(r.templateChanged)
	h.Templates.OnKind(r.queueKind)
	h.Templates.OnRelease(func(obj *unstructured.Unstructured) { r.queue.Add(template.KeyOf(obj)) })
	r.interpreters.OnChange(r.queueKind)
	h.Policies.Subscribe(r.policyChanged)
	h.Clusters.Subscribe(r.clusterChanged)
	h.OnLimit(r.limitChanged)
	h.Overrides.Subscribe(r.overrideChanged)
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) { r.bindingChanged(ctx, c) })
	h.Works.Subscribe(r.workChanged)
	h.OnStaging(func(key template.Key) {
		if t, _ := h.Templates.Get(key, false); t == nil { // Its stand-in may have come or gone.
			r.queue.Add(key)
		}
	})
}

func (r *Reconciler) workChanged(c informer.Change[*workv1alpha1.Work]) {
	origin, ok := workmeta.OriginOf(c.Latest())
	if !ok {
		return
	}
	switch b := r.hub.Binding(origin.Key); {
	case c.Old == nil && (b == nil || b.GetSpec().Resource.UID != origin.UID):
		// A Work can outlive its binding, or be created just as the binding is deleted.
		r.queue.AddWithPriority(c.Priority(), origin.Key)
	case c.Old != nil && b != nil && (c.New == nil || workmeta.Active(c.Old) != workmeta.Active(c.New) || c.New.DeletionTimestamp != nil):
		r.queue.Add(origin.Key) // The binding, or an eviction task, may have been kept only for this copy.
	case c.Old != nil && b != nil && len(bindingmeta.RecordOf(b).Dependencies) > 0:
		r.queue.AddLowPriority(origin.Key) // This may have been the last copy to need a dependency that the template has dropped.
	case c.New != nil && b != nil && b.GetSpec().PropagateDeps && c.New.Annotations[workmeta.BehindAnnotation] != "":
		r.queue.AddLowPriority(origin.Key) // An earlier revision's overrides may name other dependencies.
	}
}

func (r *Reconciler) templateChanged(c informer.Change[*unstructured.Unstructured]) {
	key := template.KeyOf(c.Latest())
	if templatecache.Edited(c) {
		r.queue.Add(key)
	}
	if key.GroupKind() == priorityClasses {
		r.queue.AddLowPriority(r.hub.Bound(metav1.NamespaceAll)...)
	}
}

// queueKind queues every template of a kind, including deleted ones that still have a binding or a Work.
func (r *Reconciler) queueKind(kind schema.GroupKind) {
	r.queue.AddLowPriority(r.hub.KeysOfKind(kind)...)
	if kind == priorityClasses {
		for _, policy := range r.hub.Policies.All() {
			if policy.GetSpec().SchedulePriority != nil {
				r.queueSelected(policy, informer.LowPriority)
			}
		}
	}
}

func (r *Reconciler) policyChanged(c informer.Change[policyv1alpha1.Propagator]) {
	if !c.SpecChanged() {
		return
	}
	for _, policy := range c.Versions() {
		r.queueSelected(policy, c.Priority())
	}
}

func (r *Reconciler) queueSelected(policy policyv1alpha1.Propagator, priority informer.Priority) {
	for _, t := range r.hub.Selected(policy) {
		r.queue.AddWithPriority(priority, t.Key())
		if b := r.hub.Binding(t.Key()); b != nil {
			// The policy decides whether a dependency on the host is propagated too.
			r.queue.AddLowPriority(r.hub.Dependencies(b)...)
		}
	}
}

func (r *Reconciler) clusterChanged(c informer.Change[*clusterv1alpha1.Cluster]) {
	if c.Replay {
		return
	}
	r.retryWaiting() // If nothing else has changed, the cluster's capacity may have.
	change := placement.NewClusterChange(c.Old, c.New)
	if !change.Matters() {
		return
	}
	overridden := r.hub.Overridden(c)
	for _, b := range r.hub.Bindings.All() {
		if change.Concerns(b, overridden(b.GetNamespace())) {
			r.queue.AddLowPriority(bindingmeta.KeyOf(b))
		}
	}
}

// limitChanged queues dependencies too. One that could not follow its workload out of a Tenant has no binding.
func (r *Reconciler) limitChanged(namespace string) {
	for _, key := range r.hub.Limited(namespace) {
		r.queue.Add(key)
		if b := r.hub.Binding(key); b != nil {
			r.queue.AddLowPriority(r.hub.Dependencies(b)...)
		}
	}
}

// overrideChanged queues the templates that wait for the policy, and those whose dependencies it may change.
func (r *Reconciler) overrideChanged(c informer.Change[policyv1alpha1.Overrider]) {
	if c.Replay {
		return
	}
	policy := c.Latest()
	for _, b := range r.hub.Bindings.All() {
		inScope := policy.GetNamespace() == "" || policy.GetNamespace() == b.GetNamespace()
		switch {
		case c.Old == nil && slices.Contains(bindingmeta.RecordOf(b).DependentOverrides, policy.GetName()):
			r.queue.Add(bindingmeta.KeyOf(b))
		case inScope && b.GetSpec().PropagateDeps:
			r.queue.AddLowPriority(bindingmeta.KeyOf(b))
		}
	}
}

func (r *Reconciler) bindingChanged(ctx context.Context, c informer.Change[workv1alpha2.Binding]) {
	var demands map[string]schedule.Demand
	if c.New != nil {
		demands = placement.Reservations(ctx, c.New, r.interpreters)
	}
	r.reservations.observe(c, demands)
	if !c.SpecChanged() && maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations()) {
		switch {
		case dependsOnHealth(c.New.GetSpec()) && !equality.Semantic.DeepEqual(c.Old.GetStatus().AggregatedStatus, c.New.GetStatus().AggregatedStatus),
			!placement.EndedIn(c.New).IsSuperset(placement.EndedIn(c.Old)): // An interrupted Pod was made again, so its share may move.
			r.queue.Add(bindingmeta.KeyOf(c.New))
		case statuswriter.SchedulingChanged(c.Old, c.New):
			// If the cache showed the scheduler's own write late, a pass in between has compared its plan with the status before.
			r.queue.AddLowPriority(bindingmeta.KeyOf(c.New))
		}
		return
	}

	r.queue.AddLowPriority(bindingmeta.KeyOf(c.Latest()))
	for _, b := range c.Versions() {
		r.queue.AddWithPriority(c.Priority(), r.hub.Dependencies(b)...)
	}
	moved := len(c.Versions()) == 1 || !equality.Semantic.DeepEqual(c.Old.GetSpec().Clusters, c.New.GetSpec().Clusters)
	grouped := slices.ContainsFunc(c.Versions(), func(b workv1alpha2.Binding) bool { return b.GetSpec().WorkloadAffinityGroups != nil })
	if !c.Replay && grouped && (moved || !equality.Semantic.DeepEqual(c.Old.GetSpec().WorkloadAffinityGroups, c.New.GetSpec().WorkloadAffinityGroups)) {
		r.queue.AddLowPriority(hubcache.Keys(r.hub.Bindings.ByIndex(byGrouped, c.Latest().GetNamespace()))...)
	}
}

// dependsOnHealth reports whether the status of a template's copies can start or finish a move to other clusters.
func dependsOnHealth(spec *workv1alpha2.ResourceBindingSpec) bool {
	return len(spec.GracefulEvictionTasks) > 0 || spec.DisruptionBudget != nil ||
		spec.Failover != nil && spec.Failover.Application != nil || schedule.ByCapacity(spec.Placement)
}

// retryWaiting plans the unscheduled templates again, one at a time: the highest priority first, and then the oldest.
func (r *Reconciler) retryWaiting() {
	waiting := r.hub.Bindings.ByIndex(byWaiting, byWaiting)
	slices.SortFunc(waiting, func(a, b workv1alpha2.Binding) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), bindingmeta.KeyOf(a).Compare(bindingmeta.KeyOf(b)))
	})
	contenders := make([]contender, len(waiting))
	for i, b := range waiting {
		contenders[i] = contender{bindingmeta.KeyOf(b), bindingmeta.Priority(b)}
	}
	r.contention.enqueue(contenders...)
}
