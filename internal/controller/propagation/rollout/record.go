package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const (
	// quietTime is how long the templates must stay unchanged before a revision is recorded, so that one `helm upgrade` is one
	// revision.
	quietTime = time.Second
	// longestBurst limits that wait, so that a template which never stops changing does not delay the others for ever.
	longestBurst = 15 * time.Second
)

// memory is what is kept of a policy between passes. After a restart its waits begin again. The queue never reconciles one policy
// twice at once, so it needs no lock.
type memory struct {
	// versions names the edits that are not yet a revision. The first of them was seen at first, and the latest at last.
	versions    string
	first, last time.Time
	// removedSince has the time from which each template has been gone that is about to leave the release.
	removedSince map[template.Key]time.Time
	// failingSince is when the passes began to fail, or zero.
	failingSince time.Time
}

func (r *Reconciler) memoryOf(policy fleetv1alpha1.Rollout) *memory {
	stored, _ := r.memories.LoadOrStore(rollout.HistoryID(policy), &memory{})
	return stored.(*memory)
}

// change is a workload that needs a snapshot in a new revision.
type change struct {
	workload
	// outdated has snapshots of what the clusters run. It is set only if the workload has no snapshot yet, and the clusters run
	// something other than the template.
	outdated []fleetv1alpha1.Snapshot
	// added is true if the workload is in no earlier revision.
	added bool
}

// record stores snapshots of the workloads that have changed, and returns the status that commits them. While edits keep coming
// it stores nothing and settled is false, so those edits reach no cluster yet.
func (r *Reconciler) record(ctx context.Context, policy fleetv1alpha1.Rollout, found *release) (_ *fleetv1alpha1.RolloutStatus, settled bool, _ error) {
	status, m := rollout.Unblock(policy.GetStatus()), r.memoryOf(policy)
	if status.Revision == 1 {
		status.Phase = fleetv1alpha1.RolloutComplete // What runs has nothing to prove.
	}
	leaving := r.releaseRemoved(policy, found, m)
	var changes []change
	for _, w := range found.workloads {
		c, changed, err := r.changeOf(ctx, w)
		if err != nil {
			return nil, false, w.blame(err)
		}
		if changed {
			changes = append(changes, c)
		}
	}
	if !slices.ContainsFunc(changes, func(c change) bool { return !leaving.Has(c.Template.Key()) }) {
		m.versions = ""
		return status, true, nil
	}
	if wait := m.untilQuiet(changes, r.clock.Now()); wait > 0 {
		r.AddAfter(wait, rollout.HistoryID(policy))
		status.Phase = policy.GetStatus().Phase
		return status, false, nil
	}

	var staged []string
	for _, c := range changes {
		title, snapshots := c.Template.Key().Title(), slices.Concat(c.outdated, c.Record(status.Revision+1))
		switch {
		case c.Template.Deleted:
			// A kind that is not served for a moment looks empty, too.
			if stored, _, err := r.hub.Templates.Fetch(ctx, c.Template.Key(), false); stored != nil || err != nil {
				return nil, false, cmp.Or(err, templatecache.ErrUnknown)
			}
			title += " (deleted)"
		case c.added:
			title, snapshots = title+" (new)", c.RecordAdded(status.Revision+1)
		}
		if err := r.storeSnapshots(ctx, c.workload, snapshots); err != nil {
			return nil, false, err
		}
		staged = append(staged, title)
	}
	status = rollout.Begin(status, bindingmeta.Abridge(staged), r.clock.Now())
	// From here on the workloads are judged by the status that is about to be stored.
	next := policy.DeepCopyObject().(fleetv1alpha1.Rollout)
	status.DeepCopyInto(next.GetStatus())
	for _, w := range found.workloads {
		w.Policy = next
	}
	status.RevertsTo, m.versions = revertsTo(ctx, status, found), ""
	return status, true, nil
}

// changeOf reports whether a workload needs a snapshot in a new revision. What its clusters already run is recorded at once, before
// an edit can replace the template.
func (r *Reconciler) changeOf(ctx context.Context, w workload) (c change, changed bool, err error) {
	c = change{workload: w}
	status, works := w.Policy.GetStatus(), r.hub.WorksOf(w.Template.Key())
	switch {
	case w.incomplete:
		return c, false, nil
	case w.Template.Deleted && w.History.Has(status.Revision):
		return c, true, nil
	case w.Newest() == nil && (r.heldElsewhere(w) || len(works) == 0 && (w.newlyNeeded || !storedBefore(w.Template, w.Policy))):
		c.added = true
		return c, true, nil
	case w.Newest() == nil:
		if c.outdated, err = w.Outdated(ctx, r.unstaged(ctx, w, works), status.Revision); err != nil || len(c.outdated) > 0 {
			return c, true, err
		}
		return c, false, r.storeSnapshots(ctx, w, w.Record(status.Revision))
	}
	rerendered, err := w.Rerendered(works)
	if err = errors.Join(err, r.storeSnapshots(ctx, w, rerendered)); err != nil || w.Template.Deleted {
		return c, false, err
	}
	if w.role == deselected {
		return c, false, nil
	}
	current, err := w.Current(ctx, w.Newest())
	return c, !current || w.KeepsOldCopies(), err
}

