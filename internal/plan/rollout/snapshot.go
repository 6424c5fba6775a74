package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/render"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// History is the snapshots of all the templates of one name under one policy, oldest first.
type History []fleetv1alpha1.Snapshot

// HistoryOf sorts a template's snapshots by revision. It leaves out those of a revision that the status does not have yet: a
// revision's snapshots are stored first, and the status is updated only once all of them are.
func HistoryOf(status *fleetv1alpha1.RolloutStatus, snapshots []fleetv1alpha1.Snapshot) History {
	h := slices.DeleteFunc(slices.Clone(snapshots), func(s fleetv1alpha1.Snapshot) bool {
		return s.GetSpec().Template == nil || Uncommitted(status, s)
	})
	return History(h).With()
}

// With returns the history with more snapshots.
func (h History) With(more ...fleetv1alpha1.Snapshot) History {
	h = append(h, more...)
	slices.SortStableFunc(h, func(a, b fleetv1alpha1.Snapshot) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	return h
}

// Uncommitted reports whether a snapshot is of a revision that the status does not have.
func Uncommitted(status *fleetv1alpha1.RolloutStatus, s fleetv1alpha1.Snapshot) bool {
	return s.GetSpec().Template != nil && s.GetSpec().Template.Revision > status.Revision
}

// At returns the snapshot that a cluster's copy is made from at a revision, or nil if the template has no snapshot yet. A
// snapshot of that cluster's own copy (see Outdated) wins over the template's snapshot of the same revision. The first snapshot
// also applies to the revisions before it: see Has.
func (h History) At(revision int64, cluster string) fleetv1alpha1.Snapshot {
	var first, latest, kept fleetv1alpha1.Snapshot
	for _, s := range h {
		switch t := s.GetSpec().Template; t.Cluster {
		case "":
			first = cmp.Or(first, s)
			if t.Revision <= revision {
				latest = s
			}
		case cluster:
			if kept == nil || t.Revision <= revision {
				kept = s
			}
		}
	}
	base := cmp.Or(latest, first)
	switch {
	case base == nil || kept == nil:
		return base
	case revisionOf(kept) == revisionOf(base), revisionOf(kept) < revisionOf(base) && latest == nil,
		revisionOf(kept) > revisionOf(base) && revisionOf(kept) <= revision:
		return kept
	}
	return base
}

func revisionOf(s fleetv1alpha1.Snapshot) int64 { return s.GetSpec().Template.Revision }

// named returns the snapshot of that name, or nil.
func (h History) named(name string) fleetv1alpha1.Snapshot {
	if i := slices.IndexFunc(h, func(s fleetv1alpha1.Snapshot) bool { return s.GetName() == name }); i >= 0 {
		return h[i]
	}
	return nil
}

// Has reports whether the template exists at a revision.
func (h History) Has(revision int64) bool {
	s := h.At(revision, "")
	return s != nil && !s.GetSpec().Template.Deleted && (!s.GetSpec().Template.Added || revisionOf(s) <= revision)
}

// Lingers reports whether a deleted template is still in the newest revision, or in one that a cluster has or may be sent. The
// deletion of a host object is not staged.
func (h History) Lingers(status *fleetv1alpha1.RolloutStatus) bool {
	newest := h.At(status.Revision, "")
	return newest != nil && !newest.GetSpec().Template.OnHost && (h.Has(status.Revision) || h.Has(status.GoodRevision) ||
		slices.ContainsFunc(status.Clusters, func(c fleetv1alpha1.RolloutCluster) bool { return h.Has(c.Revision) }))
}

// HoldsBack reports whether some cluster has, or a new one would be sent, something other than the newest revision.
func (h History) HoldsBack(status *fleetv1alpha1.RolloutStatus) bool {
	differs := func(c fleetv1alpha1.RolloutCluster) bool {
		return h.Has(c.Revision) != h.Has(status.Revision) || h.Has(c.Revision) && h.At(c.Revision, c.Name) != h.At(status.Revision, "")
	}
	return differs(fleetv1alpha1.RolloutCluster{Revision: status.GoodRevision}) || slices.ContainsFunc(status.Clusters, differs)
}

// Needed returns the snapshots that some revision in the status's history still uses.
func (h History) Needed(status *fleetv1alpha1.RolloutStatus) History {
	return slices.DeleteFunc(slices.Clone(h), func(s fleetv1alpha1.Snapshot) bool {
		return !slices.ContainsFunc(status.History, func(r fleetv1alpha1.RolloutRevision) bool {
			return h.At(r.Revision, s.GetSpec().Template.Cluster) == s
		})
	})
}

// SourceOf returns the key of the object that a snapshot was taken of.
func SourceOf(s fleetv1alpha1.Snapshot) template.Key {
	source := s.GetSpec().Source
	return template.NewKey(source.APIVersion, source.Kind, s.GetNamespace(), source.Name)
}

// TemplateIn decodes a template's snapshot.
func TemplateIn(s fleetv1alpha1.Snapshot) (*unstructured.Unstructured, error) {
	obj, err := decode(s)
	if err == nil {
		authored.Record(obj, nil)
	}
	return obj, err
}

// decode is TemplateIn, but keeps the record of the fields that the author wrote.
func decode(s fleetv1alpha1.Snapshot) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if obj.UnmarshalJSON(s.GetSpec().Template.Object.Raw) != nil { // The decoder's own error would quote it.
		return nil, fmt.Errorf("the snapshot %s does not contain a Kubernetes object", s.GetName())
	}
	return obj, nil
}

