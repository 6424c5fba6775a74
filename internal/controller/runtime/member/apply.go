package member

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/repeats"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// FieldManager is the one name under which Skein writes to members.
	FieldManager = "skein"
	// AdoptedAnnotation is on a copy that was in the member before Skein managed it.
	AdoptedAnnotation = "fleet.skein.dev/adopted"

	// createOnlyVersion is a resourceVersion that no object has. An apply that carries it creates the object if that is absent,
	// and conflicts otherwise. So an object that someone creates between Skein's read and its write is not taken over.
	createOnlyVersion = "1"

	writeTimeout = 30 * time.Second
)

// Apply says what an object in a member should be.
type Apply struct {
	Ref     Ref
	Desired *unstructured.Unstructured
	// Version changes when Desired does.
	Version string
	// Stamp, unless it is zero, is put on the object.
	Stamp hold.Stamp
	// Placed is the UID of the copy that an earlier apply returned. It proves that the object is Skein's even if someone has
	// removed the fleet's label.
	Placed types.UID
	// UpdateOnly refuses to create the object.
	UpdateOnly bool
	// OnConflict says whether to take over an object that is not Skein's.
	OnConflict policyv1alpha1.ConflictResolution
	// Inherit allows taking over a copy that Karmada left, whatever OnConflict says.
	Inherit bool
	// DryRun makes ApplyOver return the result without storing it.
	DryRun bool
	// Repeat is true if this is not the first attempt. An object that is missing from the cache is then read from the member
	// before it is created, so that retries which are blocked by someone else's object send no writes.
	Repeat bool
	// Shared says that Skein and the member both write some field. The object is then written only over the version that was read.
	Shared bool
	// WithDefaults adds the defaults that Desired leaves to the member.
	WithDefaults authored.Defaulter
	// Retain copies into desired the fields that the member controls.
	Retain func(desired, live *unstructured.Unstructured) error
}

// Apply writes an object to the member by forced server-side apply, and returns the result. If the object is someone else's, the
// error wraps ErrNotOurs.
func (m *Member) Apply(ctx context.Context, a Apply) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	live, err := m.Copy(ctx, a.Ref)
	if live == nil && err == nil && a.Repeat {
		live, err = m.fetch(ctx, a.Ref)
	}
	if err != nil {
		return nil, err
	}
	applied, err := m.ApplyOver(ctx, a, live)
	if apierrors.IsConflict(err) { // The cache was behind, or the object lacks the fleet's label.
		if live, err = m.fetch(ctx, a.Ref); err == nil {
			applied, err = m.ApplyOver(ctx, a, live)
		}
	}
	return applied, err
}

// ApplyOver is Apply for a caller that has already read the object: live is its current state, or nil if it is absent. It may
// return a conflict if live is stale.
func (m *Member) ApplyOver(ctx context.Context, a Apply, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	desired, err := m.prepare(ctx, a, live)
	if err != nil {
		return nil, redactSecret(a.Ref, err)
	}
	applied, err := m.send(ctx, a.Ref, desired, a.DryRun)
	if apierrors.IsInvalid(err) && live != nil && !a.DryRun {
		applied, err = m.sendOverDefaults(ctx, a.Ref, desired, err)
	}
	if err != nil {
		return nil, redactSecret(a.Ref, err)
	}
	if !a.DryRun {
		m.watch(a.Ref.Resource).Await(ctx, applied)
	}
	return applied, nil
}

