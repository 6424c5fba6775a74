package rollout

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// This file decides which templates leave a release. Their snapshots are then deleted, and they are sent, or deleted, as if there
// had been no rollout policy.

// replaceTime is how long a release must be absent before it counts as removed, and not as being replaced.
const replaceTime = 15 * time.Second

// releaseDeselected takes out the templates that the policy no longer selects, once they are edited or nothing is held back.
func (r *Reconciler) releaseDeselected(ctx context.Context, found *release, status *fleetv1alpha1.RolloutStatus) error {
	edited, err := r.editedSinceDeselected(ctx, found, status)
	if err != nil {
		return err
	}
	var liveHeld, deletedHeld, staging bool
	for _, w := range found.workloads {
		switch w.role {
		case selected, needed:
			staging = true
		case deleted:
			deletedHeld = deletedHeld || w.History.HoldsBack(status) || w.Policy.GetDeletionTimestamp() == nil
		case deselected:
			liveHeld = liveHeld || !edited.Has(w.Template.Key()) && w.History.HoldsBack(status)
		}
	}
	// What a held cluster lacks or still has belongs with the templates that it runs, and so stays for as long as they do.
	held := liveHeld || deletedHeld && (staging || len(edited) == 0)
	found.workloads = slices.DeleteFunc(found.workloads, func(w workload) bool {
		if w.role == deleted {
			return !held && !staging || w.Policy.GetDeletionTimestamp() != nil && w.History.Has(status.Revision)
		}
		return w.role == deselected && (edited.Has(w.Template.Key()) || !held)
	})
	return nil
}

// editedSinceDeselected returns the deselected templates that have been edited, and the new ones that those cannot run without. A
// template whose script fails is not among them, since it could not be sent anyway.
func (r *Reconciler) editedSinceDeselected(ctx context.Context, found *release, status *fleetv1alpha1.RolloutStatus) (sets.Set[template.Key], error) {
	edited, wanted := sets.New[template.Key](), sets.New[template.Key]()
	for _, w := range found.workloads {
		if w.role != deselected {
			continue
		}
		changed, err := w.Edited(ctx)
		switch {
		case errors.Is(err, interpreter.ErrCustomization):
		case err != nil:
			return nil, w.blame(err)
		case changed:
			edited.Insert(w.Template.Key())
			wanted.Insert(r.dependencies(ctx, w)...)
		}
	}
	for _, w := range found.workloads {
		if w.role == deselected && wanted.Has(w.Template.Key()) && !w.History.Has(status.GoodRevision) {
			edited.Insert(w.Template.Key())
		}
	}
	return edited, nil
}

// releaseRemoved takes out the deleted templates that wait for no stage, once they have been gone for replaceTime. It returns those
// for which that time has yet to pass, so that their deletion makes no revision by itself.
func (r *Reconciler) releaseRemoved(policy fleetv1alpha1.Rollout, found *release, m *memory) (waiting sets.Set[template.Key]) {
	present := sets.New[string]() // the Helm releases that have a template left, and "" if the policy has any
	for _, w := range found.workloads {
		if (w.role == selected || w.role == deselected) && !rollout.OutlastsRelease(w.Template) {
			present.Insert("", rollout.ReleaseOf(w.Template))
		}
	}
	for _, t := range found.elsewhere {
		if !rollout.OutlastsRelease(t) {
			present.Insert("", rollout.ReleaseOf(t))
		}
	}
	now, since, waiting := r.clock.Now(), map[template.Key]time.Time{}, sets.New[template.Key]()
	found.workloads = slices.DeleteFunc(found.workloads, func(w workload) bool {
		key := w.Template.Key()
		if w.role != deleted || present.HasAll("", rollout.ReleaseOf(w.Template)) && !r.isSpentJob(w) {
			return false
		}
		if since[key] = m.removedSince[key]; since[key].IsZero() {
			since[key] = now
		}
		if left := since[key].Add(replaceTime).Sub(now); left > 0 {
			waiting.Insert(key)
			r.AddAfter(left, rollout.HistoryID(policy))
			return false
		}
		return true
	})
	m.removedSince = since
	return waiting
}

// isSpentJob reports whether a deleted template is a Job that has ended in every cluster that has it, and whose deletion is in no
// revision yet. Tools and timers clean such Jobs up, which is not worth an approval.
func (r *Reconciler) isSpentJob(w workload) bool {
	key, status := w.Template.Key(), w.Policy.GetStatus()
	return interpreter.RunsOnce(w.Template.Unstructured) && w.History.Has(status.Revision) &&
		!slices.ContainsFunc(r.hub.WorksOf(key), func(work *workv1alpha1.Work) bool {
			reports := work.Status.ManifestStatuses
			return len(reports) == 0 || !interpreter.Ended(key.GroupKind(), reports[0].Status)
		})
}

func (r *Reconciler) anyBehind(key template.Key) bool {
	return slices.ContainsFunc(r.hub.WorksOf(key), func(work *workv1alpha1.Work) bool { return work.Annotations[workmeta.BehindAnnotation] != "" })
}

// unneeded returns the snapshots that belong to no kept revision of any template of the release.
func (found *release) unneeded(status *fleetv1alpha1.RolloutStatus, snapshots []fleetv1alpha1.Snapshot) []fleetv1alpha1.Snapshot {
	histories := slices.Clone(found.passed)
	for _, w := range found.workloads {
		histories = append(histories, w.History)
	}
	for _, h := range found.past {
		if len(found.workloads) > 0 && slices.ContainsFunc(status.History, func(r fleetv1alpha1.RolloutRevision) bool { return h.Has(r.Revision) }) {
			histories = append(histories, h)
		}
	}
	needed := sets.New[string]()
	for _, h := range histories {
		for _, s := range h.Needed(status) {
			needed.Insert(s.GetName()).Insert(s.GetSpec().Template.Overrides...)
		}
	}
	garbage := slices.DeleteFunc(slices.Clone(snapshots), func(s fleetv1alpha1.Snapshot) bool { return needed.Has(s.GetName()) })
	// The caches show each deletion by itself, and what is left of a history must never send a cluster back. So the oldest go first.
	slices.SortStableFunc(garbage, func(a, b fleetv1alpha1.Snapshot) int { return cmp.Compare(age(a), age(b)) })
	return garbage
}

// age ranks a template's snapshots by revision, a cluster's own copy first, and all of them before the others.
func age(s fleetv1alpha1.Snapshot) int64 {
	switch t := s.GetSpec().Template; {
	case t == nil:
		return math.MaxInt64
	case t.Cluster != "":
		return 0
	default:
		return t.Revision
	}
}
