// Package source finds templates where they live: in the fleet, or on the host if their owner has
// labelled them. It watches a kind from the first time that it is asked for, never says "absent"
// where it does not know, and writes nothing but templates' status and what autoscalers edit.
package source

import (
	"context"
	"errors"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// ErrUnknown means that a kind has not been listed yet. The handlers in OnKind hear when it has.
var ErrUnknown = errors.New("the kind has not been listed yet")

// Source is the fleet's templates and the host's.
type Source struct {
	// OnChange and OnKind are handlers. Add to them before Run.
	OnChange []func(mirror.Change[*unstructured.Unstructured])
	// OnKind: what is known of a whole kind changed. It was listed, or is no longer served.
	OnKind []func(schema.GroupKind)

	fleet, host   *origin
	dedicatedHost bool
}

// New returns a source that works until ctx ends. On a dedicated host every object is a template.
func New(ctx context.Context, fleet, host *rest.Config, dedicatedHost bool) (*Source, error) {
	s := &Source{dedicatedHost: dedicatedHost}
	var consenting metav1.ListOptions
	if !dedicatedHost {
		consenting.LabelSelector = fleetv1alpha1.TemplateLabel + "=true"
	}
	var errs [2]error
	s.fleet, errs[0] = newOrigin(ctx, s, fleet, metav1.ListOptions{}, byGet)
	s.host, errs[1] = newOrigin(ctx, s, host, consenting, byList)
	return s, errors.Join(errs[:]...)
}

// Run follows what the fleet and the host serve, until ctx ends.
func (s *Source) Run(ctx context.Context) {
	go s.host.catalog.Run(ctx, s.host.apisChanged)
	s.fleet.catalog.Run(ctx, s.fleet.apisChanged)
}

// Get returns a template, or nil if there is none. A host that cannot be listed hides nothing of
// the fleet's, so the answer is ErrUnknown for its sake only if the template was last seen onHost.
func (s *Source) Get(key template.Key, onHost bool) (*template.Template, error) {
	inFleet, err := s.fleet.get(key)
	if err != nil {
		return nil, err
	}
	if inFleet != nil {
		return &template.Template{Unstructured: inFleet}, nil
	}
	if key.GroupKind() == template.NamespaceKind {
		return nil, nil // namespaces are the fleet's own objects
	}
	obj, err := s.host.get(key)
	if err != nil && onHost {
		return nil, err
	}
	if obj == nil || !s.offered(obj) {
		return nil, nil
	}
	return &template.Template{Unstructured: obj, OnHost: true}, nil
}

// In returns one of the fleet's templates in another version, or as it is if that is not served.
func (s *Source) In(version string, t *template.Template) (*template.Template, error) {
	kind := t.GroupVersionKind()
	if t.OnHost || kind.Version == version {
		return t, nil
	}
	w, err := s.fleet.mirror(kind.GroupKind().WithVersion(version))
	if err != nil {
		return nil, err
	}
	if w == nil {
		return t, nil
	}
	obj := w.mirror.Get(t.GetNamespace(), t.GetName())
	if obj == nil || obj.GetUID() != t.GetUID() {
		return nil, ErrUnknown // that version's cache is behind, and will tell OnChange
	}
	return &template.Template{Unstructured: obj}, nil
}

// List returns the templates of a kind that are known so far, in one namespace or, given "", in all.
func (s *Source) List(kind schema.GroupKind, namespace string) []*template.Template {
	var found []*template.Template
	for _, obj := range s.fleet.list(kind, namespace) {
		found = append(found, &template.Template{Unstructured: obj})
	}
	for _, obj := range s.host.list(kind, namespace) {
		if t, _ := s.Get(template.KeyOf(obj), true); t != nil && t.OnHost {
			found = append(found, t)
		}
	}
	return found
}

// Known reports whether the fleet's templates of a kind have been listed.
func (s *Source) Known(kind schema.GroupKind) bool {
	_, err := s.fleet.mirror(kind.WithVersion(""))
	return err == nil
}

// Listing reports whether a kind of the fleet's has been asked for and not yet listed.
func (s *Source) Listing() bool {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	for _, w := range s.fleet.kinds {
		if w.mirror != nil && !w.mirror.Synced() {
			return true
		}
	}
	return s.fleet.catalog.APIs() == nil
}

// offered reports whether a host object is a template. Skein's own credentials never are, and the
// host's system objects only by their label.
func (s *Source) offered(obj *unstructured.Unstructured) bool {
	if obj.GetNamespace() == fleetv1alpha1.SystemNamespace {
		return false
	}
	return obj.GetLabels()[fleetv1alpha1.TemplateLabel] == "true" || s.dedicatedHost && !strings.HasPrefix(obj.GetNamespace(), "kube-")
}

// Gone asks the server whether a template that Get did not find is really gone from where it was.
// It is the proof that deleting its copies needs.
func (s *Source) Gone(ctx context.Context, key template.Key, onHost bool) (bool, error) {
	if !onHost {
		obj, err := s.fleet.fetch(ctx, key)
		return obj == nil && err == nil, err
	}
	obj, err := s.host.fetch(ctx, key)
	return (obj == nil || !s.offered(obj)) && err == nil, err
}

// TakesStatus reports whether Skein writes a template's status. The host's controllers write a host object's.
func (s *Source) TakesStatus(t *template.Template) bool { return !t.OnHost || s.dedicatedHost }

// UpdateStatus stores a template's status, unless someone has written since it was read.
func (s *Source) UpdateStatus(ctx context.Context, t *template.Template, status map[string]any) error {
	// The server would decode the spec, track its fields, and then ignore it. A custom resource's other
	// top-level fields must be sent, or their managers would lose them.
	updated := &unstructured.Unstructured{Object: maps.Clone(t.Object)}
	delete(updated.Object, "spec")
	updated.Object["status"] = status
	if t.OnHost {
		return s.host.updateStatus(ctx, updated)
	}
	return s.fleet.updateStatus(ctx, updated)
}

// Edited reports whether a change to a template may be to more than its status.
func Edited(c mirror.Change[*unstructured.Unstructured]) bool {
	return c.SpecChanged() || c.New.GetGeneration() == 0 ||
		!maps.Equal(c.Old.GetLabels(), c.New.GetLabels()) || !maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations())
}
