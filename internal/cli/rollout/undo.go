package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// write is one object to create or patch.
type write struct {
	server client.Client
	// old is nil for an object that is to be created.
	old, wanted client.Object
}

// undoer is one call of Undo.
type undoer struct {
	*Rollout
	*archive
	writes map[template.Key]write
}

// Undo edits the templates and their overrides back to a revision, by default the last good one before the
// newest. That makes a new revision, which goes through the stages. If any edit would be refused, it makes none.
func (r *Rollout) Undo(ctx context.Context, revision int64, dryRun bool, out io.Writer) (err error) {
	newest := r.Policy.GetStatus().Revision
	if revision == 0 {
		if revision, err = r.goodBefore(newest, "--to-revision"); err != nil {
			return err
		}
	}
	u := &undoer{Rollout: r, writes: map[template.Key]write{}}
	if u.archive, err = r.readArchive(ctx, revision); err != nil {
		return err
	}
	for _, h := range u.histories {
		if !h.Has(revision) {
			if h.Has(newest) {
				fmt.Fprintf(out, "%s is not in revision %d, and is left: delete it if it should go\n", rollout.SourceOf(h[0]).Title(), revision)
			}
			continue
		}
		if onlyCopies(h, revision) {
			return fmt.Errorf("%s was edited before the policy recorded it, so revision %d does not have it: apply its old manifest", rollout.SourceOf(h[0]).Title(), revision)
		}
		err := u.planTemplate(ctx, h.At(revision, ""))
		if h.Has(newest) {
			err = errors.Join(err, u.planOverrides(ctx, h.At(revision, ""), h.At(newest, "")))
		}
		if err != nil {
			return fmt.Errorf("cannot return to revision %d: %w", revision, err)
		}
	}
	keys := slices.SortedFunc(maps.Keys(u.writes), template.Key.Compare)
	for _, key := range keys {
		if err := u.writes[key].send(ctx, client.NewDryRunClient(u.writes[key].server), key); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	if len(keys) == 0 {
		fmt.Fprintf(out, "Everything is already as in revision %d\n", revision)
	}
	for _, key := range keys {
		if dryRun {
			fmt.Fprintf(out, "%s would be returned to revision %d (dry run)\n", key.Title(), revision)
			continue
		}
		if err := u.writes[key].send(ctx, u.writes[key].server, key); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s is returned to revision %d\n", key.Title(), revision)
	}
	return nil
}

func (w write) send(ctx context.Context, server client.Client, key template.Key) (err error) {
	obj := w.wanted.DeepCopyObject().(client.Object)
	if w.old == nil {
		err = server.Create(ctx, obj)
	} else {
		err = server.Patch(ctx, obj, client.MergeFrom(w.old))
	}
	if err != nil && !apierrors.IsForbidden(err) && (key.Kind == "Secret" || template.IsOwnGroup(key.Group)) {
		return fmt.Errorf("%s cannot be written (%s), and the reason may quote a Secret", key.Title(), apierrors.ReasonForError(err))
	}
	return err
}

// planTemplate plans the write that restores one template. It keeps the current replicas, and the metadata that is not propagated.
func (u *undoer) planTemplate(ctx context.Context, s fleetv1alpha1.Snapshot) error {
	live, err := u.present.Template(ctx, rollout.SourceOf(s))
	if err != nil {
		return err
	}
	recorded, err := rollout.TemplateIn(s)
	switch {
	case err != nil:
		return err
	case interpreter.RunsOnce(recorded) && (live == nil || live.GetUID() != s.GetSpec().Source.UID):
		return nil // No undo runs a Job again.
	case live == nil:
		return u.planCreation(ctx, s, recorded)
	}
	if recorded.GetAPIVersion() != live.GetAPIVersion() {
		return fmt.Errorf("%s was recorded as %s, and is now sent as %s: apply its old manifest", live.Key().Title(), recorded.GetAPIVersion(), live.GetAPIVersion())
	}
	if err := rollout.ScaleLike(ctx, u.present.Kind(recorded), recorded, live.Unstructured); err != nil {
		return err
	}
	// Both sides of the patch have only the propagated fields, so it touches nothing else.
	old := &unstructured.Unstructured{Object: render.Portable(live.Unstructured)}
	if !reflect.DeepEqual(old, recorded) {
		w := write{server: u.fleet, old: old, wanted: recorded}
		if live.OnHost {
			w.server = u.host
		}
		u.writes[live.Key()] = w
	}
	return nil
}

// planCreation plans the write that brings a deleted template back, with the replicas that it last had.
func (u *undoer) planCreation(ctx context.Context, s fleetv1alpha1.Snapshot, recorded *unstructured.Unstructured) error {
	for _, h := range u.histories {
		if rollout.SourceOf(h[0]) != rollout.SourceOf(s) {
			continue
		}
		last, err := rollout.TemplateIn(h.At(u.Policy.GetStatus().Revision, ""))
		if err != nil {
			return err
		}
		if err := rollout.ScaleLike(ctx, u.present.Kind(recorded), recorded, last); err != nil {
			return err
		}
	}
	if err := u.present.Kind(recorded).Prune(ctx, recorded); err != nil { // What the fleet allocated may have been given out again.
		return err
	}
	u.writes[rollout.SourceOf(s)] = write{server: u.fleet, wanted: recorded}
	return nil
}

// UndoNow has every cluster returned to a complete revision at once, and edits nothing. The revision defaults to the one that the
// templates have been reverted to, else to the last good one before the newest.
func (r *Rollout) UndoNow(ctx context.Context, revision int64, dryRun bool) (_ int64, err error) {
	status := r.Policy.GetStatus()
	if revision = cmp.Or(revision, status.RevertsTo); revision == 0 && status.GoodRevision < status.Revision {
		revision = status.GoodRevision
	}
	if revision == 0 {
		if revision, err = r.goodBefore(status.Revision, "--to-revision"); err != nil {
			return 0, err
		}
	}
	var options []client.SubResourcePatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	return revision, r.ask(ctx, fleetv1alpha1.RolloutStatus{Undo: &fleetv1alpha1.RolloutUndo{Revision: revision}}, options...)
}

// planOverrides plans the writes that restore override rules, and leaves selectors as they are. It deletes no policy, since other
// templates may depend on it.
func (u *undoer) planOverrides(ctx context.Context, s, newest fleetv1alpha1.Snapshot) error {
	then, unreadThen := u.overrides(s)
	now, unreadNow := u.overrides(newest)
	if !slices.Equal(unreadThen, unreadNow) {
		return fmt.Errorf("the ClusterOverridePolicies of %s have changed since, and you may not read their snapshots", rollout.SourceOf(s).Title())
	}
	for key := range now {
		if then[key] == nil {
			return fmt.Errorf("%s did not select %s then: delete it, or change its selectors, first", key.Title(), rollout.SourceOf(s).Title())
		}
	}
	for key, snapshot := range then {
		recorded := rollout.OverrideIn(snapshot)
		live := recorded.DeepCopyObject().(policyv1alpha1.Overrider)
		*live.GetSpec() = policyv1alpha1.OverrideSpec{}
		switch err := u.fleet.Get(ctx, client.ObjectKeyFromObject(live), live); {
		case apierrors.IsNotFound(err):
			u.writes[key] = write{server: u.fleet, wanted: recorded}
		case err != nil:
			return err
		case now[key] == nil:
			return fmt.Errorf("%s no longer selects %s: change its selectors first", key.Title(), rollout.SourceOf(s).Title())
		case !rollout.SameRules(live, recorded):
			wanted := live.DeepCopyObject().(policyv1alpha1.Overrider)
			*wanted.GetSpec() = *recorded.GetSpec()
			wanted.GetSpec().ResourceSelectors = live.GetSpec().ResourceSelectors
			u.writes[key] = write{server: u.fleet, old: live, wanted: wanted}
		}
	}
	return nil
}
