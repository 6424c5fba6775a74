package rollout

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// This file finds the templates that make up a policy's release.

// role says why a template is among a policy's.
type role int

const (
	selected role = iota
	// needed is the role of a template that a selected one refers to, now or in a revision that is kept.
	needed
	// deselected is the role of any other template that has a history. It keeps that until it is next edited.
	deselected
	// deleted is the role of a stand-in.
	deleted
)

// workload is a template that follows the policy.
type workload struct {
	*rollout.Track
	role role
	// binding is nil while the template is placed nowhere.
	binding workv1alpha2.Binding
	// incomplete is true if an override that the template depends on is missing. No snapshot is taken meanwhile, since it could
	// reach a cluster without that override.
	incomplete bool
	// newlyNeeded is true if only revisions after the last good one refer to the template.
	newlyNeeded bool
}

// blame names the workload in an error of its interpreter.
func (w workload) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", w.Template.Key().Title(), err)
}

// succeeded reports whether the workload is a Job that has completed in all its clusters.
func (w workload) succeeded() bool {
	status, _ := w.Template.Object["status"].(map[string]any)
	complete, _ := interpreter.ConditionsIn(status).Find(string(batchv1.JobComplete))
	return !w.Template.OnHost && interpreter.RunsOnce(w.Template.Unstructured) && complete.Status == "True"
}

// release is all that a policy stages, or keeps a history of.
type release struct {
	workloads []workload
	// past has the histories of templates that are gone from every cluster, which an undo may bring back. passed has those of
	// templates that now follow another policy, and that some cluster has an earlier version of.
	past, passed []rollout.History
	// elsewhere has the templates of passed.
	elsewhere []*template.Template
	// awaited is true while a selected template is about to be claimed.
	awaited  bool
	overlaps []string
	inputs   string
}

// findRelease reads a policy's templates from the caches. It returns templatecache.ErrUnknown if it might miss one, because that
// template's snapshots would then be deleted.
func (r *Reconciler) findRelease(ctx context.Context, policy fleetv1alpha1.Rollout) (*release, error) {
	found, roles := &release{}, map[template.Key]role{}
	for _, s := range r.hub.SnapshotsOf(rollout.HistoryID(policy)) {
		if s.GetSpec().Template != nil {
			roles[rollout.SourceOf(s)] = deselected
		}
	}
	if err := r.addSelected(policy, found, roles); err != nil {
		return nil, err
	}
	for key, role := range roles {
		if err := r.add(policy, found, key, role); err != nil {
			return nil, err
		}
	}
	dependencies, established := sets.New[template.Key](), sets.New[template.Key]()
	for _, w := range found.workloads {
		if w.role != deselected && policy.GetDeletionTimestamp() == nil {
			all := r.dependencies(ctx, w)
			dependencies.Insert(all...)
			established.Insert(r.established(ctx, w, all)...)
		}
	}
	r.needs.Set(rollout.HistoryID(policy), dependencies.UnsortedList()...)
	for i, w := range found.workloads {
		if w.role == deselected && dependencies.Has(w.Template.Key()) {
			found.workloads[i].role = needed
		}
	}
	for key := range dependencies {
		if _, known := roles[key]; !known && rollout.Reaches(policy, key.Namespace) {
			if err := r.add(policy, found, key, needed); err != nil {
				return nil, err
			}
		}
	}
	for i, w := range found.workloads {
		found.workloads[i].newlyNeeded = dependencies.Has(w.Template.Key()) && !established.Has(w.Template.Key()) && w.role == needed
	}
	slices.SortFunc(found.workloads, func(a, b workload) int { return a.Template.Key().Compare(b.Template.Key()) })
	return found, nil
}

// addSelected gives their role to the templates that follow the policy because it selects them.
func (r *Reconciler) addSelected(policy fleetv1alpha1.Rollout, found *release, roles map[template.Key]role) error {
	if policy.GetDeletionTimestamp() != nil {
		return nil
	}
	if !r.hub.Listed(policy) {
		return templatecache.ErrUnknown
	}
	matching := r.hub.Selected(policy)
	slices.SortFunc(matching, func(a, b *template.Template) int { return a.Key().Compare(b.Key()) })
	var inFleet []*unstructured.Unstructured
	for _, t := range matching {
		if t.Deleted {
			continue
		}
		if !t.OnHost {
			inFleet = append(inFleet, t.Unstructured)
		}
		selecting := rollout.Selecting(r.hub.RolloutsFor(t.GetNamespace()), t.Unstructured)
		if len(selecting) > 1 {
			found.overlaps = append(found.overlaps, rollout.Overlap(t.Key(), selecting))
		}
		if len(selecting) > 0 && selecting[0].GetUID() == policy.GetUID() {
			roles[t.Key()] = selected
		}
	}
	found.inputs = rollout.Inputs(policy, inFleet, r.hub.Overrides.All())
	return nil
}

// add puts one template into the release, unless it has no place there.
func (r *Reconciler) add(policy fleetv1alpha1.Rollout, found *release, key template.Key, role role) error {
	history := r.hub.History(policy, key)
	newest := history.At(policy.GetStatus().Revision, "")
	if newest == nil && r.hub.Binding(key) == nil && role == needed {
		return nil // To look for it would start a watch of its kind.
	}
	t, _, err := r.hub.Template(key)
	switch {
	case err != nil:
		return err
	case t == nil:
		if newest != nil && newest.GetSpec().Template.Deleted {
			found.past = append(found.past, history)
		}
		return nil
	}
	if other := r.hub.Following(t); other != nil && rollout.HistoryID(other) != rollout.HistoryID(policy) {
		if newest != nil && (len(r.hub.History(other, key)) == 0 || r.anyBehind(key)) {
			found.passed, found.elsewhere = append(found.passed, history), append(found.elsewhere, t)
		}
		return nil
	}
	b := r.hub.Binding(key)
	if b != nil && b.GetSpec().Resource.UID != t.GetUID() && !t.Staged {
		b = nil // It is that of an earlier template.
	}
	switch {
	case b != nil:
		if t, err = r.hub.Templates.In(schema.FromAPIVersionAndKind(b.GetSpec().Resource.APIVersion, key.Kind).Version, t); err != nil {
			return err
		}
	case newest == nil:
		found.awaited = found.awaited || r.willBeClaimed(t)
		return nil
	}
	w := workload{Track: r.hub.Track(policy, t, r.interpreters.For(t.GroupVersionKind())), role: role, binding: b}
	if t.Deleted {
		w.role = deleted
	}
	w.incomplete = b != nil && !t.Deleted && len(bindingmeta.RecordOf(b).Awaited(t.GetNamespace(), r.hub.OverrideExists)) > 0
	if newest != nil || !w.incomplete && role != deselected {
		found.workloads = append(found.workloads, w)
	}
	return nil
}

func (r *Reconciler) willBeClaimed(t *template.Template) bool {
	return !template.IsSystem(t.Key()) && !bindingmeta.Migrating(t.Unstructured) && t.GetDeletionTimestamp() == nil && len(r.hub.Claims.Matching(t.Unstructured)) > 0
}
