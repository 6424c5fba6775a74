package simulate

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/custom"
	"github.com/skein-dev/skein/internal/plan/placement"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	unreadCRDs           = "CRDs: custom resources seem to have no replicas or dependencies"
	unreadCustomizations = "customizations: their scripts and webhooks are left out"
)

// readKinds reads the customizations, webhooks and CRDs from which the controller builds its interpreter. The host's CRDs, which
// may be many, are read only if a host object has a binding.
func (s *Snapshot) readKinds(ctx context.Context, bindings []workv1alpha2.Binding) (err error) {
	s.sources.Customizations, err = list[*configv1alpha1.ResourceInterpreterCustomization](ctx, s.hub.fleet, &configv1alpha1.ResourceInterpreterCustomizationList{})
	if err := s.tolerate(err, unreadCustomizations); err != nil {
		return err
	}
	s.sources.Webhooks, err = list[*configv1alpha1.ResourceInterpreterWebhookConfiguration](ctx, s.hub.fleet, &configv1alpha1.ResourceInterpreterWebhookConfigurationList{})
	if err := s.tolerate(err, unreadCustomizations); err != nil {
		return err
	}
	if slices.ContainsFunc(bindings, func(b workv1alpha2.Binding) bool { return bindingmeta.RecordOf(b).OnHost }) {
		if err := s.readCRDs(ctx, s.hub.host, false); err != nil {
			return err
		}
	}
	err = s.readCRDs(ctx, s.hub.fleet, true)
	s.kinds = custom.NewRegistry(s.sources, custom.Unhurried)
	return err
}

func (s *Snapshot) readCRDs(ctx context.Context, from server, inFleet bool) error {
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(template.CRDKind.Kind + "List"))
	crds, err := list[*unstructured.Unstructured](ctx, from, empty)
	for _, crd := range crds {
		if err := s.sources.AddCRD(crd, inFleet); err != nil {
			return err
		}
	}
	return s.tolerate(err, unreadCRDs)
}

// inPropagatedVersion returns a stored custom resource in the version that its policy names, if that is served.
func (s *Snapshot) inPropagatedVersion(ctx context.Context, t *template.Template) (*template.Template, error) {
	kind := t.GroupVersionKind()
	if t.OnHost || s.kinds.For(kind).CRD() == "" {
		return t, nil
	}
	version := placement.Version(t, s.Binding(t.Key()), s.claims)
	if version == kind.Version {
		return t, nil
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind.GroupKind().WithVersion(version))
	err := s.hub.fleet.Get(ctx, client.ObjectKeyFromObject(t), obj)
	if meta.IsNoMatchError(err) {
		return t, nil
	}
	return &template.Template{Unstructured: template.AsWritten(obj)}, err
}

// Dependencies returns the templates that a binding depends on, by name or by label selector.
func (s *Snapshot) Dependencies(ctx context.Context, b workv1alpha2.Binding) (keys []template.Key, err error) {
	record := bindingmeta.RecordOf(b)
	for _, key := range record.Dependencies {
		if key.Name != "" {
			keys = append(keys, key)
		} else if err := s.readKind(ctx, key.GroupKind(), key.Namespace); err != nil {
			return nil, err
		}
	}
	if len(record.Selectors) == 0 {
		return keys, nil
	}
	for _, templates := range []map[template.Key]*template.Template{s.templates, s.assumed} {
		for key, t := range templates {
			if t != nil && record.Selects(t) {
				keys = append(keys, key)
			}
		}
	}
	return sorted(keys), nil
}

// Kinds returns the fleet's interpreter.
func (s *Snapshot) Kinds() interpreter.Finder { return s.kinds }
