package member

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// ListCopies lists every kind that the member serves, and returns Skein's copies that are not being deleted, with the volume
// claims that copies of StatefulSets have left behind. If the member refuses to list some kinds, it returns the copies of the
// other kinds, the refused kinds, and an error.
func (m *Member) ListCopies(ctx context.Context) (copies []strayreport.Copy, refused sets.Set[schema.GroupKind], _ error) {
	marked := metav1.ListOptions{LabelSelector: labels.Set{fleetv1alpha1.FleetLabel: string(m.fleet)}.String()}
	refused = sets.New[schema.GroupKind]()
	var refusals []error
	for _, resource := range m.APIs().Preferred() {
		// Two API groups serve each Event, and in one of them the copy would be mistaken for a stray.
		if !resource.Stored || resource.Kind == "Event" {
			continue
		}
		found, err := m.metadata.Resource(resource.GroupVersionResource).List(ctx, marked)
		if apierrors.IsNotFound(err) {
			continue // its CRD has just gone
		}
		if err == nil && resource.GroupVersionKind().GroupKind() == removal.ClaimKind {
			var left []strayreport.Copy
			left, err = m.listLeftClaims(ctx, resource)
			copies = append(copies, left...)
		}
		if err != nil {
			err = fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
			var answer apierrors.APIStatus
			if !errors.As(err, &answer) {
				return nil, nil, err
			}
			refused.Insert(resource.GroupVersionKind().GroupKind())
			refusals = append(refusals, err)
			continue
		}
		for _, obj := range found.Items {
			if obj.DeletionTimestamp == nil && m.wrote(&obj) {
				copies = append(copies, strayreport.CopyOf(resource.GroupVersionKind(), &obj))
			}
		}
	}
	return copies, refused, errors.Join(refusals...)
}

// Follow starts watching Skein's objects of ref's kind, so that changes to them reach the OnCopy handlers.
func (m *Member) Follow(ref Ref) { m.watch(ref.Resource) }

// Cached returns one of Skein's objects if some cache has it, and otherwise nil. It neither connects nor waits.
func (p *Pool) Cached(cluster string, kind schema.GroupKind, namespace, name string) *CachedCopy {
	p.mu.Lock()
	m := p.members[cluster]
	p.mu.Unlock()
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for resource, cache := range m.copies {
		if resource.GroupVersionKind().GroupKind() != kind {
			continue
		}
		if !resource.Namespaced {
			namespace = ""
		}
		if obj := cache.Get(namespace, name); obj != nil {
			return obj
		}
	}
	return nil
}

// wrote reports whether Skein itself wrote obj. Labels and annotations are not enough, since a controller in the member may copy
// them to the objects that it creates.
func (m *Member) wrote(obj metav1.Object) bool {
	return obj.GetAnnotations()[workv1alpha2.WorkNamespaceAnnotation] == clusterv1alpha1.ExecutionNamespace(m.name) &&
		slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == FieldManager })
}
