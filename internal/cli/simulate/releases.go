package simulate

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// recordCache has Helm's records by namespace, and under "" those of all.
type recordCache map[string][]*helm.Record

func (c recordCache) in(ctx context.Context, fleet server, namespace string) ([]*helm.Record, error) {
	if records, read := c[namespace]; read {
		return records, nil
	}
	secrets, err := fleet.listScope(ctx, template.Key{Kind: helm.RecordKind.Kind, Namespace: namespace},
		&client.ListOptions{Raw: &metav1.ListOptions{LabelSelector: helm.RecordSelector}})
	c[namespace] = nil
	for _, secret := range secrets {
		record, _ := helm.ReadRecord(secret) // As in the controller, one that cannot be read lists nothing.
		c[namespace] = append(c[namespace], record)
	}
	return c[namespace], err
}

// marked returns a template with what Helm's records say of it, if any policy names a release. A user who may not read the records
// still learns from the bindings all that the controller has acted on.
func (s *Snapshot) marked(ctx context.Context, t *template.Template) (*template.Template, error) {
	if t == nil || s.hub == nil || !helm.Concerns(t.Unstructured) || !namesRelease(s.policies) && !namesRelease(s.overrides) && !namesRelease(s.rollouts) {
		return t, nil
	}
	records, err := s.records.in(ctx, s.hub.fleet, t.GetNamespace())
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return &template.Template{Unstructured: helm.Mark(t.Unstructured, records, bindingmeta.HookOf(s.Binding(t.Key()), t))}, nil
}

func namesRelease[P metav1.Object](policies []P) bool {
	return slices.ContainsFunc(policies, func(p P) bool { return claim.NamesRelease(claim.SelectorsOf(p)) })
}

// MarkHook returns one of the fleet's objects with the Helm releases that it is a hook of, as far as the user may find out.
func (h *Hub) MarkHook(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	marked, err := h.markHook(ctx, obj, recordCache{})
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return marked, err
}

// markHook returns obj even with an error, marked by what could be read.
func (h *Hub) markHook(ctx context.Context, obj *unstructured.Unstructured, cache recordCache) (*unstructured.Unstructured, error) {
	if !helm.IsHook(obj) {
		return obj, nil
	}
	var empty client.ObjectList = &workv1alpha2.ResourceBindingList{}
	if obj.GetNamespace() == "" {
		empty = &workv1alpha2.ClusterResourceBindingList{}
	}
	bindings, err := list[workv1alpha2.Binding](ctx, h.fleet, empty, client.InNamespace(obj.GetNamespace()))
	if err != nil {
		return obj, err
	}
	var known []string
	for _, b := range bindings {
		known = append(known, bindingmeta.HookOf(b, obj)...)
	}
	records, err := cache.in(ctx, h.fleet, obj.GetNamespace())
	return helm.Mark(obj, records, known), err
}
