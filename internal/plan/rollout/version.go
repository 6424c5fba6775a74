package rollout

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Due returns the name of the snapshot that a cluster's revision has of the template, or "" if it has none.
func (t *Track) Due(cluster string) string {
	revision := RevisionOf(t.Policy.GetStatus(), cluster)
	if !t.History.Has(revision) {
		return ""
	}
	return t.History.At(revision, cluster).GetName()
}

// ProvenWithout returns the name of the template's snapshot in the last good revision, if a dependency follows the same policy and
// is not in that revision. Otherwise it returns "".
func (t *Track) ProvenWithout(dependency *Track) string {
	good := t.Policy.GetStatus().GoodRevision
	if HistoryID(t.Policy) != HistoryID(dependency.Policy) || !t.History.Has(good) || dependency.History.Has(good) {
		return ""
	}
	return t.History.At(good, "").GetName()
}

// Version returns what a cluster's copy is made from: the template's content at the cluster's revision, with the template's
// current replicas. The template must have a snapshot. The cluster's Work may be nil.
func (t *Track) Version(ctx context.Context, target bindingmeta.Target, work *workv1alpha1.Work) (v dispatch.Version, err error) {
	revision := RevisionOf(t.Policy.GetStatus(), target.Cluster)
	s := t.History.At(revision, target.Cluster)
	var origin workmeta.Origin
	if work != nil {
		origin, _ = workmeta.OriginOf(work)
	}
	if v.Absence = t.absence(revision, s, work, origin); v.Absence == dispatch.Replaced {
		if restored, err := t.restores(ctx, s, t.History.named(origin.Snapshot)); err != nil {
			return dispatch.Version{}, err
		} else if restored {
			v.Absence = dispatch.Present
		}
	}
	if v.Absence != dispatch.Present {
		return v, nil
	}
	recorded := s.GetSpec().Template
	current, err := t.Matches(ctx, revision, target.Cluster)
	if err != nil {
		return v, err
	}
	// The first snapshot stands in for earlier revisions. It must not while the older ones of a history are being deleted.
	if lost := origin.Snapshot != "" && t.History.named(origin.Snapshot) == nil; revisionOf(s) > revision && (lost && !current || work == nil && t.Template.Deleted) {
		return dispatch.Version{Absence: dispatch.NotDue}, nil
	}
	v = dispatch.Version{Snapshot: s.GetName(), Behind: !current, HasShare: recorded.Cluster != ""}
	if current {
		v.Template, v.Overrides = portable(t.Template.Unstructured), t.Overrides
	} else if v.Template, v.Overrides, err = t.recall(ctx, s, target); err != nil {
		return v, err
	}
	// The generation and the UID are written on the copy, which must not change when its cluster falls behind.
	v.Template.SetGeneration(recorded.Generation)
	switch {
	case current && !t.Template.Deleted:
		v.Template.SetUID(t.Template.GetUID())
	case work != nil:
		v.Template.SetUID(origin.UID)
	default:
		v.Template.SetUID(s.GetSpec().Source.UID)
	}
	if origin.Snapshot == v.Snapshot && workmeta.Active(work) && !v.HasShare && !t.runsOnce() && t.Policy.GetDeletionTimestamp() == nil {
		v.Same = t.sameCopy
	}
	return v, nil
}

func (t *Track) runsOnce() bool { return interpreter.RunsOnce(t.Template.Unstructured) }

