package operators

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// What a binding can hold.
const (
	maxComponents    = 100
	maxComponentName = 32
)

// component is one kind of pod that a resource stands for.
type component struct {
	Name     string `json:"name"`
	Replicas int32  `json:"replicas"`
	// Pod is a pod spec, or as much of one as the resource gives.
	Pod map[string]any `json:"pod"`
	// Requests replace the pod's, for an operator that works them out itself. An empty one is left out.
	Requests map[string]any `json:"requests"`
}

// scaled is what the CRD of a scalable kind would say, if it had the scale subresource that the project gives it.
var scaled = interpreter.Scaled([]string{"spec", "replicas"}, []string{"status", "replicas"})

// Replicas implements interpreter.Kind. A count that the CRD declares comes before components, since autoscalers and
// `kubectl scale` act on it.
func (k known) Replicas(ctx context.Context, template *unstructured.Unstructured) (*interpreter.Replicas, error) {
	declared, err := k.Kind.Replicas(ctx, template)
	switch {
	case err != nil:
		return nil, err
	case k.knowledge.Scalable:
		replicas, err := scaled.Replicas(ctx, template)
		if replicas == nil {
			return nil, err
		}
		replicas.Undeclared = declared == nil
		if pods := k.pods(template); len(pods) == 1 {
			replicas.Requirements = interpreter.PodRequirements(pods[0], template.GetNamespace())
		}
		return replicas, nil
	case declared != nil || k.knowledge.Components == nil:
		return declared, nil
	}
	components, err := k.components(template)
	if err != nil {
		return nil, fmt.Errorf("reading the components of %s: %w", template.GetKind(), err)
	}
	if len(components) == 0 {
		return nil, nil
	}
	return &interpreter.Replicas{Components: components}, nil
}

// counter returns the Kind that knows where the replicas are.
func (k known) counter() interpreter.Kind {
	if k.knowledge.Scalable {
		return scaled
	}
	return k.Kind
}

// SetReplicas implements interpreter.Kind.
func (k known) SetReplicas(ctx context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error {
	return k.counter().SetReplicas(ctx, obj, cluster, shares)
}

// Retain implements interpreter.Kind.
func (k known) Retain(ctx context.Context, desired, live *unstructured.Unstructured) error {
	return k.counter().Retain(ctx, desired, live)
}

// Started implements interpreter.Kind.
func (k known) Started(ctx context.Context, share int32, reflected *runtime.RawExtension) (int32, error) {
	return k.counter().Started(ctx, share, reflected)
}

func (k known) pods(template *unstructured.Unstructured) (pods []*corev1.PodSpec) {
	for _, fields := range valuesAt[map[string]any](template.Object, k.knowledge.Pods...) {
		if pod, err := convert[corev1.PodSpec](fields); err == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

func convert[T any](fields map[string]any) (*T, error) {
	if err := interpreter.CheckQuantities(fields, false); err != nil {
		return nil, err
	}
	var typed T
	return &typed, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
}

func (k known) components(template *unstructured.Unstructured) ([]workv1alpha2.Component, error) {
	found, err := evaluate[[]component](k.knowledge.Components, subjectOf(template.Object))
	if err != nil {
		return nil, err
	}
	if len(found) > maxComponents {
		return nil, fmt.Errorf("it has %d, and may have at most %d", len(found), maxComponents)
	}
	slices.SortStableFunc(found, func(a, b component) int { return cmp.Compare(a.Name, b.Name) })
	var components []workv1alpha2.Component
	for i, c := range found {
		if c.Replicas < 0 {
			return nil, fmt.Errorf("%s: replicas must be from 0 to %d", c.Name, math.MaxInt32)
		}
		needs, err := c.requirements()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
		name := c.Name
		if name == "" || len(name) > maxComponentName || i > 0 && name == found[i-1].Name {
			sum := sha256.Sum256(fmt.Append(nil, i, name))
			name = fmt.Sprintf("%.*s-%x", maxComponentName-9, cmp.Or(name, "unnamed"), sum[:4])
		}
		components = append(components, workv1alpha2.Component{Name: name, Replicas: c.Replicas, ReplicaRequirements: needs})
	}
	return components, nil
}

func (c component) requirements() (*workv1alpha2.ComponentReplicaRequirements, error) {
	pod, err := convert[corev1.PodSpec](c.Pod)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.Requests, func(_ string, quantity any) bool { return quantity == "" })
	own, err := convert[corev1.ResourceRequirements](map[string]any{"requests": c.Requests})
	if err != nil {
		return nil, err
	}
	needs := interpreter.PodRequirements(pod, "")
	if needs == nil && len(own.Requests) == 0 {
		return nil, nil
	}
	needs = cmp.Or(needs, &workv1alpha2.ReplicaRequirements{})
	if needs.ResourceRequest == nil && len(own.Requests) > 0 {
		needs.ResourceRequest = corev1.ResourceList{}
	}
	maps.Copy(needs.ResourceRequest, own.Requests)
	return &workv1alpha2.ComponentReplicaRequirements{
		NodeClaim: needs.NodeClaim, ResourceRequest: needs.ResourceRequest, PriorityClassName: needs.PriorityClassName,
	}, nil
}
