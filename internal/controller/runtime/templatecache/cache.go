// Package templatecache caches templates, which are in the fleet, or on the host if their owner has labelled them. It starts to
// watch a kind when that is first asked for, and never reports a template as absent before the kind is listed. It writes only the
// status of templates, and the edits that controllers such as the autoscalers ask for.
package templatecache

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// ErrUnknown means that a kind has not been listed yet. The OnKind handlers are called once it has. For a host's kind that is turned
// off it lasts, and comes together with a features.KindOffError.
var ErrUnknown = errors.New("the kind has not been listed yet")

// Cache is the fleet's templates and the host's.
type Cache struct {
	onChange informer.Handlers[func(informer.Change[*unstructured.Unstructured])]
	onKind   informer.Handlers[func(schema.GroupKind)]
	onServed informer.Handlers[func()]
	served   atomic.Pointer[servedKinds]
	releases releases

	fleet, host   *origin
	dedicatedHost bool
	// revisions has a knownRevision by each template's UID.
	revisions sync.Map
	// cascades has a metav1.DeletionPropagation by the UID of each template that was seen being deleted.
	cascades *lru.Cache
}

// New returns a cache that works until ctx ends. On the host it reads only hostKinds, and on a dedicated host each of their objects
// is a template.
func New(ctx context.Context, fleet, host *rest.Config, hostKinds features.HostKinds, dedicatedHost bool) (*Cache, error) {
	s := &Cache{dedicatedHost: dedicatedHost, cascades: lru.New(maxCascades)}
	var labelled metav1.ListOptions
	if !dedicatedHost {
		labelled.LabelSelector = fleetv1alpha1.TemplateLabel + "=true"
	}
	s.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		if c.Old != nil && (c.New == nil || c.New.GetUID() != c.Old.GetUID()) {
			s.revisions.Delete(c.Old.GetUID())
		}
	})
	var errs [2]error
	s.fleet, errs[0] = newOrigin(ctx, s, fleet, features.Every(), metav1.ListOptions{}, byGet)
	s.host, errs[1] = newOrigin(ctx, s, host, hostKinds, labelled, byList)
	return s, errors.Join(errs[:]...)
}

// OnChange calls f for each change to a template after its kind's first list.
func (s *Cache) OnChange(f func(informer.Change[*unstructured.Unstructured])) { s.onChange.Add(f) }

// OnKind calls f when a kind has been listed for the first time, or has stopped being served.
func (s *Cache) OnKind(f func(schema.GroupKind)) { s.onKind.Add(f) }

// Run follows what the fleet and the host serve, until ctx ends.
func (s *Cache) Run(ctx context.Context) {
	go s.host.catalog.Run(ctx, s.host.apisChanged)
	s.fleet.catalog.Run(ctx, s.fleetAPIsChanged)
}

// Get returns a template, or nil if there is none. onHost says whether the template was last seen on the host. Only then does an
// unlisted cache of the host cause ErrUnknown, so that a host which cannot be listed does not block the fleet's templates.
func (s *Cache) Get(key template.Key, onHost bool) (*template.Template, error) {
	inFleet, err := s.fleet.get(key)
	if err != nil {
		return nil, err
	}
	if inFleet != nil {
		return &template.Template{Unstructured: s.Marked(inFleet)}, nil
	}
	if key.GroupKind() == template.NamespaceKind {
		return nil, nil // namespaces are the fleet's own objects
	}
	obj, err := s.host.get(key)
	if err != nil && onHost {
		return nil, err
	}
	if obj == nil || !s.isTemplate(obj) {
		return nil, nil
	}
	return &template.Template{Unstructured: obj, OnHost: true}, nil
}

