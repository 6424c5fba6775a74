package member

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/drift"
	"github.com/skein-dev/skein/internal/plan/repeats"
)

// sendWithRepeats writes an object that server-side apply would refuse, because one of its lists repeats a key.
//
// A dry-run apply without the repeats says what the object would become, and which fields Skein would own. The repeats are put back
// into that, and it is stored by one update, so a workload rolls out once. The update is then recorded as the apply would have been,
// so that a later apply removes what the manifest has dropped.
func (m *Member) sendWithRepeats(ctx context.Context, ref Ref, obj *unstructured.Unstructured, dryRun bool) (written *unstructured.Unstructured, err error) {
	var merged *unstructured.Unstructured
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) { // The member's controllers may write between the two requests.
		if merged, err = m.serverSideApply(ctx, ref, repeats.Without(obj), true); err != nil {
			return err
		}
		if obj.GetUID() == "" {
			fresh := obj.DeepCopy()
			fresh.SetResourceVersion("")
			written, err = m.client(ref).Create(ctx, fresh, metav1.CreateOptions{FieldManager: FieldManager, DryRun: dryRunOption(dryRun)})
			return err
		}
		written, err = m.client(ref).Update(ctx, repeats.Restore(merged, obj), metav1.UpdateOptions{FieldManager: FieldManager, DryRun: dryRunOption(dryRun)})
		return err
	})
	if err != nil {
		return nil, err
	}

	if dryRun {
		written.SetManagedFields(asApplied(merged, written))
		return written, nil
	}
	// The caller records the result as free of drift, so it must not be a later version that someone else has written.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := m.fetch(ctx, ref)
		if live == nil || live.GetUID() != written.GetUID() {
			return err
		}
		_, err = m.setManagers(ctx, ref, live, asApplied(merged, live))
		return err
	})
	written.SetManagedFields(asApplied(merged, written))
	return written, err
}

// asApplied returns live's managed fields, with Skein's as they are in merged. What someone else has written since stays theirs
// alone, so that it shows as drift.
func asApplied(merged, live *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	others := func(obj *unstructured.Unstructured) ([]metav1.ManagedFieldsEntry, *fieldpath.Set) {
		entries, all := slices.DeleteFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == FieldManager }), &fieldpath.Set{}
		for _, entry := range entries {
			fields, _ := drift.FieldsOf(entry) // The member has encoded them.
			all = all.Union(fields)
		}
		return entries, all
	}
	_, before := others(merged)
	entries, now := others(live)
	for _, entry := range merged.GetManagedFields() {
		if isSkeinsApply(entry) {
			fields, _ := drift.FieldsOf(entry)
			raw, _ := fields.RecursiveDifference(now.Difference(before).Leaves()).ToJSON()
			entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
			entries = append(entries, entry)
		}
	}
	return entries
}
