package preview

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// remove takes pruned objects out of the fleet as it would be, and returns the templates that this affects.
func (p *previewer) remove(ctx context.Context, pruned []*unstructured.Unstructured) (keys []template.Key, err error) {
	var deleted []*unstructured.Unstructured
	for _, obj := range pruned {
		key := template.KeyOf(obj)
		if obj.GetLabels()[workv1alpha2.DeletionProtectedLabel] == workv1alpha2.DeletionProtectedAlways {
			p.warn("the prune would fail on %s: it has the label %s", key.Title(), workv1alpha2.DeletionProtectedLabel)
			continue
		}
		deleted, p.Pruned = append(deleted, obj), append(p.Pruned, key)
		if key.GroupKind() == template.NamespaceKind || key.GroupKind() == template.CRDKind {
			p.warn("pruning %s also deletes all that the fleet has in it, which is not previewed", key.Title())
		}
	}
	after, ignored, err := p.after.Without(deleted...)
	if err != nil {
		return nil, err
	}
	for _, obj := range ignored {
		p.warn("%s would be pruned, but the effect of that is not previewed", template.KeyOf(obj).Title())
	}
	for _, obj := range deleted {
		var affected []template.Key
		switch typed, _ := simulate.Decode(obj); typed.(type) { // Without has decoded it already.
		case *template.Template:
			affected, err = p.dependencies(ctx, p.after.Binding(template.KeyOf(obj)))
		case policyv1alpha1.Propagator, policyv1alpha1.Overrider, *fleetv1alpha1.Tenant:
			affected, err = p.affectedBy(ctx, edit{applied: obj, changed: true})
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, affected...)
	}
	p.after = after
	return keys, nil
}

// Deletion previews the deletion of one of Skein's own objects from a fleet.
func Deletion(ctx context.Context, fleet *simulate.Snapshot, obj *unstructured.Unstructured) ([]Change, error) {
	p := &previewer{before: fleet.Settled(), after: fleet.Settled(), planned: map[template.Key]planned{}}
	keys, err := p.remove(ctx, []*unstructured.Unstructured{obj})
	if err == nil {
		err = p.replan(ctx, keys)
	}
	if err == nil {
		err = p.compare(ctx, slices.SortedFunc(maps.Keys(p.planned), template.Key.Compare))
	}
	return p.Changes, err
}

// comparePruned adds what would become of the copies of the pruned templates.
func (p *previewer) comparePruned(ctx context.Context) error {
	stored, err := p.before.Works(ctx, p.Pruned...)
	if err != nil {
		return err
	}
	for _, key := range p.Pruned {
		b := p.before.Binding(key)
		before, err := p.present(ctx, key, stored)
		if err != nil {
			return err
		}
		t, err := p.before.Readable(ctx, key)
		if err != nil {
			return err
		}
		if t == nil || len(before.works) == 0 {
			continue
		}
		var steps []dispatch.Step
		remaining := maps.Clone(before.works)
		for _, cluster := range slices.Sorted(maps.Keys(before.works)) {
			step := dispatch.Retire(before.works[cluster], dispatch.Context{Cause: removal.Deleted, Labels: t.GetLabels(), Preserve: b.GetSpec().PreserveResourcesOnDeletion})
			if steps = append(steps, step); step.Decision != nil && step.Decision.Action == removal.Remove {
				delete(remaining, cluster)
			}
		}
		change := Change{Template: key, From: bindingmeta.Summarize(bindingmeta.Targets(b)), To: bindingmeta.Summarize(nil), Notes: removals(steps)}
		if change.Diffs, err = diffs(key, before.works, remaining); err != nil {
			return err
		}
		if policy := p.after.Rollout(t); policy != nil {
			change.Notes = append(change.Notes, "Each cluster keeps its copy until it is due under "+rollout.Title(policy)+", unless the whole release goes")
		}
		p.Changes = append(p.Changes, change)
	}
	return nil
}