// prepare returns the object to apply over live. It first adopts live, if that is needed and allowed.
func (m *Member) prepare(ctx context.Context, a Apply, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := m.checkUnreserved(a.Ref); err != nil {
		return nil, err
	}
	// Only keys of the metadata are replaced in plain, so everything else can be shared with a.Desired.
	plain := &unstructured.Unstructured{Object: maps.Clone(a.Desired.Object)}
	metadata, _ := plain.Object["metadata"].(map[string]any)
	plain.Object["metadata"] = maps.Clone(metadata)
	plain.SetLabels(labels.Merge(plain.GetLabels(), labels.Set{fleetv1alpha1.FleetLabel: string(m.fleet), workv1alpha2.ManagedLabel: "true"}))
	if live == nil && a.UpdateOnly {
		return nil, fmt.Errorf("%s has just gone from %s", a.Ref, m.name)
	}
	if live == nil {
		plain.SetResourceVersion(createOnlyVersion)
		stamp(plain, nil, a.Stamp)
		return plain, nil
	}

	if a.Inherit && leftByKarmada(live) {
		a.OnConflict = policyv1alpha1.ConflictOverwrite
	}
	ours := m.owns(live, a.Placed)
	if !ours && a.OnConflict == policyv1alpha1.ConflictAbort {
		return nil, fmt.Errorf("%s exists in %s and %w: set conflictResolution to Overwrite to adopt it, or delete it there", a.Ref, m.name, ErrNotOurs)
	}
	if !ours || Adopted(live) {
		plain.SetAnnotations(labels.Merge(plain.GetAnnotations(), labels.Set{AdoptedAnnotation: "true"}))
	}
	plain.SetUID(live.GetUID())
	desired := plain.DeepCopy()
	if err := a.Retain(desired, live); err != nil {
		return nil, err
	}
	if !ours {
		stamp(desired, nil, hold.StampOf(live)) // A released copy still has its stamp, which must not count as a difference.
		if err := m.adopt(ctx, a, plain, desired, live); err != nil {
			return nil, err
		}
	} else if a.Shared || !reflect.DeepEqual(plain, desired) {
		desired.SetResourceVersion(live.GetResourceVersion()) // a stale retained value would undo the member's change
	}
	stamp(desired, live, a.Stamp)
	return desired, nil
}

// checkUnreserved refuses the namespace of Skein's account, and all that is in it: a pod there could have the account's token.
func (m *Member) checkUnreserved(ref Ref) error {
	reserved := func(namespace string) bool {
		return namespace == clustermeta.AccountNamespace || m.address.Reserves(namespace)
	}
	switch {
	case ref.GroupVersionKind().GroupKind() == template.NamespaceKind && reserved(ref.Name):
		return fmt.Errorf("%s has Skein's account in %s, and %w", ref, m.name, ErrNotOurs)
	case reserved(ref.Namespace):
		return fmt.Errorf("namespace %s has Skein's account in %s, so nothing is placed in it there: use another namespace", ref.Namespace, m.name)
	}
	return nil
}

// Adopted reports whether a copy existed before Skein began to manage it.
func Adopted(live *unstructured.Unstructured) bool {
	adopted, _, _ := unstructured.NestedString(live.Object, "metadata", "annotations", AdoptedAnnotation)
	return adopted == "true"
}

// IsImmutable reports whether the member has refused an apply only because it changes immutable fields, and would take the object
// if it were new.
func (m *Member) IsImmutable(ctx context.Context, a Apply, refusal error) bool {
	if !namesOnlyImmutableFields(refusal) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// A server validates an object before it looks for one of that name.
	_, err := m.client(a.Ref).Create(ctx, a.Desired, metav1.CreateOptions{FieldManager: FieldManager, DryRun: dryRunOption(true)})
	return apierrors.IsAlreadyExists(err)
}

func (m *Member) send(ctx context.Context, ref Ref, obj *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	if repeats.Has(obj) {
		return m.sendWithRepeats(ctx, ref, obj, dryRun)
	}
	return m.serverSideApply(ctx, ref, obj, dryRun)
}

func dryRunOption(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func (m *Member) serverSideApply(ctx context.Context, ref Ref, obj *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // escaping can inflate markup sixfold, past the member's request limit
	if err := encoder.Encode(obj.Object); err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), DryRun: dryRunOption(dryRun)}
	return m.client(ref).Patch(ctx, ref.Name, types.ApplyYAMLPatchType, body.Bytes(), options)
}
