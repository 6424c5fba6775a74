package nodes

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// meter answers metrics.k8s.io as metrics-server would, with the loads that annotations give.
type meter struct {
	client kubernetes.Interface
	pods   corelisters.PodLister
	nodes  corelisters.NodeLister
}

func (m meter) handler() http.Handler {
	root, mux := "GET /apis/"+metricsv1beta1.SchemeGroupVersion.String(), http.NewServeMux()
	mux.HandleFunc(root, func(w http.ResponseWriter, _ *http.Request) {
		verbs := metav1.Verbs{"get", "list"}
		responsewriters.WriteRawJSON(http.StatusOK, metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: metricsv1beta1.SchemeGroupVersion.String(),
			APIResources: []metav1.APIResource{{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs}, {Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: verbs}},
		}, w)
	})
	for _, path := range []string{"/pods", "/namespaces/{namespace}/pods", "/namespaces/{namespace}/pods/{name}"} {
		mux.Handle(root+path, serve("pods", "PodMetrics", m.ofPods))
	}
	for _, path := range []string{"/nodes", "/nodes/{name}"} {
		mux.Handle(root+path, serve("nodes", "NodeMetrics", m.ofNodes))
	}
	return mux
}

// serve answers a get or a list with the namespace's objects that the request selects.
func serve[T metav1.Object](resource, kind string, measure func(ctx context.Context, namespace string) ([]T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fail := func(err *apierrors.StatusError) {
			responsewriters.WriteRawJSON(int(err.ErrStatus.Code), responsewriters.ErrorToAPIStatus(err), w)
		}
		selector, err := labels.Parse(r.FormValue("labelSelector"))
		if err != nil {
			fail(apierrors.NewBadRequest(err.Error()))
			return
		}
		items, err := measure(r.Context(), r.PathValue("namespace"))
		if err != nil {
			fail(apierrors.NewInternalError(err))
			return
		}
		name := r.PathValue("name")
		items = slices.DeleteFunc(items, func(item T) bool {
			return name != "" && name != item.GetName() || !selector.Matches(labels.Set(item.GetLabels()))
		})
		slices.SortFunc(items, func(a, b T) int {
			return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
		})
		switch {
		case name == "":
			responsewriters.WriteRawJSON(http.StatusOK, list[T]{TypeMeta: typeMeta(kind + "List"), Items: items}, w)
		case len(items) == 0:
			fail(apierrors.NewNotFound(metricsv1beta1.Resource(resource), name))
		default:
			responsewriters.WriteRawJSON(http.StatusOK, items[0], w)
		}
	}
}

type list[T any] struct {
	metav1.TypeMeta `json:",inline"`
	Items           []T `json:"items"`
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metricsv1beta1.SchemeGroupVersion.String(), Kind: kind}
}

// loads reads the workloads anew each time, so that a cluster that is never asked caches none.
func (m meter) loads(ctx context.Context, namespace string) (map[*corev1.Pod]corev1.ResourceList, error) {
	pods, err1 := m.pods.Pods(namespace).List(labels.Everything())
	deployments, err2 := m.client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	sets, err3 := m.client.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	var workloads []workload
	for _, d := range deployments.Items {
		workloads = append(workloads, workload{d.ObjectMeta, d.Spec.Selector})
	}
	for _, s := range sets.Items {
		workloads = append(workloads, workload{s.ObjectMeta, s.Spec.Selector})
	}
	used, errs := loads(pods, workloads)
	for _, err := range errs {
		klog.FromContext(ctx).Error(err, "Pods have no metrics")
	}
	return used, nil
}

func containerMetrics(pod *corev1.Pod, load corev1.ResourceList) []metricsv1beta1.ContainerMetrics {
	containers := make([]metricsv1beta1.ContainerMetrics, len(pod.Spec.Containers))
	for i, c := range pod.Spec.Containers {
		containers[i] = metricsv1beta1.ContainerMetrics{Name: c.Name, Usage: idle()}
	}
	containers[0].Usage = load
	return containers
}

// ofPods gives samples of no duration, so a pod counts from the moment that it is ready.
func (m meter) ofPods(ctx context.Context, namespace string) ([]*metricsv1beta1.PodMetrics, error) {
	used, err := m.loads(ctx, namespace)
	all := make([]*metricsv1beta1.PodMetrics, 0, len(used))
	for pod, load := range used {
		all = append(all, &metricsv1beta1.PodMetrics{
			TypeMeta:   typeMeta("PodMetrics"),
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels},
			Timestamp:  metav1.Now(),
			Containers: containerMetrics(pod, load),
		})
	}
	return all, err
}

func (m meter) ofNodes(ctx context.Context, _ string) ([]*metricsv1beta1.NodeMetrics, error) {
	used, err1 := m.loads(ctx, metav1.NamespaceAll)
	nodes, err2 := m.nodes.List(labels.Everything())
	all := make([]*metricsv1beta1.NodeMetrics, len(nodes))
	for i, node := range nodes {
		all[i] = &metricsv1beta1.NodeMetrics{
			TypeMeta: typeMeta("NodeMetrics"), ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Timestamp: metav1.Now(), Usage: idle(),
		}
		for pod, load := range used {
			if pod.Spec.NodeName != node.Name {
				continue
			}
			for _, c := range containerMetrics(pod, load) {
				all[i].Usage = quota.Add(all[i].Usage, c.Usage)
			}
		}
	}
	return all, errors.Join(err1, err2)
}
