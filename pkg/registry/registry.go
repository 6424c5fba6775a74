// Package registry assembles the storage of Skein's own API groups, ready to install in a generic API server.
// It reaches etcd only through the options that it is given, and imports no client.
package registry

import (
	"context"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"

	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/registry/apps/rebalancer"
	"github.com/skein-dev/skein/pkg/registry/autoscaling/cronfederatedhpa"
	"github.com/skein-dev/skein/pkg/registry/autoscaling/federatedhpa"
	"github.com/skein-dev/skein/pkg/registry/cluster/cluster"
	"github.com/skein-dev/skein/pkg/registry/config/customization"
	"github.com/skein-dev/skein/pkg/registry/config/webhookconfiguration"
	"github.com/skein-dev/skein/pkg/registry/fleet/fleet"
	"github.com/skein-dev/skein/pkg/registry/fleet/rolloutpolicy"
	"github.com/skein-dev/skein/pkg/registry/fleet/snapshot"
	"github.com/skein-dev/skein/pkg/registry/fleet/tenant"
	"github.com/skein-dev/skein/pkg/registry/networking/multiclusteringress"
	"github.com/skein-dev/skein/pkg/registry/networking/multiclusterservice"
	"github.com/skein-dev/skein/pkg/registry/policy/overridepolicy"
	"github.com/skein-dev/skein/pkg/registry/policy/propagationpolicy"
	"github.com/skein-dev/skein/pkg/registry/policy/quota"
	"github.com/skein-dev/skein/pkg/registry/policy/taintpolicy"
	"github.com/skein-dev/skein/pkg/registry/remedy/remedy"
	"github.com/skein-dev/skein/pkg/registry/search/resourceregistry"
	"github.com/skein-dev/skein/pkg/registry/work/binding"
	"github.com/skein-dev/skein/pkg/registry/work/work"
)

const fleets = "fleets"

// An opener returns the storage of one package's resources, by path.
type opener func(*runtime.Scheme, generic.RESTOptionsGetter) (map[string]rest.Storage, error)

// served lists the versions of one group next to each other.
var served = []struct {
	version  schema.GroupVersion
	storages []opener
}{
	{appsv1alpha1.SchemeGroupVersion, []opener{rebalancer.NewStorage}},
	{autoscalingv1alpha1.SchemeGroupVersion, []opener{federatedhpa.NewStorage, cronfederatedhpa.NewStorage}},
	{clusterv1alpha1.SchemeGroupVersion, []opener{cluster.NewStorage}},
	{configv1alpha1.SchemeGroupVersion, []opener{customization.NewStorage, webhookconfiguration.NewStorage}},
	{fleetv1alpha1.SchemeGroupVersion, []opener{fleet.NewStorage, rolloutpolicy.NewStorage, snapshot.NewStorage, tenant.NewStorage}},
	{networkingv1alpha1.SchemeGroupVersion, []opener{multiclusteringress.NewStorage, multiclusterservice.NewStorage}},
	{policyv1alpha1.SchemeGroupVersion, []opener{propagationpolicy.NewStorage, overridepolicy.NewStorage, taintpolicy.NewStorage, quota.NewStorage}},
	{remedyv1alpha1.SchemeGroupVersion, []opener{remedy.NewStorage}},
	{searchv1alpha1.SchemeGroupVersion, []opener{resourceregistry.NewStorage}},
	{workv1alpha1.SchemeGroupVersion, []opener{work.NewStorage}},
	{workv1alpha2.SchemeGroupVersion, []opener{binding.NewStorage}},
}

// APIGroups opens one store for each resource. Call it once, with a scheme from NewScheme: the result can be
// installed in several servers. The getter says where etcd is and how values are encrypted; the key of a resource
// (GROUP/RESOURCE, after the getter's prefix) and its encoding (JSON) are not the getter's to choose.
func APIGroups(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) ([]*genericapiserver.APIGroupInfo, error) {
	var groups []*genericapiserver.APIGroupInfo
	for i, kinds := range served {
		paths := map[string]rest.Storage{}
		for _, open := range kinds.storages {
			storage, err := open(scheme, getter)
			if err != nil {
				return nil, err
			}
			maps.Copy(paths, storage)
		}
		if i == 0 || served[i-1].version.Group != kinds.version.Group {
			groups = append(groups, newGroup(scheme, kinds.version.Group))
		}
		groups[len(groups)-1].VersionedResourcesStorageMap[kinds.version.Version] = paths
	}
	return groups, nil
}

func newGroup(scheme *runtime.Scheme, name string) *genericapiserver.APIGroupInfo {
	group := genericapiserver.NewDefaultAPIGroupInfo(name, scheme, metav1.ParameterCodec, serializer.NewCodecFactory(scheme))
	group.NegotiatedSerializer = withoutProtobuf{group.NegotiatedSerializer}
	return &group
}

// EnsureFleet stores the default Fleet on a server's first start, and returns its UID on every start.
func EnsureFleet(ctx context.Context, groups []*genericapiserver.APIGroupInfo) (types.UID, error) {
	storage, err := fleetStorageOf(groups)
	if err != nil {
		return "", err
	}
	return storage.Ensure(ctx)
}

// HoldFleet puts the default Fleet on hold, before a server that has been restored serves anything.
func HoldFleet(ctx context.Context, groups []*genericapiserver.APIGroupInfo) error {
	storage, err := fleetStorageOf(groups)
	if err != nil {
		return err
	}
	return storage.Hold(ctx)
}

func fleetStorageOf(groups []*genericapiserver.APIGroupInfo) (*fleet.Storage, error) {
	if storage, ok := StorageOf(groups, fleetv1alpha1.SchemeGroupVersion.WithResource(fleets)).(*fleet.Storage); ok {
		return storage, nil
	}
	return nil, errors.New("no group stores fleets: pass the result of APIGroups")
}

// StorageOf returns the storage of one of the resources that APIGroups serves.
func StorageOf(groups []*genericapiserver.APIGroupInfo, resource schema.GroupVersionResource) rest.Storage {
	for _, group := range groups {
		if group.PrioritizedVersions[0].Group == resource.Group {
			return group.VersionedResourcesStorageMap[resource.Version][resource.Resource]
		}
	}
	return nil
}
