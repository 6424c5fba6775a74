package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// hostsPrefix begins the entries of Unread that are about host objects.
const hostsPrefix = "the host's "

// Template returns a template of the fleet or else of the host, or nil. It fails if the fleet's is forbidden.
func (s *Snapshot) Template(ctx context.Context, key template.Key) (*template.Template, error) {
	if t, known := s.assumed[key]; known || s.hub == nil {
		return s.marked(ctx, t)
	}
	t, err := s.stored(ctx, key)
	if t == nil || err != nil {
		return t, err
	}
	if t, err = s.marked(ctx, t); err != nil {
		return nil, err
	}
	if t, err = s.inPropagatedVersion(ctx, t); err != nil {
		return nil, err
	}
	return s.marked(ctx, t)
}

func (s *Snapshot) stored(ctx context.Context, key template.Key) (*template.Template, error) {
	if t, known := s.templates[key]; known {
		return t, nil
	}
	obj, err := s.hub.fleet.get(ctx, key)
	if err != nil {
		return nil, err
	}
	var t *template.Template
	if obj != nil {
		t = &template.Template{Unstructured: template.AsWritten(obj)}
	} else if obj, err = s.HostObject(ctx, key); obj != nil && s.isHostTemplate(ctx, obj) {
		t = s.hostTemplate(obj)
	}
	s.templates[key] = t
	return t, err
}

// Readable is like Template, but a forbidden template is noted in Unread and treated as absent.
func (s *Snapshot) Readable(ctx context.Context, key template.Key) (*template.Template, error) {
	t, err := s.Template(ctx, key)
	return t, s.tolerate(err, key.Kind+" templates")
}

// HostObject returns what the host has under a template's name, be it a template or not, or nil.
func (s *Snapshot) HostObject(ctx context.Context, key template.Key) (*unstructured.Unstructured, error) {
	obj, err := s.hub.host.get(ctx, key)
	return obj, s.tolerate(err, hostsPrefix+key.Kind+" objects")
}

// isHostTemplate reports whether a host object is a template. On a dedicated host it needs no label, and only its binding shows
// that.
func (s *Snapshot) isHostTemplate(ctx context.Context, obj *unstructured.Unstructured) bool {
	key := template.KeyOf(obj)
	if key.GroupKind() == template.NamespaceKind || key.Namespace == fleetv1alpha1.SystemNamespace {
		return false
	}
	b := s.Binding(key)
	return obj.GetLabels()[fleetv1alpha1.TemplateLabel] == "true" && s.CheckHostKind(ctx, key.GroupKind()) == nil || b != nil && bindingmeta.RecordOf(b).OnHost
}

// hostTemplate marks a host object as the controller does. The bindings of host objects show whether the host is dedicated.
func (s *Snapshot) hostTemplate(obj *unstructured.Unstructured) *template.Template {
	if s.dedicatedHost == nil {
		s.dedicatedHost = new(len(s.BoundKeys(func(key template.Key) bool { return bindingmeta.RecordOf(s.Binding(key)).DedicatedHost })) > 0)
	}
	if *s.dedicatedHost {
		return &template.Template{Unstructured: template.FromDedicatedHost(obj), OnHost: true}
	}
	return &template.Template{Unstructured: template.FromHost(obj), OnHost: true}
}

// Bound returns the templates that have a binding, in one namespace or, given "", anywhere. It lists them kind by kind, which is
// far quicker than getting each.
func (s *Snapshot) Bound(ctx context.Context, namespace string) ([]template.Key, error) {
	keys := s.BoundKeys(func(key template.Key) bool { return namespace == "" || key.Namespace == namespace })
	for _, key := range keys {
		if err := s.readKind(ctx, key.GroupKind(), namespace); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// readKind remembers the templates of a kind, in one namespace or, given "", in all.
func (s *Snapshot) readKind(ctx context.Context, kind schema.GroupKind, namespace string) error {
	scope := template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace}
	if s.listed[scope] || template.IsOwnGroup(kind.Group) {
		return nil
	}
	s.listed[scope] = true
	if err := s.readKindInFleet(ctx, scope); err != nil {
		return err
	}
	onHost, err := s.listKind(ctx, s.hub.host, scope, hostsPrefix+kind.Kind+" objects", client.MatchingLabels{fleetv1alpha1.TemplateLabel: "true"})
	for _, obj := range onHost {
		if key := template.KeyOf(obj); s.isHostTemplate(ctx, obj) && s.templates[key] == nil { // A fleet template of the same name wins.
			s.templates[key] = s.hostTemplate(obj)
		}
	}
	return err
}

// readKindInFleet is readKind without the host's objects.
func (s *Snapshot) readKindInFleet(ctx context.Context, scope template.Key) error {
	if s.listedInFleet[scope] {
		return nil
	}
	s.listedInFleet[scope] = true
	inFleet, err := s.listKind(ctx, s.hub.fleet, scope, scope.Kind+" templates")
	for _, obj := range inFleet {
		s.templates[template.KeyOf(obj)] = &template.Template{Unstructured: template.AsWritten(obj)}
	}
	return err
}

func (r *reader) listKind(ctx context.Context, from server, scope template.Key, what string, options ...client.ListOption) ([]*unstructured.Unstructured, error) {
	mapping, err := from.mapping(scope.GroupKind())
	if mapping == nil {
		return nil, err
	}
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(scope.Kind + "List"))
	// A kind that is not found has lost its CRD since discovery was read, and has no objects.
	if scope.Namespace == "" && mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		objects, err := inNamespaces[*unstructured.Unstructured](ctx, r, from, what, empty, options...)
		return objects, client.IgnoreNotFound(err)
	}
	objects, err := list[*unstructured.Unstructured](ctx, from, empty, append(options, client.InNamespace(scope.Namespace))...)
	return objects, r.tolerate(client.IgnoreNotFound(err), what)
}

// get returns an object in its preferred version, as the controller reads it, or nil.
func (s server) get(ctx context.Context, key template.Key) (*unstructured.Unstructured, error) {
	mapping, err := s.mapping(key.GroupKind())
	if mapping == nil || template.IsOwnGroup(key.Group) || (mapping.Scope.Name() == meta.RESTScopeNameNamespace) != (key.Namespace != "") {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := s.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// mapping returns nil for a kind that is not served.
func (s server) mapping(kind schema.GroupKind) (*meta.RESTMapping, error) {
	mapping, err := s.RESTMapper().RESTMapping(kind)
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("looking up %s: %w", kind, err)
	}
	return mapping, nil
}

func sorted(keys []template.Key) []template.Key {
	slices.SortFunc(keys, template.Key.Compare)
	return keys
}

// HidesFleetTemplates reports whether an entry of Unread, made while templates were listed, is about the fleet's own.
func HidesFleetTemplates(unread string) bool { return !strings.HasPrefix(unread, hostsPrefix) }
