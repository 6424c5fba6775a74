package rollout

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// dependencies returns what a workload refers to, and what it did in the revisions that are kept.
func (r *Reconciler) dependencies(ctx context.Context, w workload) []template.Key {
	keys := sets.New(r.hub.References(ctx, w.binding, w.Template, w.Kind)...)
	if w.Kind.Scripted() {
		if w.binding == nil || !w.binding.GetSpec().PropagateDeps {
			return keys.UnsortedList() // Nobody has asked for a script to be run.
		}
		now, _ := namedIn(ctx, w, w.Template.Unstructured) // The binding may be behind. The scheduler reports a failure.
		keys.Insert(now...)
	}
	for _, s := range w.History {
		keys.Insert(r.namedBySnapshot(ctx, w, s)...)
	}
	return slices.DeleteFunc(keys.UnsortedList(), func(key template.Key) bool { return key.Name == "" })
}

// established returns those of all a workload's dependencies that it has at the last good revision.
func (r *Reconciler) established(ctx context.Context, w workload, all []template.Key) []template.Key {
	good := w.Policy.GetStatus().GoodRevision
	switch {
	case len(all) == 0, w.Newest() == nil && (storedBefore(w.Template, w.Policy) || len(r.hub.WorksOf(w.Template.Key())) > 0):
		return all
	case !w.History.Has(good):
		return nil
	}
	if unchanged, _ := w.Matches(ctx, good, ""); unchanged { // The pass meets an error again, and reports it.
		return all
	}
	return r.namedBySnapshot(ctx, w, w.History.At(good, ""))
}

func (r *Reconciler) namedBySnapshot(ctx context.Context, w workload, s fleetv1alpha1.Snapshot) []template.Key {
	if known, found := r.namedBy.Get(s.GetUID()); found {
		return known.([]template.Key)
	}
	obj, err := rollout.TemplateIn(s)
	if err != nil {
		return nil
	}
	keys, err := namedIn(ctx, w, obj)
	if err == nil {
		r.namedBy.Add(s.GetUID(), keys)
	}
	return keys
}

// namedIn returns what one version of a workload refers to.
func namedIn(ctx context.Context, w workload, obj *unstructured.Unstructured) (keys []template.Key, err error) {
	dependencies, err := w.Kind.Dependencies(ctx, obj)
	for _, d := range dependencies {
		keys = append(keys, d.Key())
	}
	return keys, err
}
