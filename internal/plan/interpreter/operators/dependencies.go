package operators

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// reference says where a resource names other objects. The value at a path is a name, or an object with a name and perhaps a
// kind and a namespace.
type reference struct {
	// Kinds are those that are followed. A value that gives no kind means the first.
	Kinds []string `json:"kinds"`
	At    []path   `json:"at"`
	// Volumes says that the values are volumes of a pod, in place of Kinds.
	Volumes bool `json:"volumes"`
}

// referable has the API versions of the kinds that a reference may name. All are namespaced, and none runs pods.
var referable = map[string]string{
	"ConfigMap": "v1", "PersistentVolumeClaim": "v1", "Secret": "v1", "ServiceAccount": "v1",

	"Bucket": fluxSources, "GitRepository": fluxSources, "HelmChart": fluxSources, "HelmRepository": fluxSources, "OCIRepository": fluxSources,

	"AnalysisTemplate":      "argoproj.io/v1alpha1",
	"WorkflowTemplate":      "argoproj.io/v1alpha1",
	"ImageRepository":       "image.toolkit.fluxcd.io/v1",
	"Provider":              "notification.toolkit.fluxcd.io/v1beta3",
	"Issuer":                "cert-manager.io/v1",
	"TriggerAuthentication": "keda.sh/v1alpha1",
}

const fluxSources = "source.toolkit.fluxcd.io/v1"

// Dependencies implements interpreter.Kind. They include those that the CRD's schema gives.
func (k known) Dependencies(ctx context.Context, template *unstructured.Unstructured) ([]interpreter.Dependency, error) {
	all, err := k.Kind.Dependencies(ctx, template)
	if err != nil {
		return nil, err
	}
	namespace := template.GetNamespace()
	for _, pod := range k.pods(template) {
		all = append(all, interpreter.PodDependencies(pod, namespace)...)
	}
	for _, r := range k.knowledge.References {
		for _, value := range valuesAt[any](template.Object, r.At...) {
			all = append(all, r.follow(value, namespace)...)
		}
	}
	all = slices.DeleteFunc(all, func(d interpreter.Dependency) bool {
		// Whoever writes a template must not be able to have another namespace's Secrets sent to a cluster.
		foreign := d.Namespace == "" || namespace != "" && d.Namespace != namespace
		// Some operators allow a variable in place of a name.
		return foreign || len(validation.IsDNS1123Subdomain(d.Name)) > 0 || len(validation.IsDNS1123Label(d.Namespace)) > 0
	})
	return interpreter.NormalizeDependencies(all), nil
}

func (r reference) follow(value any, namespace string) []interpreter.Dependency {
	name, _ := value.(string)
	fields, _ := value.(map[string]any)
	if r.Volumes {
		volume, err := convert[corev1.Volume](fields)
		if err != nil {
			return nil
		}
		return interpreter.PodDependencies(&corev1.PodSpec{Volumes: []corev1.Volume{*volume}}, namespace)
	}
	text := func(paths ...path) string { return cmp.Or(valuesAt[string](fields, paths...)...) }
	kind := cmp.Or(text("kind"), r.Kinds[0])
	if !slices.Contains(r.Kinds, kind) || fields["clusterScope"] == true {
		return nil
	}
	return []interpreter.Dependency{{
		APIVersion: referable[kind], Kind: kind, Namespace: cmp.Or(text("namespace"), namespace), Name: cmp.Or(name, text("name", "templateName")),
	}}
}