// OverrideIn returns the policy that an override's snapshot was taken of, as it was.
func OverrideIn(s fleetv1alpha1.Snapshot) policyv1alpha1.Overrider {
	meta := metav1.ObjectMeta{Namespace: s.GetNamespace(), Name: s.GetSpec().Source.Name}
	if meta.Namespace == "" {
		return &policyv1alpha1.ClusterOverridePolicy{ObjectMeta: meta, Spec: *s.GetSpec().Override}
	}
	return &policyv1alpha1.OverridePolicy{ObjectMeta: meta, Spec: *s.GetSpec().Override}
}

// OverridesOf returns the snapshots of the overrides that a template's snapshot names, in their order.
func OverridesOf(s fleetv1alpha1.Snapshot, find func(namespace, name string) fleetv1alpha1.Snapshot) ([]fleetv1alpha1.Snapshot, error) {
	var overrides []fleetv1alpha1.Snapshot
	for _, name := range s.GetSpec().Template.Overrides {
		found := cmp.Or(find(s.GetNamespace(), name), find("", name))
		if found == nil || found.GetSpec().Override == nil {
			return nil, fmt.Errorf("the snapshot %s, of an override of %s, is missing", name, SourceOf(s).Title())
		}
		overrides = append(overrides, found)
	}
	return overrides, nil
}

// Record returns new snapshots of the template and its overrides, in the order in which to store them. An override's snapshot
// is shared with other templates and revisions, so it may exist already.
func (t *Track) Record(revision int64) []fleetv1alpha1.Snapshot {
	if t.Template.Deleted {
		return []fleetv1alpha1.Snapshot{t.templateSnapshot(&fleetv1alpha1.TemplateSnapshot{Revision: revision, Deleted: true}, t.Template.Unstructured)}
	}
	return t.record(t.Template.Unstructured, t.Template.GetGeneration(), revision)
}

// RecordAdded is Record for a template that is in no earlier revision.
func (t *Track) RecordAdded(revision int64) []fleetv1alpha1.Snapshot {
	snapshots := t.Record(revision)
	snapshots[len(snapshots)-1].GetSpec().Template.Added = true
	return snapshots
}

func (t *Track) record(obj *unstructured.Unstructured, generation, revision int64) (snapshots []fleetv1alpha1.Snapshot) {
	content := &fleetv1alpha1.TemplateSnapshot{Revision: revision, Generation: generation}
	for _, o := range t.Overrides {
		source := fleetv1alpha1.SnapshotSource{APIVersion: policyv1alpha1.SchemeGroupVersion.String(), Kind: "OverridePolicy", Name: o.GetName(), UID: o.GetUID()}
		if o.GetNamespace() == "" {
			source.Kind = "ClusterOverridePolicy"
		}
		s := newSnapshot(t.Policy, o.GetNamespace(), fleetv1alpha1.SnapshotSpec{Source: source, Override: o.GetSpec().DeepCopy()}, o.GetGeneration(), "")
		snapshots, content.Overrides = append(snapshots, s), append(content.Overrides, s.GetName())
	}
	return append(snapshots, t.templateSnapshot(content, obj))
}

func (t *Track) templateSnapshot(content *fleetv1alpha1.TemplateSnapshot, obj *unstructured.Unstructured) fleetv1alpha1.Snapshot {
	content.Object.Raw, content.OnHost = encode(obj), t.Template.OnHost
	source := fleetv1alpha1.SnapshotSource{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Name: obj.GetName(), UID: t.Template.GetUID()}
	return newSnapshot(t.Policy, t.Template.GetNamespace(), fleetv1alpha1.SnapshotSpec{Source: source, Template: content}, content.Revision, content.Cluster)
}

// newSnapshot builds a snapshot. Its name is a digest of its identity and never of its content, because a digest of the content
// would let someone check guesses of a Secret's values.
func newSnapshot(p fleetv1alpha1.Rollout, namespace string, spec fleetv1alpha1.SnapshotSpec, number int64, cluster string) fleetv1alpha1.Snapshot {
	policy := string(HistoryID(p))
	meta := metav1.ObjectMeta{
		Namespace: namespace,
		Name:      strings.ToLower(spec.Source.Kind) + "-" + digest(policy, string(spec.Source.UID), strconv.FormatInt(number, 10), cluster),
		Labels:    map[string]string{fleetv1alpha1.RolloutLabel: policy},
	}
	if namespace == "" {
		return &fleetv1alpha1.ClusterRolloutSnapshot{ObjectMeta: meta, Spec: spec}
	}
	return &fleetv1alpha1.RolloutSnapshot{ObjectMeta: meta, Spec: spec}
}

func encode(obj *unstructured.Unstructured) []byte {
	raw, _ := json.Marshal(portable(obj).Object) // What was decoded from JSON always encodes.
	return raw
}

// portable returns all of a template that rendering reads.
func portable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	content := &unstructured.Unstructured{Object: render.Portable(obj)}
	authored.Record(content, authored.Fields(obj))
	return content
}