// storedBefore reports whether a template, as it is now, is older than a policy.
func storedBefore(t *template.Template, policy fleetv1alpha1.Rollout) bool {
	if t.OnHost { // The host's resourceVersions are of another store.
		return !t.GetCreationTimestamp().After(policy.GetCreationTimestamp().Time)
	}
	return informer.Newer(policy.GetStatus().Baseline, t.GetResourceVersion())
}

// heldElsewhere reports whether the policy that a template followed before had yet to let it into every cluster.
func (r *Reconciler) heldElsewhere(w workload) bool {
	return slices.ContainsFunc(r.hub.Keepers(w.Template.Key()), func(p fleetv1alpha1.Rollout) bool {
		return !r.hub.History(p, w.Template.Key()).Has(p.GetStatus().GoodRevision)
	})
}

// revertsTo returns the latest complete revision, other than the last good one, that has the templates as they are now, or 0. Jobs
// do not count, since no rollback runs one again.
func revertsTo(ctx context.Context, status *fleetv1alpha1.RolloutStatus, found *release) int64 {
	for _, r := range slices.Backward(status.History) {
		differs := func(w workload) bool {
			same, _ := w.Matches(ctx, r.Revision, "")
			return !same && !interpreter.RunsOnce(w.Template.Unstructured)
		}
		lacks := func(h rollout.History) bool {
			return h.Has(r.Revision) && !interpreter.MayRunOnce(rollout.SourceOf(h[0]).GroupKind())
		}
		switch {
		case r.Phase != fleetv1alpha1.RolloutComplete || slices.ContainsFunc(found.workloads, differs) || slices.ContainsFunc(found.past, lacks):
		case r.Revision == status.GoodRevision:
			return 0
		default:
			return r.Revision
		}
	}
	return 0
}

// untilQuiet returns how much longer to wait for further edits.
func (m *memory) untilQuiet(changes []change, now time.Time) time.Duration {
	var versions strings.Builder
	for _, c := range changes {
		fmt.Fprint(&versions, render.Revision(c.Template.Unstructured), c.Template.Deleted)
		for _, o := range c.Overrides {
			versions.WriteString(o.GetResourceVersion())
		}
	}
	if m.versions == "" {
		m.first = now
	}
	if m.versions != versions.String() {
		m.versions, m.last = versions.String(), now
	}
	return min(m.last.Add(quietTime).Sub(now), m.first.Add(longestBurst).Sub(now))
}

// unstaged plans a workload's Works as if it had no rollout policy.
func (r *Reconciler) unstaged(ctx context.Context, w workload, works []*workv1alpha1.Work) dispatch.Outcome {
	if len(works) == 0 {
		return dispatch.Outcome{}
	}
	return dispatch.Plan(ctx, dispatch.Input{
		Template: w.Template, Kind: w.Kind, Binding: w.binding, Overrides: r.hub.OverridesFor(w.Template.GetNamespace()),
		Cluster: r.hub.Cluster, Fleet: r.hub.UID, Works: works,
	})
}

// storeSnapshots stores snapshots, and adds them to the workload's history. They must be in the cache before a status names their
// revision. Otherwise a cluster at that revision would be sent the previous one.
func (r *Reconciler) storeSnapshots(ctx context.Context, w workload, snapshots []fleetv1alpha1.Snapshot) error {
	for _, s := range snapshots {
		if r.hub.Snapshots.Get(s.GetNamespace(), s.GetName()) == nil {
			if err := r.hub.Snapshots.Create(ctx, s); client.IgnoreAlreadyExists(err) != nil {
				// The server's message is left out, because it may quote the template, which may be a Secret.
				return fmt.Errorf("the snapshot of %s could not be stored: %s", rollout.SourceOf(s).Title(), apierrors.ReasonForError(err))
			}
		}
		stored := r.hub.Snapshots.Get(s.GetNamespace(), s.GetName())
		if stored == nil {
			return fmt.Errorf("the snapshot of %s is stored, but has yet to be seen", rollout.SourceOf(s).Title())
		}
		if stored.GetSpec().Template != nil {
			w.History = w.History.With(stored)
		}
	}
	return nil
}