// absence says whether a revision gives a cluster no copy, or first takes away the one that it has.
func (t *Track) absence(revision int64, s fleetv1alpha1.Snapshot, work *workv1alpha1.Work, origin workmeta.Origin) dispatch.Absence {
	from := t.History.named(origin.Snapshot)
	back, uid := from != nil && revisionOf(from) > revisionOf(s), s.GetSpec().Source.UID
	switch deleted := s.GetSpec().Template.Deleted; {
	case deleted && !back:
		return dispatch.Deleted
	case !t.History.Has(revision) && from != nil && !t.runsOnce():
		return dispatch.TakenBack
	case !t.History.Has(revision): // A Job that is taken back would run again with the next try.
		return dispatch.NotDue
	case t.Template.OnHost, origin.UID == uid:
		return dispatch.Present
	case t.runsOnce() && (back || t.Template.Deleted || uid != t.Template.GetUID() || t.Abandoned()): // It has had its turn.
		return dispatch.NotDue
	case work == nil, back, from == s, origin.OnHost, s.GetSpec().Template.Cluster != "", removal.IsContainer(origin.Key.GroupKind()):
		return dispatch.Present
	case t.hasIdentity() && (from == nil || from.GetSpec().Source.UID != uid),
		from != nil && from.GetSpec().Source.UID != uid && !bytes.Equal(from.GetSpec().Template.Object.Raw, s.GetSpec().Template.Object.Raw):
		return dispatch.Replaced
	}
	return dispatch.Present
}

// restores reports whether s only takes back a deletion that a cluster at from, which may be nil, never took. Its copy then stays.
// Data stays even if it has come back with other content.
func (t *Track) restores(ctx context.Context, s, from fleetv1alpha1.Snapshot) (bool, error) {
	if from == nil || t.runsOnce() || !slices.ContainsFunc(t.History, func(d fleetv1alpha1.Snapshot) bool {
		return d.GetSpec().Template.Deleted && revisionOf(from) < revisionOf(d) && revisionOf(d) < revisionOf(s)
	}) {
		return false, nil
	}
	if removal.IsData(t.Template.Key().GroupKind(), t.Template.GetLabels()) {
		return true, nil
	}
	before, err1 := TemplateIn(from)
	after, err2 := TemplateIn(s)
	if err := errors.Join(err1, err2); err != nil {
		return false, err
	}
	return t.alike(ctx, before, after)
}

// sameCopy reports whether two Works of one snapshot differ only in what is not staged: replicas, defaults, Skein's marks and the
// given labels.
func (t *Track) sameCopy(ctx context.Context, stored, fresh *workv1alpha1.Work, addedLabels []string) (bool, error) {
	before, _ := workmeta.OriginOf(stored)
	after, _ := workmeta.OriginOf(fresh)
	// Setting replicas may run a script, and would hide an edit of that script. So it is done only if they may have changed.
	scaled := before.Replicas != after.Replicas || before.Revision != after.Revision
	var copies [2]*unstructured.Unstructured
	for i, work := range []*workv1alpha1.Work{stored, fresh} {
		obj, _, err := copyIn(work)
		if err != nil {
			return false, err
		}
		own := labels.Merge(obj.GetLabels(), nil) // It is never nil, so that both copies have the field.
		for _, key := range addedLabels {
			delete(own, key)
		}
		obj.SetLabels(own)
		if copies[i] = t.withDefaults(obj); scaled {
			if err := scale(ctx, t.Kind, copies[i], 1); err != nil {
				return false, err
			}
		}
	}
	return reflect.DeepEqual(copies[0], copies[1]), nil
}

func (t *Track) recall(ctx context.Context, s fleetv1alpha1.Snapshot, target bindingmeta.Target) (*unstructured.Unstructured, []policyv1alpha1.Overrider, error) {
	obj, err := decode(s)
	if err != nil {
		return nil, nil, err
	}
	if authored.Recorded(obj) == "" { // Otherwise a cluster would be sent the defaults just as it falls behind.
		authored.Record(obj, authored.Fields(t.Template.Unstructured))
	}
	switch recorded := s.GetSpec().Template; {
	case recorded.Cluster == "":
		err = ScaleLike(ctx, t.Kind, obj, t.Template.Unstructured)
	case recorded.Replicas != target.Replicas:
		err = scale(ctx, t.Kind, obj, target.Replicas)
	}
	overrides, missing := t.overridesOf(s)
	return obj, overrides, errors.Join(err, missing)
}
