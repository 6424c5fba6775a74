package interpreter

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// count reads the replicas at the scale subresource's path. It returns false if the resource leaves them to its operator.
func (d Definition) count(obj *unstructured.Unstructured) (int64, bool) {
	count, found, _ := unstructured.NestedInt64(obj.Object, d.specReplicas...)
	return count, found
}

// Replicas implements Kind.
func (d Definition) Replicas(_ context.Context, template *unstructured.Unstructured) (*Replicas, error) {
	count, found := d.count(template)
	if !found {
		return nil, nil
	}
	if count < 0 || count > math.MaxInt32 {
		return nil, fmt.Errorf("%s: %d is not a number of replicas", strings.Join(d.specReplicas, "."), count)
	}
	// If there are several pod templates, the count can only refer to one under the same parent field.
	pods := d.pods(template, nil)
	if len(pods) > 1 {
		pods = d.pods(template, d.specReplicas[:len(d.specReplicas)-1])
	}
	replicas := &Replicas{Count: int32(count)}
	if len(pods) == 1 {
		replicas.Requirements = PodRequirements(pods[0], template.GetNamespace())
	}
	return replicas, nil
}

// SetReplicas implements Kind.
func (d Definition) SetReplicas(_ context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error {
	share, placed := shareOf(cluster, shares)
	if _, found := d.count(obj); !found || !placed || share == 0 { // a zero share means that the template is not divided
		return nil
	}
	return unstructured.SetNestedField(obj.Object, int64(share), d.specReplicas...)
}

// Retain implements Kind.
func (d Definition) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	if d.specReplicas == nil || desired.GetLabels()[workv1alpha2.RetainReplicasLabel] != "true" {
		return nil
	}
	return keep(desired, live, d.specReplicas...)
}

// Started implements Kind.
func (d Definition) Started(_ context.Context, share int32, reflected *runtime.RawExtension) (int32, error) {
	status, err := statusFields(reflected)
	if started, found, _ := unstructured.NestedInt64(map[string]any{"status": status}, d.statusReplicas...); found {
		return int32(min(int64(share), started)), nil
	}
	return share, err
}

// Dependencies implements Kind.
func (d Definition) Dependencies(_ context.Context, template *unstructured.Unstructured) ([]Dependency, error) {
	if template.GetNamespace() == "" {
		return nil, nil // nothing says in which namespace its pods run
	}
	var all []Dependency
	for _, pod := range d.pods(template, nil) {
		all = append(all, PodDependencies(pod, template.GetNamespace())...)
	}
	return NormalizeDependencies(all), nil
}

// pods returns obj's pod specs under a path. The paths are guessed from the schema, so a value that does not decode as a pod
// spec is skipped.
func (d Definition) pods(obj *unstructured.Unstructured, under []string) (pods []*corev1.PodSpec) {
	for _, path := range d.podSpecs {
		if len(path) < len(under) || !slices.Equal(path[:len(under)], under) {
			continue
		}
		for _, fields := range mapsAt(obj.Object, path) {
			var pod corev1.PodSpec
			if CheckQuantities(fields, false) == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod) == nil {
				pods = append(pods, &pod)
			}
		}
	}
	return pods
}

// mapsAt returns the maps at a path, which may contain the wildcard each.
func mapsAt(value any, path []string) (found []map[string]any) {
	fields, isMap := value.(map[string]any)
	children, _ := value.([]any)
	switch {
	case len(path) == 0 && isMap:
		return []map[string]any{fields}
	case len(path) == 0:
		return nil
	case path[0] != each:
		children = []any{fields[path[0]]}
	case isMap:
		children = slices.Collect(maps.Values(fields))
	}
	for _, child := range children {
		found = append(found, mapsAt(child, path[1:])...)
	}
	return found
}
