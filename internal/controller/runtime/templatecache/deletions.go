package templatecache

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
)

// maxCascades is how many deletions are remembered.
const maxCascades = 1 << 16

// noteDeletion remembers the cascade with which a template is being deleted, if the change shows it.
func (o *origin) noteDeletion(w *watched, c informer.Change[*unstructured.Unstructured]) {
	obj := c.Latest()
	cascade := template.CascadeOf(obj)
	if cascade != metav1.DeletePropagationBackground {
		o.cache.cascades.Add(obj.GetUID(), cascade)
	}
	if o != o.cache.host {
		return
	}
	switch {
	case c.New != nil && c.New.GetDeletionTimestamp() == nil: // It may have its label back.
		o.cache.cascades.Remove(obj.GetUID())
	case c.Watched() && c.Old != nil && c.Old.GetDeletionTimestamp() == nil:
		// Only a deletion's first event shows that it is in the background, since the host soon removes the finalizer of any other.
		o.cache.cascades.Add(obj.GetUID(), cascade)
	}
	if c.New != nil {
		w.present.Store(c.New.GetUID(), true)
	}
	if c.Old != nil && (c.New == nil || c.New.GetUID() != c.Old.GetUID()) {
		w.present.Delete(c.Old.GetUID())
	}
}

// DeletedWith returns the cascade with which a template that has gone was deleted. For a host object that is "" if no watch saw the
// deletion begin, since Skein may put no finalizer on it. The error wraps pending.Err while the event is on its way.
func (s *Cache) DeletedWith(key template.Key, uid types.UID, onHost bool) (metav1.DeletionPropagation, error) {
	unseen := metav1.DeletePropagationBackground
	if onHost {
		unseen = ""
		w, err := s.host.synced(key.GroupKind().WithVersion(""))
		if err != nil {
			return "", err
		}
		if w != nil {
			if _, present := w.present.Load(uid); present {
				return "", fmt.Errorf("%w: the deletion of %s has yet to be seen", pending.Err, key)
			}
		}
	}
	if cascade, seen := s.cascades.Get(uid); seen {
		return cascade.(metav1.DeletionPropagation), nil
	}
	return unseen, nil
}
