package promote

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/apply"
	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// localAnnotations are the prefixes of the annotations that record what happened to an object in one cluster.
var localAnnotations = []string{
	"kubectl.kubernetes.io/last-applied-configuration", "deprecated.daemonset.template.generation",
	"pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner",
	"work.karmada.io/", "resourcetemplate.karmada.io/", "fleet.skein.dev/",
}

// localFields are the fields of spec that a member chose. Skein propagates them, since a user may set them in a template, but in a
// promoted object they would tie the template to one cluster.
var localFields = map[schema.GroupKind]string{{Kind: "Pod"}: "nodeName", {Kind: "PersistentVolumeClaim"}: "volumeName"}

// templateOf returns live as its author would have written it.
func (p *Promotion) templateOf(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	t := live.DeepCopy()
	delete(t.Object, "status")
	t.Object["metadata"] = named("", "", live.GetNamespace(), live.GetName()).Object["metadata"]
	marks, annotations := live.GetLabels(), live.GetAnnotations()
	delete(marks, workv1alpha2.ManagedLabel)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return slices.ContainsFunc(localAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	t.SetLabels(marks)
	t.SetAnnotations(annotations)
	if field, has := localFields[live.GroupVersionKind().GroupKind()]; has {
		unstructured.RemoveNestedField(t.Object, "spec", field)
	}
	if err := p.Kinds.For(live.GroupVersionKind()).Prune(ctx, t); err != nil {
		return nil, fmt.Errorf("%s: %w", apply.Name(live), err)
	}
	// Prune removes a Job's TTL, which members must not get. Put it back, because the template needs it.
	if ttl, has, _ := unstructured.NestedInt64(live.Object, "spec", "ttlSecondsAfterFinished"); has {
		return t, unstructured.SetNestedField(t.Object, ttl, "spec", "ttlSecondsAfterFinished")
	}
	return t, nil
}

// leaveScalingToTheMember labels t retain-replicas if an autoscaler in the member drives it.
func (p *Promotion) leaveScalingToTheMember(ctx context.Context, t *unstructured.Unstructured) error {
	if _, scales, _ := unstructured.NestedInt64(t.Object, "spec", "replicas"); !scales {
		return nil
	}
	var autoscalers autoscalingv1.HorizontalPodAutoscalerList
	if err := p.Member.List(ctx, &autoscalers, client.InNamespace(t.GetNamespace())); err != nil {
		return fmt.Errorf("looking for an autoscaler of %s: %w", apply.Name(t), err)
	}
	for _, autoscaler := range autoscalers.Items {
		if target := autoscaler.Spec.ScaleTargetRef; template.NewKey(target.APIVersion, target.Kind, t.GetNamespace(), target.Name) == template.KeyOf(t) {
			t.SetLabels(labels.Merge(t.GetLabels(), labels.Set{workv1alpha2.RetainReplicasLabel: "true"}))
		}
	}
	return nil
}
