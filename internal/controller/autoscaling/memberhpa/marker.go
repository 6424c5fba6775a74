// Package memberhpa supports members that run their own HorizontalPodAutoscalers: it makes Skein leave their replicas alone, and
// copies the total back to the template. It edits only the fleet's templates, and never touches a member.
package memberhpa

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// markAnnotation names the autoscaler for which the Marker put RetainReplicasLabel on a template. Without this annotation, the
// label is the user's own.
const markAnnotation = fleetv1alpha1.GroupName + "/retained-for"

// Marker is the controller `hpaScaleTargetMarker`. It works a namespace at a time.
type Marker struct {
	*loop.Loop[string]
	hub *hubcache.Hub
}

// NewMarker subscribes a marker to the hub.
func NewMarker(h *hubcache.Hub) *Marker {
	m := &Marker{hub: h}
	m.Loop = loop.New("hpaScaleTargetMarker", 2, m.reconcile)
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		b := c.Latest()
		// The replay at start finds the marks whose autoscalers were deleted while no controller ran.
		if namespace := b.GetNamespace(); namespace != "" && c.SpecChanged() &&
			(c.Replay || b.GetSpec().Resource.Kind == hubcache.HPAKind.Kind || len(h.PlacedHPAs(namespace)) > 0) {
			m.AddWithPriority(c.Priority(), namespace)
		}
	})
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		t := c.Latest()
		relabelled := len(c.Versions()) == 2 && !maps.Equal(c.Old.GetLabels(), c.New.GetLabels())
		if template.KeyOf(t).GroupKind() == hubcache.HPAKind || relabelled && len(h.PlacedHPAs(t.GetNamespace())) > 0 {
			m.Add(t.GetNamespace())
		}
	})
	return m
}

func (m *Marker) reconcile(ctx context.Context, namespace string) error {
	scaled, err := m.hub.ScaledInMembers(namespace)
	if err != nil {
		return m.unlessUnknown(err, namespace)
	}
	var errs []error
	for _, key := range m.hub.Bound(namespace) {
		t, err := m.hub.Templates.Get(key, false)
		if t != nil && !t.OnHost {
			if edited := marked(t.Unstructured, scaled[key]); edited != nil {
				err = client.IgnoreNotFound(m.hub.Templates.Edit(ctx, key, t.Unstructured, edited))
			}
		}
		errs = append(errs, m.unlessUnknown(err, namespace))
	}
	return errors.Join(errs...)
}

// unlessUnknown returns err, unless that is templatecache.ErrUnknown. Then it queues the namespace again and returns nil.
func (m *Marker) unlessUnknown(err error, namespace string) error {
	if errors.Is(err, templatecache.ErrUnknown) {
		m.AddAfter(time.Second, namespace)
		return nil
	}
	return err
}

// marked returns t with the label and annotation that it should have while hpa scales it, or without them if hpa is "". It
// returns nil if t needs no change.
func marked(t *unstructured.Unstructured, hpa string) *unstructured.Unstructured {
	value, labelled := t.GetLabels()[workv1alpha2.RetainReplicasLabel]
	mark := t.GetAnnotations()[markAnnotation]
	if mark == "" && (labelled || hpa == "") || mark == hpa && value == "true" {
		return nil
	}
	edited := t.DeepCopy()
	if hpa == "" {
		unstructured.RemoveNestedField(edited.Object, "metadata", "labels", workv1alpha2.RetainReplicasLabel)
		unstructured.RemoveNestedField(edited.Object, "metadata", "annotations", markAnnotation)
		return edited
	}
	edited.SetLabels(labels.Merge(t.GetLabels(), labels.Set{workv1alpha2.RetainReplicasLabel: "true"}))
	edited.SetAnnotations(labels.Merge(t.GetAnnotations(), labels.Set{markAnnotation: hpa}))
	return edited
}
