package work

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// subscribe makes every input of a template's Works a trigger.
func (r *Reconciler) subscribe() {
	h := r.hub
	h.Bindings.Index(byPolicy, workloadsPolicy)
	h.Bindings.Subscribe(r.bindingChanged)
	h.Policies.Subscribe(r.policyChanged)
	h.Works.Subscribe(r.workChanged)
	h.Templates.OnChange(r.templateChanged)
	h.Overrides.Subscribe(func(c informer.Change[policyv1alpha1.Overrider]) {
		if !c.Replay {
			r.AddLowPriority(h.Bound(c.Latest().GetNamespace())...)
		}
	})
	h.Clusters.Subscribe(r.clusterChanged)
	h.OnLimit(func(namespace string) { r.AddLowPriority(h.Limited(namespace)...) })
	h.Templates.OnKind(func(kind schema.GroupKind) {
		r.AddLowPriority(h.KeysOfKind(kind)...)
		r.Add(r.waiters.takeKind(kind)...)
	})
	r.interpreters.OnChange(func(kind schema.GroupKind) { r.AddLowPriority(h.BoundOfKind(kind)...) })
}

func (r *Reconciler) bindingChanged(c informer.Change[workv1alpha2.Binding]) {
	key := bindingmeta.KeyOf(c.Latest())
	if c.SpecChanged() || !maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations()) || renderedChanged(c) {
		r.AddWithPriority(c.Priority(), key)
	}
	r.Add(r.waiters.take(key)...)
}

// renderedChanged reports a change of the Rendered condition, or of the withheld copies. If the cache showed this reconciler's own write late,
// a pass in between may have found the problem gone, and seen no condition to remove.
func renderedChanged(c informer.Change[workv1alpha2.Binding]) bool {
	return !slices.Equal(c.Old.GetStatus().WithheldCopies, c.New.GetStatus().WithheldCopies) || !equality.Semantic.DeepEqual(
		meta.FindStatusCondition(c.Old.GetStatus().Conditions, bindingmeta.ConditionRendered),
		meta.FindStatusCondition(c.New.GetStatus().Conditions, bindingmeta.ConditionRendered))
}

// policyChanged queues the bound templates that a policy selects. After a policy changes, template edits are not rendered until
// the scheduler has updated the binding. If the policy is changed back before the scheduler runs, the binding is never written,
// and nothing else would queue the template.
func (r *Reconciler) policyChanged(c informer.Change[policyv1alpha1.Propagator]) {
	if c.Replay || !c.SpecChanged() {
		return
	}
	for _, policy := range c.Versions() {
		for _, t := range r.hub.Selected(policy) {
			if r.hub.Binding(t.Key()) != nil {
				r.AddLowPriority(t.Key())
			}
		}
	}
}

func (r *Reconciler) workChanged(c informer.Change[*workv1alpha1.Work]) {
	if c.Old != nil && (c.New == nil || specOf(c.New) != specOf(c.Old)) {
		r.turns.withdrawing.Delete(specOf(c.Old))
	}
	origin, templated := workmeta.OriginOf(c.Latest())
	if !templated {
		return
	}
	if r.affectsPlan(c, origin) {
		r.AddLowPriority(origin.Key)
	}
	r.Add(r.waiters.take(origin.Key)...)
}

// affectsPlan reports whether a change to a Work calls for planning its template again. It filters out the two routine events:
// the creation of a Work that is still wanted, and updates of a Work's status.
func (r *Reconciler) affectsPlan(c informer.Change[*workv1alpha1.Work], origin workmeta.Origin) bool {
	if c.Old != nil {
		return c.SpecChanged() || c.New.Spec.Removal != nil
	}
	// The create request may have timed out and been stored later. The template may have been edited, moved or deleted since.
	b, t := r.hub.BoundTemplate(origin.Key)
	cluster := workmeta.ClusterOf(c.New)
	target, placed := bindingmeta.TargetIn(b, cluster)
	return c.Replay || t == nil || t.GetUID() != origin.UID || t.GetDeletionTimestamp() != nil || !r.hub.Open(cluster) ||
		r.hub.Templates.Revision(t) != origin.Revision || !placed || target.Replicas != origin.Replicas
}

func (r *Reconciler) templateChanged(c informer.Change[*unstructured.Unstructured]) {
	key := template.KeyOf(c.Latest())
	switch {
	case c.New == nil || c.New.GetDeletionTimestamp() != nil || c.Old != nil && c.Old.GetUID() != c.New.GetUID():
		r.Add(key)
	case templatecache.Edited(c) && r.hub.Binding(key) != nil:
		r.Add(key)
	}
	r.Add(r.waiters.take(key)...)
}

// clusterChanged queues only templates that have, or should have, a Work in the cluster.
func (r *Reconciler) clusterChanged(c informer.Change[*clusterv1alpha1.Cluster]) {
	name := c.Latest().Name
	switch {
	case c.Replay:
	case len(c.Versions()) == 1 || c.Old.UID != c.New.UID || clustermeta.Leaving(c.Old) || clustermeta.Leaving(c.New):
		if hubcache.LabelsOrSpecChanged(c) || clustermeta.Clearing(c.Old) != clustermeta.Clearing(c.New) {
			r.AddLowPriority(r.hub.BoundTo(name)...)
			r.queueWorksIn(name)
		}
	case hubcache.LabelsOrSpecChanged(c):
		overridden := r.hub.Overridden(c)
		for _, key := range r.hub.BoundTo(name) {
			if overridden(key.Namespace) || len(r.hub.Keepers(key)) > 0 { // A snapshot has overrides of its own.
				r.AddLowPriority(key)
			}
		}
	}
}

func (r *Reconciler) queueWorksIn(cluster string) {
	for _, work := range r.hub.Works.In(clusterv1alpha1.ExecutionNamespace(cluster)) {
		if origin, templated := workmeta.OriginOf(work); templated {
			r.Add(origin.Key)
		}
	}
}
