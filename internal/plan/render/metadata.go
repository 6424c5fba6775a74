package render

import (
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Portable returns the parts of a template that may be sent to a member, whatever its kind. It shares memory with
// the template. Labels and annotations are always there, so that a plaintext overrider can add to them.
func Portable(template *unstructured.Unstructured) map[string]any {
	labels, annotations := map[string]any{}, map[string]any{}
	maps.Copy(labels, metadataMap(template, "labels"))
	maps.Copy(annotations, metadataMap(template, "annotations"))
	delete(labels, fleetv1alpha1.TemplateLabel)
	delete(annotations, corev1.LastAppliedConfigAnnotation)

	metadata := map[string]any{"name": template.GetName(), "labels": labels, "annotations": annotations}
	if namespace := template.GetNamespace(); namespace != "" {
		metadata["namespace"] = namespace
	}
	content := maps.Clone(template.Object)
	content["metadata"] = metadata
	delete(content, "status")
	return content
}

// mark adds the labels and annotations that identify the copy as this fleet's. It runs last, so that no override can remove or
// forge them.
func mark(obj *unstructured.Unstructured, in Input) {
	labels := metadataMap(obj, "labels")
	for key, value := range in.Labels {
		labels[key] = value
	}
	labels[workv1alpha2.ManagedLabel] = "true"
	labels[fleetv1alpha1.FleetLabel] = string(in.Fleet)
	delete(labels, fleetv1alpha1.TemplateLabel) // In a member that is also a host, it would make the copy a template.

	annotations := metadataMap(obj, "annotations")
	annotations[workv1alpha2.WorkNameAnnotation] = in.Work.Name
	annotations[workv1alpha2.WorkNamespaceAnnotation] = in.Work.Namespace
	annotations[workv1alpha2.TemplateUIDAnnotation] = string(in.Template.GetUID())
	annotations[workv1alpha2.TemplateGenerationAnnotation] = strconv.FormatInt(in.Template.GetGeneration(), 10)
	delete(annotations, interpreter.PullSecretsAnnotation)
	if sent := interpreter.SentPullSecrets(obj); sent != "" {
		annotations[interpreter.PullSecretsAnnotation] = sent
	}
}

// Unmark takes Skein's own labels and annotations off a copy, to leave what its user asked for.
func Unmark(obj *unstructured.Unstructured) {
	for name, keys := range map[string][]string{
		"labels": {workv1alpha2.ManagedLabel, fleetv1alpha1.FleetLabel},
		"annotations": {
			workv1alpha2.WorkNameAnnotation, workv1alpha2.WorkNamespaceAnnotation,
			workv1alpha2.TemplateUIDAnnotation, workv1alpha2.TemplateGenerationAnnotation, interpreter.PullSecretsAnnotation,
		},
	} {
		entries := metadataMap(obj, name)
		for _, key := range keys {
			delete(entries, key)
		}
		if len(entries) == 0 {
			unstructured.RemoveNestedField(obj.Object, "metadata", name)
		}
	}
}

// metadataMap returns obj's labels or annotations, not a copy of them, or nil.
func metadataMap(obj *unstructured.Unstructured, name string) map[string]any {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	entries, _ := metadata[name].(map[string]any)
	return entries
}