// In returns one of the fleet's templates in another API version. It returns t as it is if that version is not served, or if
// only a member could convert it.
func (s *Cache) In(version string, t *template.Template) (*template.Template, error) {
	kind := t.GroupVersionKind()
	if t.OnHost || t.Deleted || kind.Version == version {
		return t, nil
	}
	w, err := s.fleet.synced(kind.GroupKind().WithVersion(version))
	if err != nil {
		return nil, err
	}
	if w == nil {
		return t, nil
	}
	obj := w.informer.Get(t.GetNamespace(), t.GetName())
	if obj == nil || obj.GetUID() != t.GetUID() {
		return nil, ErrUnknown // That version's cache is behind, and will notify the OnChange handlers.
	}
	return &template.Template{Unstructured: template.MarkedLike(obj, t.Unstructured), Staged: t.Staged}, nil
}

// List returns the templates of a kind that are known so far, in one namespace or, given "", in all.
func (s *Cache) List(kind schema.GroupKind, namespace string) []*template.Template {
	found := s.ListInFleet(kind, namespace)
	for _, obj := range s.host.list(kind, namespace) {
		if t, _ := s.Get(template.KeyOf(obj), true); t != nil && t.OnHost {
			found = append(found, t)
		}
	}
	return found
}

// Known reports whether the fleet's templates of a kind have been listed.
func (s *Cache) Known(kind schema.GroupKind) bool {
	_, err := s.fleet.synced(kind.WithVersion(""))
	return err == nil
}

// Watch starts watching the fleet's templates of a kind.
func (s *Cache) Watch(kind schema.GroupKind) { s.Known(kind) }

// Listing reports whether a kind of the fleet's has been asked for and not yet listed.
func (s *Cache) Listing() bool {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	for _, w := range s.fleet.kinds {
		if w.informer != nil && !w.informer.Synced() {
			return true
		}
	}
	return s.fleet.catalog.APIs() == nil
}

// isTemplate reports whether a host object is a template. Objects in Skein's own namespace, which has its credentials, never are.
// Objects in the kube-* namespaces need the label even on a dedicated host.
func (s *Cache) isTemplate(obj *unstructured.Unstructured) bool {
	if obj.GetNamespace() == fleetv1alpha1.SystemNamespace {
		return false
	}
	return obj.GetLabels()[fleetv1alpha1.TemplateLabel] == "true" || s.dedicatedHost && !strings.HasPrefix(obj.GetNamespace(), "kube-")
}

// Fetch reads the object with a template's name directly from the fleet's or the host's server. It returns nil without an error
// only if there is certainly no such object, which is the proof that deleting copies needs. A host object may exist without being
// a template.
func (s *Cache) Fetch(ctx context.Context, key template.Key, onHost bool) (obj *unstructured.Unstructured, isTemplate bool, err error) {
	if !onHost {
		obj, err = s.fleet.fetch(ctx, key)
		return obj, obj != nil, err
	}
	obj, err = s.host.fetch(ctx, key)
	return obj, obj != nil && s.isTemplate(obj), err
}

// TakesStatus reports whether Skein writes a template's status. The host's controllers write a host object's.
func (s *Cache) TakesStatus(t *template.Template) bool { return !t.OnHost || s.dedicatedHost }

// UpdateStatus stores a template's status, unless someone has written since it was read.
func (s *Cache) UpdateStatus(ctx context.Context, t *template.Template, status map[string]any) error {
	// The server would decode the spec, track its fields, and then ignore it. A custom resource's other
	// top-level fields must be sent, or their managers would lose them.
	updated := &unstructured.Unstructured{Object: maps.Clone(t.Object)}
	delete(updated.Object, "spec")
	updated.Object["status"] = status
	metadata, _ := t.Object["metadata"].(map[string]any)
	updated.Object["metadata"] = maps.Clone(metadata)
	authored.Record(updated, nil)
	updated = template.Unmarked(updated)
	if t.OnHost {
		return s.host.updateStatus(ctx, updated)
	}
	return s.fleet.updateStatus(ctx, updated)
}

// Edited reports whether a change to a template may be to more than its status.
func Edited(c informer.Change[*unstructured.Unstructured]) bool {
	return c.SpecChanged() || c.New.GetGeneration() == 0 || authored.Recorded(c.Old) != authored.Recorded(c.New) ||
		!maps.Equal(c.Old.GetLabels(), c.New.GetLabels()) || !maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations())
}
