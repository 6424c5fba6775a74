package bindingstatus

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// This file keeps a workload from counting as ready in a cluster that lacks something which it refers to.

// A dependency is a template that a workload refers to, and that is placed somewhere.
type dependency struct {
	key template.Key
	// items has what the dependency's binding says of each cluster in which it is placed.
	items map[string]workv1alpha2.AggregatedStatusItem
}

// dependencies returns what a template refers to, whether that follows it or has a policy of its own. It reports false while
// the kind of one has not been listed.
func (r *Reconciler) dependencies(ctx context.Context, b workv1alpha2.Binding, t *template.Template, kind interpreter.Kind) (found []dependency, known bool) {
	keys := r.hub.References(ctx, b, t, kind)
	// A member that has its own CRD serves the kind all the same, and one that does not refuses the workload itself.
	keys = slices.DeleteFunc(keys, func(key template.Key) bool { return key == t.Key() || key.GroupKind() == template.CRDKind })
	r.needs.Set(t.Key(), keys...)
	for _, key := range keys {
		if r.hub.Binding(key) != nil && !r.hub.Templates.Known(key.GroupKind()) {
			return nil, false
		}
		theirs, dependedOn := r.hub.BoundTemplate(key)
		if dependedOn == nil {
			continue
		}
		found = append(found, dependency{key, itemsOf(theirs, r.hub.Templates.Revision(dependedOn))})
	}
	return found, true
}

// refersTo goes by the copy, since overrides and earlier revisions name other dependencies than the template does.
func refersTo(ctx context.Context, kind interpreter.Kind) func(*workv1alpha1.Work, template.Key) bool {
	return func(work *workv1alpha1.Work, key template.Key) bool {
		named, err := placement.DependenciesOfWork(ctx, kind, work)
		return err != nil || slices.ContainsFunc(named, func(d interpreter.Dependency) bool {
			return d.Key() == key || d.Key() == bindingmeta.KindAndNamespace(key)
		})
	}
}

// itemsOf returns an item for each cluster that should have a binding's template. Success with another revision counts as pending.
func itemsOf(b workv1alpha2.Binding, revision string) map[string]workv1alpha2.AggregatedStatusItem {
	items := map[string]workv1alpha2.AggregatedStatusItem{}
	for _, target := range bindingmeta.Targets(b) {
		items[target.Cluster] = workv1alpha2.AggregatedStatusItem{}
	}
	for _, item := range b.GetStatus().AggregatedStatus {
		if _, placed := items[item.ClusterName]; placed && (!item.Applied || b.GetStatus().TemplateRevision == revision) {
			items[item.ClusterName] = item
		}
	}
	return items
}

// addDependencies takes the copy for not ready if its cluster should have one of its dependencies, and does not.
func (c *copyState) addDependencies(in input, work *workv1alpha1.Work) {
	if interpreter.Ended(in.template.Key().GroupKind(), c.last) {
		return // Its template must finish too, or it would run again elsewhere.
	}
	for _, d := range in.dependencies {
		item, placed := d.items[c.item.ClusterName]
		if !placed || item.Applied || item.AppliedReason == workv1alpha2.AppliedReasonDrifted || !in.refersTo(work, d.key) {
			continue
		}
		c.report.Current = false
		why := fmt.Sprintf("%s is not applied there: %.300s", d.key.Title(), cmp.Or(item.AppliedMessage, "it is on its way"))
		switch item.AppliedReason {
		case workv1alpha2.AppliedReasonFailed, workv1alpha2.AppliedReasonOverrideFailed, workv1alpha2.AppliedReasonBlocked:
			c.lacksDependency(why)
			return
		default:
			c.doubt(why)
		}
	}
}

func (c *copyState) lacksDependency(why string) {
	if bindingmeta.Serves(c.item) {
		c.item.Health, c.item.HealthReason, c.item.HealthMessage = workv1alpha2.ResourceUnknown, workv1alpha2.HealthReasonDependency, why
		return
	}
	c.addToHealthMessage(why)
	if c.item.HealthReason == workv1alpha2.HealthReasonProgressing {
		c.item.HealthReason = workv1alpha2.HealthReasonDependency
	}
}
