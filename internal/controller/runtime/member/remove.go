package member

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/contents"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/plan/removal"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// setAsideAnnotation has the UID of the fleet that left an object with data in a member when the member was unjoined. The name is
// stored in members, so it must not change.
const setAsideAnnotation = fleetv1alpha1.GroupName + "/left-by"

// Placed returns the object at ref if there is proof that it is Skein's, and otherwise nil. Unlike
// Copy it asks the member before saying no, so that nothing is orphaned by a cache that is behind.
func (m *Member) Placed(ctx context.Context, ref Ref, placed types.UID) (*unstructured.Unstructured, error) {
	if live, err := m.Copy(ctx, ref); live != nil || err != nil {
		return live, err
	}
	return m.Read(ctx, ref, placed)
}

// Read is like Placed, but always reads from the member itself, so the object has its managed fields.
func (m *Member) Read(ctx context.Context, ref Ref, placed types.UID) (*unstructured.Unstructured, error) {
	live, err := m.fetch(ctx, ref)
	if live == nil || !m.owns(live, placed) {
		return nil, err
	}
	return live, nil
}

// Delete deletes an object that Placed returned, with a UID precondition. The objects that it owns are deleted too, except for
// volume claims. The error wraps pending.Err while the claims' owner references are being removed.
func (m *Member) Delete(ctx context.Context, ref Ref, live *unstructured.Unstructured) error {
	if ref.GroupVersionKind().GroupKind() == removal.StatefulSetKind {
		if err := m.disownClaims(ctx, ref, live.GetUID()); err != nil {
			return err
		}
	}
	return m.DeleteCascading(ctx, ref, live, metav1.DeletePropagationBackground) // a Job's default is to orphan its pods
}

// DeleteCascading deletes an object that Placed returned, with a UID precondition and the given propagation policy. Unlike
// Delete, it does not protect volume claims.
func (m *Member) DeleteCascading(ctx context.Context, ref Ref, live *unstructured.Unstructured, cascade metav1.DeletionPropagation) error {
	if err := m.markLeftClaims(ctx, ref, live, cascade); err != nil {
		return err
	}
	err := m.client(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
		PropagationPolicy: &cascade,
	})
	return redactSecret(ref, client.IgnoreNotFound(err))
}

// Release takes Skein's marks off the object that Placed returned, and leaves it running.
func (m *Member) Release(ctx context.Context, ref Ref, live *unstructured.Unstructured) error {
	return m.unmark(ctx, ref, live, nil)
}

// SetAside is Release, but lets this fleet take the object back without a conflict.
func (m *Member) SetAside(ctx context.Context, ref Ref, live *unstructured.Unstructured) error {
	return m.unmark(ctx, ref, live, new(string(m.fleet)))
}

func (m *Member) unmark(ctx context.Context, ref Ref, live *unstructured.Unstructured, setAsideBy *string) error {
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Labels      map[string]*string `json:"labels"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID = live.GetUID()
	patch.Metadata.Labels = map[string]*string{fleetv1alpha1.FleetLabel: nil, workv1alpha2.ManagedLabel: nil}
	patch.Metadata.Annotations = map[string]*string{setAsideAnnotation: setAsideBy}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = m.client(ref).Patch(ctx, ref.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: FieldManager})
	return redactSecret(ref, client.IgnoreNotFound(err))
}

// FindUnmanaged names an object that is not Skein's and would be deleted along with the namespace or CRD at ref, or returns "" if
// there is none. If only Skein's own copies would be deleted, the error wraps ErrInUse, because those may yet be preserved.
func (m *Member) FindUnmanaged(ctx context.Context, ref Ref) (string, error) {
	var objects []contents.Object
	var err error
	switch ref.GroupResource() {
	case corev1.Resource("namespaces"):
		objects, err = contents.InNamespace(ctx, m.metadata, m.APIs(), ref.Name)
	case apicatalog.CRDs.GroupResource():
		objects, err = contents.OfCRD(ctx, m.metadata, m.APIs(), ref.Name)
	}
	for _, obj := range objects {
		// A volume claim with an owner is about to be deleted or disowned along with that owner. If the owner is unmanaged, this
		// loop finds the owner itself.
		if obj.Labels[fleetv1alpha1.FleetLabel] != string(m.fleet) && (obj.Kind != removal.ClaimKind || !obj.Owned(m.APIs())) {
			return obj.String(), nil
		}
	}
	if len(objects) > 0 {
		return "", fmt.Errorf("it %w by %s", ErrInUse, objects[0])
	}
	return "", err
}
