// Package metricsapi reads one cluster's resource, custom and external metrics APIs, and the pods and nodes that they describe.
// It caches nothing, and writes nothing.
// Kubernetes' own clients for custom and external metrics take no context, and so could not give up on a member.
package metricsapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// Client reads from one cluster.
type Client struct {
	core corev1client.CoreV1Interface
}

// NewClient returns a client for the cluster that config reaches.
func NewClient(config *rest.Config) (*Client, error) {
	core, err := corev1client.NewForConfig(config)
	return &Client{core: core}, err
}

// Pods lists pods from the API server's cache.
func (c *Client) Pods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	list, err := c.core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Allocatable returns what each node can give to pods, by its name.
func (c *Client) Allocatable(ctx context.Context) (map[string]corev1.ResourceList, error) {
	list, err := c.core.Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	allocatable := map[string]corev1.ResourceList{}
	for _, node := range list.Items {
		allocatable[node.Name] = node.Status.Allocatable
	}
	return allocatable, nil
}

// PodSelector returns the selector in the scale subresource of a custom resource.
func (c *Client) PodSelector(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (string, error) {
	var scale autoscalingv1.Scale
	err := c.get(ctx, &scale, nil, resource.GroupVersion(), inNamespace(namespace), resource.Resource, name, "scale")
	return scale.Status.Selector, err
}

// PodUsage returns what pods use, in one namespace or, given "", in all.
func (c *Client) PodUsage(ctx context.Context, namespace, selector string) ([]metricsv1beta1.PodMetrics, error) {
	var list metricsv1beta1.PodMetricsList
	err := c.get(ctx, &list, url.Values{"labelSelector": {selector}}, metricsv1beta1.SchemeGroupVersion, inNamespace(namespace), "pods")
	return list.Items, explain(err, metricsv1beta1.GroupName, "metrics-server")
}

// NodeUsage returns what is used on each node.
func (c *Client) NodeUsage(ctx context.Context) ([]metricsv1beta1.NodeMetrics, error) {
	var list metricsv1beta1.NodeMetricsList
	err := c.get(ctx, &list, nil, metricsv1beta1.SchemeGroupVersion, "nodes")
	return list.Items, explain(err, metricsv1beta1.GroupName, "metrics-server")
}

// Query names a custom or external metric, as seen from a namespace.
type Query struct {
	Namespace, Metric string
	// Series is a selector of the metric's own labels.
	Series string
}

// OfPods returns a custom metric of each selected pod.
func (c *Client) OfPods(ctx context.Context, q Query, selector string) ([]customv1beta2.MetricValue, error) {
	return c.custom(ctx, q, selector, path.Join("pods", customv1beta2.AllObjects))
}

// OfObject returns a custom metric of one object. The only Namespace that can be asked about is the query's own.
func (c *Client) OfObject(ctx context.Context, q Query, resource schema.GroupResource, name string) ([]customv1beta2.MetricValue, error) {
	if resource == corev1.Resource("namespaces") {
		return c.custom(ctx, q, "", "metrics")
	}
	return c.custom(ctx, q, "", path.Join(resource.String(), name))
}

func (c *Client) custom(ctx context.Context, q Query, selector, subject string) ([]customv1beta2.MetricValue, error) {
	var list customv1beta2.MetricValueList
	var err error
	// Many adapters serve only the older version, whose objects, times and values have the same form.
	for _, version := range []string{"v1beta2", "v1beta1"} {
		err = c.get(ctx, &list, url.Values{"labelSelector": {selector}, "metricLabelSelector": {q.Series}},
			schema.GroupVersion{Group: customv1beta2.GroupName, Version: version}, inNamespace(q.Namespace), subject, q.Metric)
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return list.Items, explain(err, customv1beta2.GroupName, "an adapter that has "+q.Metric)
}

// External returns the series of an external metric.
func (c *Client) External(ctx context.Context, q Query) ([]externalv1beta1.ExternalMetricValue, error) {
	var list externalv1beta1.ExternalMetricValueList
	err := c.get(ctx, &list, url.Values{"labelSelector": {q.Series}}, externalv1beta1.SchemeGroupVersion, inNamespace(q.Namespace), q.Metric)
	return list.Items, explain(err, externalv1beta1.GroupName, "an adapter that has "+q.Metric)
}

func (c *Client) get(ctx context.Context, into any, query url.Values, api schema.GroupVersion, segments ...string) error {
	request := c.core.RESTClient().Get().AbsPath("/apis", api.String(), path.Join(segments...)).SetHeader("Accept", "application/json")
	for name := range query {
		if value := query.Get(name); value != "" {
			request.Param(name, value)
		}
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func inNamespace(namespace string) string {
	if namespace == metav1.NamespaceAll {
		return ""
	}
	return path.Join("namespaces", namespace)
}

// explain names the API that failed, and if the API is absent, what to install.
func explain(err error, group, provider string) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s has no answer: the cluster needs %s", group, provider)
	}
	return fmt.Errorf("%s: %w", group, err)
}
