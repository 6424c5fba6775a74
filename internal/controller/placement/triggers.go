package placement

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/binding"
	"github.com/skein-dev/skein/internal/claim"
	"github.com/skein-dev/skein/internal/dispatch"
	"github.com/skein-dev/skein/internal/failover"
	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/schedule"
	"github.com/skein-dev/skein/internal/state"
	"github.com/skein-dev/skein/internal/template"
	"github.com/skein-dev/skein/internal/template/source"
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
	h.Templates.OnChange = append(h.Templates.OnChange, r.templateChanged)
	h.Templates.OnKind = append(h.Templates.OnKind, r.queueKind)
	r.kinds.OnChange = append(r.kinds.OnChange, r.queueKind)
	h.Policies.Subscribe(r.policyChanged)
	h.Clusters.Subscribe(r.clusterChanged)
	h.Overrides.Subscribe(r.overrideChanged)
	h.Bindings.Subscribe(func(c mirror.Change[workv1alpha2.Binding]) { r.bindingChanged(ctx, c) })
	h.Works.Subscribe(r.workChanged)
}

func (r *Reconciler) workChanged(c mirror.Change[*workv1alpha1.Work]) {
	origin, ok := dispatch.OriginOf(c.Latest())
	if !ok {
		return
	}
	switch b := r.hub.Binding(origin.Key); {
	case c.Old == nil && (b == nil || b.GetSpec().Resource.UID != origin.UID):
		r.parallel.Add(c.Replay, origin.Key) // a Work can outlive its binding, or be made just as that is deleted
	case c.Old != nil && b != nil && len(binding.RecordOf(b).Dependencies) > 0:
		r.parallel.Add(true, origin.Key) // the last copy to need an earlier dependency may have moved on
	}
}

func (r *Reconciler) templateChanged(c mirror.Change[*unstructured.Unstructured]) {
	key := template.KeyOf(c.Latest())
	if source.Edited(c) {
		r.parallel.Add(false, key)
	}
	if key.GroupKind() == priorityClasses {
		r.parallel.Add(true, r.hub.Bound(metav1.NamespaceAll)...)
	}
}

// queueKind queues all that there is, or was, of a kind.
func (r *Reconciler) queueKind(kind schema.GroupKind) {
	keys := r.hub.BoundOfKind(kind)
	for _, t := range r.hub.Templates.List(kind, metav1.NamespaceAll) {
		keys = append(keys, t.Key())
	}
	for _, work := range r.hub.Works.All() {
		if origin, ok := dispatch.OriginOf(work); ok && origin.Key.GroupKind() == kind {
			keys = append(keys, origin.Key)
		}
	}
	r.parallel.Add(true, keys...)
	if kind == priorityClasses {
		for _, policy := range r.hub.Policies.All() {
			if policy.GetSpec().SchedulePriority != nil {
				r.queueSelected(policy, true)
			}
		}
	}
}

func (r *Reconciler) policyChanged(c mirror.Change[policyv1alpha1.Propagator]) {
	// The index keeps a policy as of its last edit, whose resourceVersion Lazy activation goes by.
	if !c.SpecChanged() {
		return
	}
	if c.New == nil {
		r.policies.Delete(claim.Reference(c.Old))
	} else {
		r.policies.Set(c.New)
	}
	for _, policy := range c.Versions() {
		r.queueSelected(policy, c.Replay)
	}
}

func (r *Reconciler) queueSelected(policy policyv1alpha1.Propagator, bulk bool) {
	for _, t := range r.hub.Selected(policy) {
		r.parallel.Add(bulk, t.Key())
		if b := r.hub.Binding(t.Key()); b != nil {
			r.parallel.Add(true, r.dependencies(b)...) // whether a host object follows depends on the policy
		}
	}
}

