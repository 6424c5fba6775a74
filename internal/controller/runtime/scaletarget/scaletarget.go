// Package scaletarget reads and sets the replicas of a template for the fleet's autoscalers. It uses the kind's interpreter if
// that knows the replicas, and otherwise the scale subresource. It writes to nothing but that template.
package scaletarget

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const scaleSubresource = "scale"

// ErrUnscalable is wrapped by the errors that only a user can cure.
var ErrUnscalable = errors.New("cannot be scaled")

// Unscalable returns an error that wraps ErrUnscalable.
func Unscalable(key template.Key, why string) error {
	return fmt.Errorf("%s %w: %s", key.Title(), ErrUnscalable, why)
}

// Target is a template that has replicas, as it was when it was found.
type Target struct {
	*template.Template
	Replicas int32
	// InMembers, if it is not empty, says why the members decide the replicas, and how to end that.
	InMembers string

	hub  *hubcache.Hub
	kind interpreter.Kind
}

// Find returns a target. The error is templatecache.ErrUnknown until its kind has been listed.
func Find(ctx context.Context, h *hubcache.Hub, interpreters interpreter.Finder, key template.Key) (*Target, error) {
	found, err := h.Templates.Get(key, false)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, Unscalable(key, "the fleet has no such template")
	case found.OnHost:
		return nil, Unscalable(key, "it is a host object, which Skein never edits; apply it to the fleet endpoint")
	}
	t := &Target{Template: found, hub: h, kind: interpreters.For(found.GroupVersionKind())}
	scaled, err := h.ScaledInMembers(key.Namespace)
	if err != nil {
		return nil, err
	}
	if hpa, ok := scaled[key]; ok {
		t.InMembers = "the HorizontalPodAutoscaler " + hpa + " scales it in the members; delete one of the two autoscalers"
	} else if found.GetLabels()[workv1alpha2.RetainReplicasLabel] == "true" {
		t.InMembers = "the members keep their own replicas; remove the label " + workv1alpha2.RetainReplicasLabel
	}
	return t, t.read(ctx)
}

func (t *Target) read(ctx context.Context) error {
	replicas, err := t.kind.Replicas(ctx, t.Unstructured)
	if err != nil {
		return err
	}
	if replicas != nil && len(replicas.Components) == 0 {
		t.Replicas = replicas.Count
		return nil
	}
	scale, err := t.subresource(ctx, "its kind has no replicas that Skein knows of")
	if err != nil {
		return err
	}
	count, _, err := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	t.Replicas = int32(count)
	return err
}

// Scale sets the replicas.
func (t *Target) Scale(ctx context.Context, replicas int32) error {
	if replicas == t.Replicas {
		return nil
	}
	// The interpreter can only set the replicas to one cluster's share, so pretend that a single cluster gets them all.
	const cluster = "fleet"
	edited := t.DeepCopy()
	if err := t.kind.SetReplicas(ctx, edited, cluster, []workv1alpha2.TargetCluster{{Name: cluster, Replicas: replicas}}); err != nil {
		return err
	}
	got, err := t.kind.Replicas(ctx, edited)
	if err != nil {
		return err
	}
	if got != nil && len(got.Components) == 0 && got.Count == replicas {
		return t.hub.Templates.Edit(ctx, t.Key(), t.Unstructured, edited)
	}

	scale, err := t.subresource(ctx, fmt.Sprintf("Skein knows no way to give its kind %d replicas", replicas))
	if err != nil {
		return err
	}
	edited = scale.DeepCopy()
	if err := unstructured.SetNestedField(edited.Object, int64(replicas), "spec", "replicas"); err != nil {
		return err
	}
	return t.hub.Templates.Edit(ctx, t.Key(), scale, edited, scaleSubresource)
}

func (t *Target) subresource(ctx context.Context, whyNeeded string) (*unstructured.Unstructured, error) {
	scale, err := t.hub.Templates.Subresource(ctx, t.Key(), scaleSubresource)
	if apierrors.IsNotFound(err) {
		return nil, Unscalable(t.Key(), whyNeeded+", and it has no scale subresource")
	}
	return scale, err
}
