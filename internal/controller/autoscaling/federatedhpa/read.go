package federatedhpa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/skein-dev/skein/internal/kube/metricsapi"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/autoscale"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// reader asks one member about one template's pods.
type reader struct {
	client              *metricsapi.Client
	cluster             *clusterv1alpha1.Cluster
	namespace, selector string
}

// read returns a member's pods of a template, and a reading for each metric.
func read(ctx context.Context, client *metricsapi.Client, cluster *clusterv1alpha1.Cluster, t *template.Template, specs []autoscalingv2.MetricSpec) ([]corev1.Pod, []autoscale.Reading, error) {
	r := reader{client: client, cluster: cluster, namespace: t.GetNamespace()}
	var err error
	if r.selector, err = r.selectorOf(ctx, t); err != nil {
		return nil, nil, err
	}
	pods, err := client.Pods(ctx, r.namespace, r.selector)
	if err != nil {
		return nil, nil, err
	}
	usage := sync.OnceValues(func() ([]metricsv1beta1.PodMetrics, error) { return client.PodUsage(ctx, r.namespace, r.selector) })
	readings := make([]autoscale.Reading, len(specs))
	for i, spec := range specs {
		switch reading := &readings[i]; spec.Type {
		case autoscalingv2.ResourceMetricSourceType:
			used, err := usage()
			reading.Samples, reading.Err = samples(used, spec.Resource.Name, ""), err
		case autoscalingv2.ContainerResourceMetricSourceType:
			used, err := usage()
			reading.Samples, reading.Err = samples(used, spec.ContainerResource.Name, spec.ContainerResource.Container), err
		case autoscalingv2.PodsMetricSourceType:
			reading.Samples, reading.Err = r.ofPods(ctx, spec.Pods.Metric)
		case autoscalingv2.ObjectMetricSourceType:
			reading.Value, reading.Err = r.ofObject(ctx, spec.Object)
		case autoscalingv2.ExternalMetricSourceType:
			reading.Value, reading.Err = r.external(ctx, spec.External.Metric)
		}
	}
	return pods, readings, nil
}

// selectorOf returns a template's spec.selector or, if it has none, that of the copy's scale subresource.
func (r reader) selectorOf(ctx context.Context, t *template.Template) (string, error) {
	if plain, _, _ := unstructured.NestedStringMap(t.Object, "spec", "selector"); len(plain) > 0 {
		return labels.Set(plain).String(), nil
	}
	var selector metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(t.Object, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) == nil && selector.Size() > 0 {
		return format(&selector)
	}
	resource, err := r.resourceOf(t.GroupVersionKind())
	if err != nil {
		return "", err
	}
	text, err := r.client.PodSelector(ctx, resource, r.namespace, t.GetName())
	if text == "" {
		return "", fmt.Errorf("the target has no spec.selector, and its scale subresource gives none: %w", cmp.Or(err, errors.New("status.selector is empty")))
	}
	return text, nil
}

func format(selector *metav1.LabelSelector) (string, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return "", err
	}
	return parsed.String(), nil
}

func (r reader) resourceOf(kind schema.GroupVersionKind) (schema.GroupVersionResource, error) {
	for _, api := range r.cluster.Status.APIEnablements {
		for _, resource := range api.Resources {
			if resource.Kind == kind.Kind && api.GroupVersion == kind.GroupVersion().String() {
				return kind.GroupVersion().WithResource(resource.Name), nil
			}
		}
	}
	return schema.GroupVersionResource{}, fmt.Errorf("it does not serve %s %s", kind.GroupVersion(), kind.Kind)
}

// samples sums the usage of each pod's containers, or takes that of the named container. A pod has no sample if one of those
// containers does not report the resource.
func samples(pods []metricsv1beta1.PodMetrics, resource corev1.ResourceName, container string) map[string]autoscale.Sample {
	found := map[string]autoscale.Sample{}
	for _, pod := range pods {
		sample := autoscale.Sample{Time: pod.Timestamp.Time, Window: pod.Window.Duration}
		for _, c := range pod.Containers {
			if container != "" && c.Name != container {
				continue
			}
			used, ok := c.Usage[resource]
			if !ok {
				delete(found, pod.Name)
				break
			}
			sample.Value += autoscale.Thousandths(used)
			found[pod.Name] = sample
		}
	}
	return found
}

func (r reader) query(metric autoscalingv2.MetricIdentifier) metricsapi.Query {
	series, _ := format(metric.Selector) // the server has validated it
	return metricsapi.Query{Namespace: r.namespace, Metric: metric.Name, Series: series}
}

func (r reader) ofPods(ctx context.Context, metric autoscalingv2.MetricIdentifier) (map[string]autoscale.Sample, error) {
	values, err := r.client.OfPods(ctx, r.query(metric), r.selector)
	found := map[string]autoscale.Sample{}
	for _, value := range values {
		found[value.DescribedObject.Name] = autoscale.Sample{Value: autoscale.Thousandths(value.Value), Time: value.Timestamp.Time}
	}
	return found, err
}

func (r reader) ofObject(ctx context.Context, source *autoscalingv2.ObjectMetricSource) (float64, error) {
	object := source.DescribedObject
	resource, err := r.resourceOf(schema.FromAPIVersionAndKind(cmp.Or(object.APIVersion, "v1"), object.Kind))
	if err != nil {
		return 0, err
	}
	values, err := r.client.OfObject(ctx, r.query(source.Metric), resource.GroupResource(), object.Name)
	if len(values) == 0 {
		return 0, cmp.Or(err, fmt.Errorf("%s has no value", source.Metric.Name))
	}
	return autoscale.Thousandths(values[0].Value), err
}

func (r reader) external(ctx context.Context, metric autoscalingv2.MetricIdentifier) (float64, error) {
	series, err := r.client.External(ctx, r.query(metric))
	if len(series) == 0 {
		return 0, cmp.Or(err, fmt.Errorf("%s has no value", metric.Name))
	}
	var sum float64
	for _, one := range series {
		sum += autoscale.Thousandths(one.Value)
	}
	return sum, err
}