func (r *Reconciler) clusterChanged(c mirror.Change[*clusterv1alpha1.Cluster]) {
	complete := func(cluster *clusterv1alpha1.Cluster) bool {
		return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionCompleteAPIEnablements)
	}
	switch {
	case c.Replay:
	case state.Redescribed(c) || failover.Unserved(c.Old) != failover.Unserved(c.New) || state.Down(c.Old) != state.Down(c.New) || complete(c.Old) != complete(c.New) || !reflect.DeepEqual(c.Old.Status.APIEnablements, c.New.Status.APIEnablements):
		r.retryWaiting()
		r.parallel.Add(true, r.hub.Bound(metav1.NamespaceAll)...)
	default:
		r.retryWaiting() // its room has changed
	}
}

func (r *Reconciler) overrideChanged(c mirror.Change[policyv1alpha1.Overrider]) {
	if c.Replay || c.Old != nil {
		return
	}
	for _, b := range r.hub.Bindings.All() {
		if slices.Contains(binding.RecordOf(b).DependentOverrides, c.New.GetName()) {
			r.parallel.Add(false, binding.KeyOf(b))
		}
	}
}

func (r *Reconciler) bindingChanged(ctx context.Context, c mirror.Change[workv1alpha2.Binding]) {
	var demands map[string]schedule.Demand
	if c.New != nil {
		demands = binding.InFlight(ctx, c.New, r.kinds)
	}
	if c.Old != nil && c.Old.GetUID() != c.Latest().GetUID() {
		r.flights.set(c.Old.GetUID(), nil)
	}
	r.flights.set(c.Latest().GetUID(), demands)
	if !c.SpecChanged() && maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations()) {
		if heedsHealth(c.New.GetSpec()) && !equality.Semantic.DeepEqual(c.Old.GetStatus().AggregatedStatus, c.New.GetStatus().AggregatedStatus) {
			r.parallel.Add(false, binding.KeyOf(c.New))
		}
		if binding.Homeless(c.Old) != binding.Homeless(c.New) {
			r.parallel.Add(false, r.dependencies(c.New)...)
		}
		return
	}

	r.parallel.Add(true, binding.KeyOf(c.Latest()))
	for _, b := range c.Versions() {
		r.parallel.Add(c.Replay, r.dependencies(b)...)
	}
	moved := len(c.Versions()) == 1 || !equality.Semantic.DeepEqual(c.Old.GetSpec().Clusters, c.New.GetSpec().Clusters)
	grouped := slices.ContainsFunc(c.Versions(), func(b workv1alpha2.Binding) bool { return b.GetSpec().WorkloadAffinityGroups != nil })
	if !c.Replay && grouped && (moved || !equality.Semantic.DeepEqual(c.Old.GetSpec().WorkloadAffinityGroups, c.New.GetSpec().WorkloadAffinityGroups)) {
		r.parallel.Add(true, state.Keys(r.hub.Bindings.ByIndex(byGrouped, c.Latest().GetNamespace()))...)
	}
}

// dependencies returns the templates that a binding depends on, by name or by labels.
func (r *Reconciler) dependencies(b workv1alpha2.Binding) (keys []template.Key) {
	record := binding.RecordOf(b)
	for _, key := range record.Dependencies {
		if key.Name != "" {
			keys = append(keys, key)
			continue
		}
		for _, t := range r.hub.Templates.List(key.GroupKind(), key.Namespace) {
			if record.Selects(t) {
				keys = append(keys, t.Key())
			}
		}
	}
	return keys
}

// heedsHealth reports whether what the members say of a template can move it, or end a move.
func heedsHealth(spec *workv1alpha2.ResourceBindingSpec) bool {
	return len(spec.GracefulEvictionTasks) > 0 || spec.DisruptionBudget != nil ||
		spec.Failover != nil && spec.Failover.Application != nil || schedule.ByRoom(spec.Placement)
}

// retryWaiting offers what room there is to the templates that found none: the highest priority
// first, and then the oldest.
func (r *Reconciler) retryWaiting() {
	waiting := r.hub.Bindings.ByIndex(byWaiting, byWaiting)
	slices.SortFunc(waiting, func(a, b workv1alpha2.Binding) int {
		return cmp.Or(cmp.Compare(binding.Priority(b), binding.Priority(a)), a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time))
	})
	for _, b := range waiting {
		r.serial.AddRanked(binding.Priority(b), binding.KeyOf(b))
	}
}
