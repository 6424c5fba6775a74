package fleetendpoint

import (
	"context"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	revisionstore "k8s.io/kubernetes/pkg/registry/apps/controllerrevision/storage"
	daemonsetstore "k8s.io/kubernetes/pkg/registry/apps/daemonset/storage"
	deploymentstore "k8s.io/kubernetes/pkg/registry/apps/deployment/storage"
	replicasetstore "k8s.io/kubernetes/pkg/registry/apps/replicaset/storage"
	statefulsetstore "k8s.io/kubernetes/pkg/registry/apps/statefulset/storage"
	eventstore "k8s.io/kubernetes/pkg/registry/core/event/storage"
	podstore "k8s.io/kubernetes/pkg/registry/core/pod/storage"

	"github.com/skein-dev/skein/internal/apiserver/pods"
	"github.com/skein-dev/skein/internal/apiserver/revisions"
	"github.com/skein-dev/skein/internal/apiserver/view"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry"
)

// histories are the workloads whose earlier pod templates are kept.
type histories struct{ deployments, statefulSets, daemonSets *revisions.Workloads }

func (c Config) keepHistories(groups []*genericapiserver.APIGroupInfo) (histories, error) {
	apps, options := pathsOf(groups, appsv1.GroupName), c.Store.Options(protobufCodec(legacyscheme.Scheme, storedVersion(appsv1.GroupName)))
	deployments, err1 := revisions.Keep(apps["deployments"].(*deploymentstore.REST).Store, options)
	statefulSets, err2 := revisions.Keep(apps["statefulsets"].(*statefulsetstore.REST).Store, options)
	daemonSets, err3 := revisions.Keep(apps["daemonsets"].(*daemonsetstore.REST).Store, options)
	return histories{deployments, statefulSets, daemonSets}, errors.Join(err1, err2, err3)
}

// addViews adds members' pods and workloads' revisions to Kubernetes' groups, and returns the group of the pods' metrics.
func (c Config) addViews(ctx context.Context, groups []*genericapiserver.APIGroupInfo) (*genericapiserver.APIGroupInfo, error) {
	h, err := c.keepHistories(groups)
	if err != nil {
		return nil, err
	}
	apps := pathsOf(groups, appsv1.GroupName)
	replicaSets, controllerRevisions := apps["replicasets"].(*replicasetstore.REST), apps["controllerrevisions"].(*revisionstore.REST)
	apps["replicasets"] = view.Merge(replicaSets, replicaSets.Store, revisions.NewSource(ctx, "replicasets", h.deployments))
	apps["controllerrevisions"] = view.Merge(controllerRevisions, controllerRevisions.Store, revisions.NewSource(ctx, "controllerrevisions", h.statefulSets, h.daemonSets))

	core := pathsOf(groups, corev1.GroupName)
	templates, works := core["pods"].(*podstore.REST), registry.StorageOf(c.Groups, workv1alpha1.SchemeGroupVersion.WithResource("works")).(view.Stored)
	source := pods.NewSource(ctx, c.Members, works, templates, h.deployments, c.Teams)
	core["pods"] = view.Merge(templates, templates.Store, source)
	core["events"] = pods.Events{REST: core["events"].(*eventstore.REST), Source: source}
	maps.Copy(core, source.Subresources())
	return source.MetricsGroup(), nil
}

// withViews returns the resources in which addViews serves views. metrics is what it returned.
func withViews(groups []*genericapiserver.APIGroupInfo, metrics *genericapiserver.APIGroupInfo) sets.Set[schema.GroupResource] {
	resources := sets.New[schema.GroupResource]()
	for _, group := range append(slices.Clip(groups), metrics) {
		version := group.PrioritizedVersions[0]
		for name, storage := range group.VersionedResourcesStorageMap[version.Version] {
			_, merged := storage.(*view.Storage)
			if _, events := storage.(pods.Events); merged || events || group == metrics {
				resources.Insert(version.WithResource(name).GroupResource())
			}
		}
	}
	return resources
}

// pathsOf returns the storages of one of Kubernetes' groups.
func pathsOf(groups []*genericapiserver.APIGroupInfo, name string) map[string]rest.Storage {
	i := slices.IndexFunc(groups, func(group *genericapiserver.APIGroupInfo) bool { return group.PrioritizedVersions[0].Group == name })
	return groups[i].VersionedResourcesStorageMap["v1"]
}
