package templatecache

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/template"
)

// Edit stores how edited differs from old, unless someone has written since. Both are versions of one of the fleet's templates,
// or of the given subresource of it. Host objects cannot be edited.
func (s *Cache) Edit(ctx context.Context, key template.Key, old, edited *unstructured.Unstructured, subresource ...string) error {
	w, err := s.inFleet(key)
	if err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{})
	data, err := patch.Data(edited)
	if err != nil {
		return err
	}
	written, err := s.fleet.dynamic.Resource(w.resource.GroupVersionResource).Namespace(key.Namespace).
		Patch(ctx, key.Name, patch.Type(), data, metav1.PatchOptions{}, subresource...)
	if err == nil {
		w.informer.Await(ctx, written)
	}
	return err
}

// Subresource reads a subresource of a template of the fleet's, from the server.
func (s *Cache) Subresource(ctx context.Context, key template.Key, name string) (*unstructured.Unstructured, error) {
	w, err := s.inFleet(key)
	if err != nil {
		return nil, err
	}
	return s.fleet.dynamic.Resource(w.resource.GroupVersionResource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}, name)
}

// inFleet returns the kind of one of the fleet's templates, in the version in which that is cached.
func (s *Cache) inFleet(key template.Key) (*watched, error) {
	kind := key.GroupKind().WithVersion("")
	if obj, _ := s.fleet.get(key); obj != nil {
		kind = s.fleet.named(obj.GroupVersionKind())
	}
	w, err := s.fleet.synced(kind)
	if w == nil && err == nil { // That version is no longer served.
		w, err = s.fleet.synced(kind.GroupKind().WithVersion(""))
	}
	if w == nil {
		return nil, cmp.Or(err, fmt.Errorf("the fleet does not serve %s", key.GroupKind()))
	}
	return w, nil
}
