package pods

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/cache"
	api "k8s.io/kubernetes/pkg/apis/core"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/metrics/pkg/apis/metrics"
	"k8s.io/metrics/pkg/apis/metrics/install"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/kube/metricsapi"
	"github.com/skein-dev/skein/internal/plan/podview"
)

// usage is the storage of pods.metrics.k8s.io, which `kubectl top pods` reads.
type usage struct {
	rest.TableConvertor
	source *Source
}

var usageResource = metrics.Resource("pods")

// MetricsGroup returns the group metrics.k8s.io, with the metrics of the pods that the fleet shows.
func (s *Source) MetricsGroup() *genericapiserver.APIGroupInfo {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	group := genericapiserver.NewDefaultAPIGroupInfo(metrics.GroupName, scheme, metav1.ParameterCodec, serializer.NewCodecFactory(scheme))
	group.PrioritizedVersions = []schema.GroupVersion{metricsv1beta1.SchemeGroupVersion}
	group.VersionedResourcesStorageMap[metricsv1beta1.SchemeGroupVersion.Version] = map[string]rest.Storage{
		usageResource.Resource: usage{rest.NewDefaultTableConvertor(usageResource), s},
	}
	return &group
}

func (usage) New() runtime.Object     { return &metrics.PodMetrics{} }
func (usage) NewList() runtime.Object { return &metrics.PodMetricsList{} }
func (usage) Destroy()                {}
func (usage) NamespaceScoped() bool   { return true }

// GetSingularName is empty, as metrics-server's is, so that "pod" means only one resource.
func (usage) GetSingularName() string { return "" }

func (u usage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	list, err := u.List(ctx, &metainternalversion.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name)})
	if err != nil {
		return nil, err
	}
	if items := list.(*metrics.PodMetricsList).Items; len(items) > 0 {
		return &items[0], nil
	}
	return nil, apierrors.NewNotFound(usageResource, name)
}

// List asks the members that run the selected pods. It fails only if none of them has metrics.
func (u usage) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	list, namespace := &metrics.PodMetricsList{}, request.NamespaceValue(ctx)
	if view.Hidden(ctx) {
		return list, nil
	}
	shown, err := u.shown(ctx, options)
	if err != nil {
		return nil, err
	}
	answers, failures := members.Ask(ctx, members.Patience, slices.Collect(maps.Keys(shown)), func(ctx context.Context, cluster string) ([]metricsv1beta1.PodMetrics, error) {
		connection, err := u.source.pool.Connect(ctx, cluster)
		if err != nil {
			return nil, err
		}
		client, err := metricsapi.NewClient(connection.Config())
		if err != nil {
			return nil, err
		}
		return client.PodUsage(ctx, namespace, "")
	})
	if len(answers) == 0 && len(failures) > 0 {
		return nil, failures.Err()
	}
	failures.Warn(ctx, "metrics")
	for cluster, all := range answers {
		for _, measured := range all {
			if pod := shown[cluster][cache.MetaObjectToName(&measured)]; pod != nil {
				measured.ObjectMeta = metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels, CreationTimestamp: measured.CreationTimestamp}
				var item metrics.PodMetrics
				if err := metricsv1beta1.Convert_v1beta1_PodMetrics_To_metrics_PodMetrics(&measured, &item, nil); err != nil {
					return nil, err
				}
				list.Items = append(list.Items, item)
			}
		}
	}
	slices.SortFunc(list.Items, func(a, b metrics.PodMetrics) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return list, nil
}

// shown returns the selected pods by their cluster and their name there. A Pod template stands for its copy in the first cluster.
func (u usage) shown(ctx context.Context, options *metainternalversion.ListOptions) (map[string]map[cache.ObjectName]*api.Pod, error) {
	namespace := request.NamespaceValue(ctx)
	views, err1 := u.source.Look(ctx, namespace)
	session, err2 := u.source.session(ctx)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	shown, predicate := map[string]map[cache.ObjectName]*api.Pod{}, podregistry.MatchPod(view.Selectors(options))
	add := func(pod *api.Pod, name, cluster string) {
		if matches, _ := predicate.Matches(pod); !matches {
			return
		}
		if shown[cluster] == nil {
			shown[cluster] = map[cache.ObjectName]*api.Pod{}
		}
		shown[cluster][cache.NewObjectName(pod.Namespace, name)] = pod
	}
	pods, _ := views.List(view.Filter{Namespace: namespace, Matches: func(runtime.Object) bool { return true }})
	for _, pod := range pods {
		name, cluster, _ := podview.ParseName(pod.(*api.Pod).Name)
		add(pod.(*api.Pod), name, cluster)
	}
	copies := session.podCopies(namespace)
	slices.SortFunc(copies, func(a, b podview.Copy) int {
		return cmp.Or(cmp.Compare(a.Template.UID, b.Template.UID), cmp.Compare(a.Cluster, b.Cluster))
	})
	for _, c := range slices.CompactFunc(copies, func(a, b podview.Copy) bool { return a.Template.UID == b.Template.UID }) {
		template, err := u.source.templates.Get(request.WithNamespace(ctx, c.Namespace), c.Template.Name, &metav1.GetOptions{ResourceVersion: "0"})
		if err == nil {
			add(template.(*api.Pod), c.Template.Name, c.Cluster)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return shown, nil
}
