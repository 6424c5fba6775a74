// Package preview works out what applying some manifests would do in each cluster.
// It has the server apply them as a dry run, then runs the controllers' own plans over a snapshot.
// It writes nothing, and no value of a Secret leaves it.
package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/template"
)

// Input is what would be applied.
type Input struct {
	Objects []manifest.Object
	// Namespace is the default for objects that have none. With OnlyNamespace, an object in another namespace is an error.
	Namespace     string
	OnlyNamespace bool
	// Selector, if set, limits the input to the objects with these labels, and a prune too.
	Selector labels.Selector
	// Prune is nil unless what the input no longer has is deleted.
	Prune *Prune
	Now   time.Time
}

// Result is what applying the input would do.
type Result struct {
	// Changes is empty if every cluster would stay as it is.
	Changes []Change
	// Pruned has the objects that would be deleted from the fleet, whether or not they have copies.
	Pruned []template.Key
	// Warnings are about the input and the preview. They do not count as differences.
	Warnings []string
}

// previewer is one call of Run.
type previewer struct {
	Result
	before, after *simulate.Snapshot
	planned       map[template.Key]planned
}

// planned is a template as the input would leave it, with its placement.
type planned struct {
	template *template.Template
	simulate.Placement
}

// Run previews the input.
func Run(ctx context.Context, hub *simulate.Hub, in Input) (*Result, error) {
	edits, pruned, err := applyAndPrune(ctx, hub, in)
	if err != nil {
		return nil, err
	}
	p, err := begin(ctx, hub, edits, pruned, in.Now)
	if err != nil {
		return nil, err
	}
	keys, err := p.remove(ctx, pruned)
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		affected, err := p.affectedBy(ctx, e)
		if err != nil {
			return nil, err
		}
		keys = append(keys, affected...)
	}
	if err := p.replan(ctx, keys); err != nil {
		return nil, err
	}
	if err := p.compare(ctx, slices.SortedFunc(maps.Keys(p.planned), template.Key.Compare)); err != nil {
		return nil, err
	}
	if err := p.comparePruned(ctx); err != nil {
		return nil, err
	}
	p.warnAbout(edits)
	return &p.Result, nil
}

// applyAndPrune returns what `kubectl apply` would write, and what it would delete.
func applyAndPrune(ctx context.Context, hub *simulate.Hub, in Input) (edits []edit, pruned []*unstructured.Unstructured, err error) {
	if in.Selector == nil {
		in.Selector = labels.Everything()
	}
	in.Objects = slices.DeleteFunc(slices.Clone(in.Objects), func(o manifest.Object) bool { return !in.Selector.Matches(labels.Set(o.GetLabels())) })
	if len(in.Objects) == 0 {
		return nil, nil, fmt.Errorf("no object of the input has the labels %s: check --selector", in.Selector)
	}
	if in.Prune == nil {
		edits, err = applyDryRun(ctx, hub, in)
		return edits, nil, err
	}
	p, err := newPruner(ctx, hub, in)
	if err != nil {
		return nil, nil, err
	}
	in.Objects = p.enrol(in.Objects)
	if edits, err = applyDryRun(ctx, hub, in); err != nil {
		return nil, nil, err
	}
	pruned, err = p.find(ctx, edits)
	return edits, pruned, err
}

func begin(ctx context.Context, hub *simulate.Hub, edits []edit, pruned []*unstructured.Unstructured, now time.Time) (*previewer, error) {
	var namespaces []string
	for _, e := range edits {
		namespaces = append(namespaces, e.applied.GetNamespace())
	}
	for _, obj := range pruned {
		namespaces = append(namespaces, obj.GetNamespace())
	}
	stored, err := simulate.Read(ctx, hub, namespaces, now)
	if err != nil {
		return nil, err
	}
	stored = stored.Settled()
	p := &previewer{planned: map[template.Key]planned{}}
	// Both sides take an edited object in the API version that the input uses, so that they compare.
	live, applied := changes(edits)
	if p.before, err = stored.With(live...); err != nil {
		return nil, err
	}
	p.after, err = stored.With(applied...)
	return p, err
}
