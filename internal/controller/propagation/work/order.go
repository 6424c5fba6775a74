package work

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/rollout"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// This file orders templates among themselves: what pods need is sent before the workload, and removed after it.

// byPolicy indexes by their policy the bindings that other templates may accompany, as a Service accompanies a Deployment.
const byPolicy = "workloadsPolicy"

func policyKey(b workv1alpha2.Binding) string { return bindingmeta.RecordOf(b).PolicyKey() }

func workloadsPolicy(b workv1alpha2.Binding) []string {
	if removal.RoleOf(b.GetSpec()) == removal.Support || policyKey(b) == "" {
		return nil
	}
	return []string{policyKey(b)}
}

// besideWorkload reports whether a cluster still has a workload that b's template accompanies. If so, the template is queued
// again when that workload changes.
func (r *Reconciler) besideWorkload(b workv1alpha2.Binding, cluster string) bool {
	if removal.RoleOf(b.GetSpec()) == removal.Workload {
		return false
	}
	for _, other := range r.hub.Bindings.ByIndex(byPolicy, policyKey(b)) {
		if !removal.Accompanies(b.GetSpec(), other.GetSpec()) {
			continue
		}
		key := bindingmeta.KeyOf(other)
		work := r.hub.Works.Get(clusterv1alpha1.ExecutionNamespace(cluster), workmeta.WorkName(key))
		if work != nil && !slices.ContainsFunc(work.Status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool { return interpreter.Ended(key.GroupKind(), s.Status) }) {
			r.waitOn(bindingmeta.KeyOf(b), key)
			return true
		}
	}
	return false
}

// awaitDependencies delays the steps that would send a copy to a cluster before its dependencies.
func (r *Reconciler) awaitDependencies(ctx context.Context, in dispatch.Input, steps []dispatch.Step) error {
	record := bindingmeta.RecordOf(in.Binding)
	policy := r.hub.Policies.Get(record.Policy.Namespace, record.Policy.Name)
	if policy == nil || !slices.ContainsFunc(steps, dispatch.Step.Sends) {
		return nil
	}
	overridden, err := dispatch.NamedByOverrides(ctx, in, steps)
	if err != nil {
		return err
	}
	var dependencies []dispatch.Dependency
	own := r.track(in.Template)
	for _, key := range slices.SortedFunc(maps.Keys(sets.New(overridden...).Insert(r.hub.Dependencies(in.Binding)...)), template.Key.Compare) {
		d := dispatch.Dependency{Key: key, Binding: r.hub.Binding(key), Works: r.hub.WorksOf(key)}
		d.Template, err = r.dependency(ctx, key)
		switch {
		case errors.Is(err, templatecache.ErrUnknown):
		case err != nil:
			return fmt.Errorf("looking for the dependency %s: %w", key.Title(), err)
		case key == in.Template.Key() || !d.IsPropagated(policy, in.Binding) || r.dependsOn(d.Binding, in.Template.Key(), sets.New(key)):
			continue
		}
		if d.Template != nil && d.Template.Staged {
			if track := r.track(d.Template); track != nil {
				d.Due, d.Recorded = track.Due, track.Newest() != nil
				if own != nil {
					d.ProvenWithout = own.ProvenWithout(track)
				}
			}
		}
		if own != nil && d.Template != nil && !rollout.Reaches(own.Policy, key.Namespace) && key.Namespace == "" {
			d.Unwanted = unwanted(own, d)
		}
		dependencies = append(dependencies, d)
	}
	awaited, err := dispatch.AwaitDependencies(ctx, in, steps, dependencies)
	for _, key := range awaited {
		r.waitOn(in.Template.Key(), key)
		if key.Namespace == "" { // It may have been deferred until now.
			r.AddLowPriority(key)
		}
	}
	return err
}

// dependency returns a dependency's template, or nil if there is none. Each kind has its own cache, so a dependency that was
// created just before its workload may not be cached yet. The server is therefore asked before nil is returned.
func (r *Reconciler) dependency(ctx context.Context, key template.Key) (*template.Template, error) {
	if _, t := r.hub.BoundTemplate(key); t != nil {
		return t, nil
	}
	if t, _, err := r.hub.Template(key); t != nil || err != nil {
		return t, err
	}
	obj, _, err := r.hub.Templates.Fetch(ctx, key, false)
	if obj == nil {
		return nil, err
	}
	return &template.Template{Unstructured: obj}, nil
}

// dependsOn reports whether b, which may be nil, depends on a template directly or indirectly. It is used to break cycles: two
// templates that need each other must not both wait.
func (r *Reconciler) dependsOn(b workv1alpha2.Binding, key template.Key, visited sets.Set[template.Key]) bool {
	return b != nil && slices.ContainsFunc(r.hub.Dependencies(b), func(next template.Key) bool {
		return next == key || !visited.Has(next) && r.dependsOn(r.hub.Binding(next), key, visited.Insert(next))
	})
}
