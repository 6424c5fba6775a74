package interpreter

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var podSpecPaths = map[schema.GroupKind][]string{
	{Group: corev1.GroupName, Kind: "Pod"}:         {"spec"},
	{Group: appsv1.GroupName, Kind: "DaemonSet"}:   {"spec", "template", "spec"},
	{Group: appsv1.GroupName, Kind: "Deployment"}:  {"spec", "template", "spec"},
	{Group: appsv1.GroupName, Kind: "ReplicaSet"}:  {"spec", "template", "spec"},
	{Group: appsv1.GroupName, Kind: "StatefulSet"}: {"spec", "template", "spec"},
	{Group: batchv1.GroupName, Kind: "Job"}:        {"spec", "template", "spec"},
	{Group: batchv1.GroupName, Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template", "spec"},
}

// Containers returns the init containers and containers of a built-in workload, for editing in place.
// Other kinds have none.
func Containers(obj *unstructured.Unstructured) []map[string]any {
	path, ok := podSpecPaths[obj.GroupVersionKind().GroupKind()]
	if !ok {
		return nil
	}
	spec := mapAt(obj.Object, path...)
	var containers []map[string]any
	for _, item := range slices.Concat(listAt(spec, "initContainers"), listAt(spec, "containers")) {
		if container, ok := item.(map[string]any); ok {
			containers = append(containers, container)
		}
	}
	return containers
}

func podSpecOf(obj *unstructured.Unstructured) (*corev1.PodSpec, error) {
	return decode[corev1.PodSpec](obj, podSpecPaths[obj.GroupVersionKind().GroupKind()]...)
}

// podBearing is a kind that contains a pod spec.
type podBearing struct{ defaultKind }

func (podBearing) Dependencies(_ context.Context, template *unstructured.Unstructured) ([]Dependency, error) {
	spec, err := podSpecOf(template)
	if err != nil {
		return nil, err
	}
	return PodDependencies(spec, template.GetNamespace()), nil
}

// NeededByPods returns the objects that the pod spec of a built-in workload refers to. It returns nil for any other object, and for
// one that is scaled to zero or is a suspended CronJob.
func NeededByPods(obj *unstructured.Unstructured) []Dependency {
	_, hasPods := podSpecPaths[obj.GroupVersionKind().GroupKind()]
	replicas, counted, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend")
	if !hasPods || counted && replicas == 0 || suspended && obj.GetKind() == "CronJob" {
		return nil
	}
	spec, err := podSpecOf(obj)
	if err != nil {
		return nil // No member accepts it.
	}
	return PodDependencies(spec, obj.GetNamespace())
}

// PodDependencies returns the objects that a pod spec refers to.
func PodDependencies(spec *corev1.PodSpec, namespace string) []Dependency {
	var all []Dependency
	need := func(gv schema.GroupVersion, kind string) func(string) bool {
		return func(name string) bool {
			all = append(all, Dependency{APIVersion: gv.String(), Kind: kind, Namespace: namespace, Name: name})
			return true
		}
	}
	core, pod := corev1.SchemeGroupVersion, &corev1.Pod{Spec: *spec}
	podutil.VisitPodConfigmapNames(pod, need(core, "ConfigMap"))
	podutil.VisitPodSecretNames(pod, need(core, "Secret"))
	need(core, "ServiceAccount")(spec.ServiceAccountName)
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			need(core, "PersistentVolumeClaim")(volume.PersistentVolumeClaim.ClaimName)
		}
	}
	for _, claim := range spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			need(resourcev1.SchemeGroupVersion, "ResourceClaim")(*claim.ResourceClaimName)
		}
		if claim.ResourceClaimTemplateName != nil {
			need(resourcev1.SchemeGroupVersion, "ResourceClaimTemplate")(*claim.ResourceClaimTemplateName)
		}
	}
	return NormalizeDependencies(all)
}

// NormalizeDependencies sorts dependencies. It removes duplicates, empty names, and the objects that every member creates
// itself.
func NormalizeDependencies(all []Dependency) []Dependency {
	all = slices.DeleteFunc(all, func(d Dependency) bool {
		return d.Name == "" || d.Kind == "ServiceAccount" && d.Name == "default" || d.Kind == "ConfigMap" && d.Name == "kube-root-ca.crt"
	})
	return sortedSet(all, func(a, b Dependency) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
}

// replicasOf returns count replicas of the template's pod.
func replicasOf(template *unstructured.Unstructured, count int32) (*Replicas, error) {
	spec, err := podSpecOf(template)
	if err != nil {
		return nil, err
	}
	return &Replicas{Count: count, Requirements: PodRequirements(spec, template.GetNamespace())}, nil
}

// PodRequirements returns what a pod asks of a node, or nil. It may change spec.
func PodRequirements(spec *corev1.PodSpec, namespace string) *workv1alpha2.ReplicaRequirements {
	needs := workv1alpha2.ReplicaRequirements{
		NodeClaim:         NodeClaim(spec),
		ResourceRequest:   requests(spec),
		Namespace:         namespace,
		PriorityClassName: spec.PriorityClassName,
	}
	if needs.NodeClaim == nil && needs.ResourceRequest == nil && needs.PriorityClassName == "" {
		return nil
	}
	return &needs
}

// NodeClaim returns what restricts the nodes that a pod may run on, or nil.
func NodeClaim(spec *corev1.PodSpec) *workv1alpha2.NodeClaim {
	claim := workv1alpha2.NodeClaim{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		claim.HardNodeAffinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if claim.HardNodeAffinity == nil && len(claim.NodeSelector) == 0 && len(claim.Tolerations) == 0 {
		return nil
	}
	return &claim
}

// requests returns what a member's scheduler will count for the pod, or nil. A missing request defaults to the limit, but
// Kubernetes applies that default only to Pods, not to pod templates.
func requests(spec *corev1.PodSpec) corev1.ResourceList {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			resources.Requests = withDefaults(resources.Requests, resources.Limits)
		}
	}
	total := resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	if spec.Resources != nil {
		total = withDefaults(total, spec.Resources.Limits)
	}
	if len(total) == 0 {
		return nil
	}
	return total
}

func withDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, list)
	return merged
}
