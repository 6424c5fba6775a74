package member

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/drift"
)

// sendOverDefaults handles an apply that the member refused because of a default of its own, as when a Deployment's strategy becomes
// Recreate and the copy still has a defaulted rollingUpdate. Server-side apply removes only the fields that its manager owns, so
// Skein takes that field over, and applies again. If there is no such field, the error is refusal.
func (m *Member) sendOverDefaults(ctx context.Context, ref Ref, desired *unstructured.Unstructured, refusal error) (*unstructured.Unstructured, error) {
	status, ok := errors.AsType[*apierrors.StatusError](refusal)
	if !ok || status.ErrStatus.Details == nil {
		return nil, refusal
	}
	var unsent [][]string
	for _, cause := range status.ErrStatus.Details.Causes {
		path := strings.Split(cause.Field, ".")
		_, parentSent, _ := unstructured.NestedFieldNoCopy(desired.Object, path[:len(path)-1]...)
		if _, sent, _ := unstructured.NestedFieldNoCopy(desired.Object, path...); parentSent && !sent {
			unsent = append(unsent, path)
		}
	}
	if len(unsent) == 0 {
		return nil, refusal
	}
	live, err := m.fetch(ctx, ref)
	if live == nil || live.GetUID() != desired.GetUID() {
		return nil, errors.Join(refusal, err)
	}
	entries, taken := takeOver(live, unsent)
	if !taken {
		return nil, refusal
	}
	patched, err := m.setManagers(ctx, ref, live, entries)
	if err != nil {
		return nil, err
	}
	if desired.GetResourceVersion() == live.GetResourceVersion() {
		desired.SetResourceVersion(patched.GetResourceVersion())
	}
	return m.send(ctx, ref, desired, false)
}

// takeOver returns live's managed fields, in which Skein has those of the given objects in live of which nobody owns any part. It takes
// a rollingUpdate from its owners too: that only tunes a strategy, which the manifest has ruled out.
func takeOver(live *unstructured.Unstructured, paths [][]string) (entries []metav1.ManagedFieldsEntry, taken bool) {
	entries = live.GetManagedFields()
	skein, owned := slices.IndexFunc(entries, isSkeinsApply), make([]*fieldpath.Set, len(entries))
	for i, entry := range entries {
		var err error
		if owned[i], err = drift.FieldsOf(entry); err != nil || skein < 0 {
			return nil, false
		}
	}
	for _, names := range paths {
		var path fieldpath.Path
		for _, name := range names {
			path = append(path, fieldpath.FieldNameElement(name))
		}
		subtree := fieldpath.NewSet(path)
		hasOwner := slices.ContainsFunc(owned, func(fields *fieldpath.Set) bool { return !fields.RecursiveDifference(subtree).Equals(fields) })
		value, isObject, _ := unstructured.NestedMap(live.Object, names...)
		if !isObject || hasOwner && names[len(names)-1] != "rollingUpdate" {
			continue
		}
		for i := range owned {
			owned[i] = owned[i].RecursiveDifference(subtree)
		}
		taken = true
		owned[skein].Insert(path)
		authored.Add(owned[skein], path, value)
	}
	for i := range entries {
		raw, _ := owned[i].ToJSON() // What was decoded from JSON always encodes.
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(raw))
	}
	return entries, taken
}

func isSkeinsApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}
