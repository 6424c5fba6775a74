package placement

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// followOverrides replaces the dependencies that findDependencies read from the template by those of each cluster's copy, if
// overrides can make the two differ. A member then gets the Secret that an override names, and not the one that it replaced.
//
// A cluster needs what its next copy names, what its Work names, and what it needed before for as long as that Work is not applied.
func (p *planner) followOverrides(ctx context.Context) error {
	if !p.spec.PropagateDeps || p.awaitsOverrides() {
		return nil
	}
	var stored bindingmeta.Record
	if p.Current != nil {
		stored = bindingmeta.RecordOf(p.Current)
	}
	overrides, _ := render.Select(p.Template.Unstructured, p.Fleet.Overrides(p.Template.GetNamespace()))
	overridden, works := len(overrides) > 0 || len(stored.NeededIn) > 0, map[string]*workv1alpha1.Work{}
	all, _ := p.Fleet.Works(p.Template.Key())
	for _, work := range all {
		if workmeta.Active(work) {
			works[workmeta.ClusterOf(work)] = work
			overridden = overridden || len(render.AppliedTo(work.Annotations)) > 0
		}
	}
	if !overridden {
		return nil
	}
	names := sets.KeySet(works)
	for _, share := range bindingmeta.Footprint(p.spec) {
		names.Insert(share.Name)
	}
	if names.Len() == 0 { // A workload that is scaled to zero keeps what it needed.
		if len(stored.Dependencies) > 0 {
			p.record.Dependencies, p.record.Selectors, p.record.NeededIn = stored.Dependencies, stored.Selectors, stored.NeededIn
		}
		return nil
	}

	var named []interpreter.Dependency
	neededIn, clusters := map[template.Key][]string{}, p.Fleet.Clusters()
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *clusterv1alpha1.Cluster) bool { return !names.Has(c.Name) })
	for _, cluster := range clusters {
		needed, err := p.neededBy(ctx, cluster, overrides, works[cluster.Name], stored)
		if err != nil {
			return err
		}
		for _, d := range needed {
			if !slices.Contains(named, d) {
				named = append(named, d)
			}
			neededIn[d.Key()] = append(neededIn[d.Key()], cluster.Name)
		}
	}
	p.record.Dependencies, p.record.Selectors, p.record.NeededIn = nil, nil, nil
	p.recordDependencies(nil)
	ofKind := slices.Clone(p.record.Dependencies)
	p.recordDependencies(named)
	slices.SortFunc(p.record.Dependencies, template.Key.Compare)
	for key, some := range neededIn {
		if some = slices.Compact(some); len(some) < len(clusters) && !slices.Contains(ofKind, key) {
			if p.record.NeededIn == nil {
				p.record.NeededIn = map[string][]string{}
			}
			p.record.NeededIn[key.String()] = some
		}
	}
	return nil
}

// neededBy returns the dependencies of one cluster, whose Work may be nil. They may repeat.
func (p *planner) neededBy(
	ctx context.Context, cluster *clusterv1alpha1.Cluster, overrides []policyv1alpha1.Overrider, work *workv1alpha1.Work, stored bindingmeta.Record,
) (needed []interpreter.Dependency, err error) {
	next, err := render.Overridden(ctx, render.Input{Template: p.Template.Unstructured, Kind: p.Kind, Cluster: cluster, Overrides: overrides})
	if err == nil {
		needed, err = p.Kind.Dependencies(ctx, next)
	}
	// Any other error is an override's. The copy is then not sent, or is refused by the member, and the binding says why.
	if scriptFailed(err) {
		return nil, err
	}
	if work == nil {
		return needed, nil
	}
	// A script that fails on an old Work must not hold up the edit that would replace that Work.
	sent, err := DependenciesOfWork(ctx, p.Kind, work)
	if errors.Is(err, pending.Err) {
		return nil, err
	}
	needed = append(needed, sent...)
	if delivery := workmeta.DeliveryOf(work); err == nil && (delivery.Applied() || !delivery.Answered()) {
		return needed, nil
	}
	for _, key := range stored.Dependencies {
		if !stored.Needs(key, cluster.Name) {
			continue
		}
		d := interpreter.Dependency{APIVersion: key.Group + "/", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
		if key.Name != "" {
			needed = append(needed, d)
		}
		for _, d.Selector = range stored.Selectors[key.String()] {
			needed = append(needed, d)
		}
	}
	return needed, nil
}

func scriptFailed(err error) bool {
	return errors.Is(err, interpreter.ErrCustomization) || errors.Is(err, pending.Err)
}

// DependenciesOfWork returns what a Work's copy refers to. A copy that an override has made unreadable refers to nothing.
func DependenciesOfWork(ctx context.Context, kind interpreter.Kind, work *workv1alpha1.Work) ([]interpreter.Dependency, error) {
	manifests, err := workmeta.Manifests(work)
	if len(manifests) == 0 {
		return nil, err
	}
	if kind.Scripted() { // A script may count on the defaults that a template has.
		manifests[0].Object = authored.Completed(manifests[0].Object, kind.WithDefaults)
	}
	named, err := kind.Dependencies(ctx, manifests[0])
	if scriptFailed(err) {
		return nil, err
	}
	return named, nil
}
