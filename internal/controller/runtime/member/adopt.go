package member

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/drift"
	"github.com/skein-dev/skein/internal/plan/render"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// leftByKarmada reports whether an object has Karmada's managed label, but no fleet's label.
func leftByKarmada(live *unstructured.Unstructured) bool {
	marks := live.GetLabels()
	return marks[workv1alpha2.ManagedLabel] == "true" && marks[fleetv1alpha1.FleetLabel] == ""
}

// refusal is the cache key of a refused adoption: a version of an object, and the manifest from which it differed.
type refusal struct {
	uid                       types.UID
	resourceVersion, manifest string
}

// adopt makes Skein the field manager of the fields that live's earlier authors set. Otherwise a field that they set, and that
// the template lacks, would stay for ever. plain is the manifest, and desired is the manifest with the retained fields added.
func (m *Member) adopt(ctx context.Context, a Apply, plain, desired, live *unstructured.Unstructured) error {
	onlyIfIdentical, key := a.OnConflict == policyv1alpha1.ConflictAdoptIfIdentical, refusal{live.GetUID(), live.GetResourceVersion(), a.Version}
	if err, refused := m.refusals.Get(key); onlyIfIdentical && refused {
		return err.(error)
	}
	refuse := func(why string) error {
		err := fmt.Errorf("%s exists in %s and %w, and %s", a.Ref, m.name, ErrNotOurs, why)
		m.refusals.Add(key, err)
		return err
	}
	dryRun, err := m.send(ctx, a.Ref, desired, true)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(dryRun.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == FieldManager })
	if i < 0 && !onlyIfIdentical {
		return nil // this API keeps no managed fields
	}
	if i < 0 {
		return refuse("has no managed fields to compare: set conflictResolution to Overwrite to adopt it")
	}
	withDefaults := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: authored.Completed(obj.Object, a.WithDefaults)}
	}
	entries, surplus, err := inherit(withDefaults(plain), dryRun.GetManagedFields()[i], live.GetManagedFields())
	if err != nil {
		return err
	}
	if onlyIfIdentical {
		unstructured.RemoveNestedField(dryRun.Object, "metadata", "annotations", AdoptedAnnotation)
		render.Unmark(dryRun)
		changed, err := drift.Compare(dryRun, live, FieldManager)
		if err != nil {
			return err
		}
		// The member gives a default back when Skein leaves it out.
		changed = append(changed, drift.Removed(live, surplus.Difference(drift.Alike(live, withDefaults(desired), surplus)))...)
		if len(changed) > 0 {
			return refuse("differs in " + drift.Paths(changed) + ": make the two alike, or set conflictResolution to Overwrite")
		}
	}
	_, err = m.setManagers(ctx, a.Ref, live, entries)
	return err
}

// setManagers replaces the managed fields of live, unless it has been written since it was read.
func (m *Member) setManagers(ctx context.Context, ref Ref, live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: live.GetResourceVersion(), ManagedFields: entries}})
	if err != nil {
		return nil, err
	}
	return m.client(ref).Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
}

// inherit merges the managed fields of the object's authors into Skein's entry. An author is a manager that sets some field which
// the manifest sets too. The other managers are the member's controllers, which keep their fields, even a field that Skein
// retains.
// It also returns the inherited fields that Skein does not set, which the next apply will therefore remove.
func inherit(manifest *unstructured.Unstructured, skein metav1.ManagedFieldsEntry, entries []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, *fieldpath.Set, error) {
	wanted, err := drift.FieldsOf(skein)
	if err != nil {
		return nil, nil, err
	}
	lifecycle := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "finalizers"), fieldpath.MakePathOrDie("metadata", "ownerReferences"))
	inManifest, inherited := drift.Within(manifest, wanted), wanted
	var kept []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		fields, err := drift.FieldsOf(entry)
		if err != nil {
			return nil, nil, err
		}
		if entry.Manager == FieldManager || entry.Subresource == "" && !fields.Leaves().Intersection(inManifest).Empty() {
			inherited = inherited.Union(fields.RecursiveDifference(lifecycle))
		} else {
			kept = append(kept, entry)
		}
	}
	raw, err := inherited.ToJSON()
	if err != nil {
		return nil, nil, err
	}
	skein.FieldsV1 = metav1.NewFieldsV1(string(raw))
	return append(kept, skein), inherited.Leaves().Difference(wanted), nil
}
