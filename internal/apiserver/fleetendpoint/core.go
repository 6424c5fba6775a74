package fleetendpoint

import (
	"errors"
	"maps"

	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	endpointsstore "k8s.io/kubernetes/pkg/registry/core/endpoint/storage"
	limitrangestore "k8s.io/kubernetes/pkg/registry/core/limitrange/storage"
	volumestore "k8s.io/kubernetes/pkg/registry/core/persistentvolume/storage"
	claimstore "k8s.io/kubernetes/pkg/registry/core/persistentvolumeclaim/storage"
	podstore "k8s.io/kubernetes/pkg/registry/core/pod/storage"
	podtemplatestore "k8s.io/kubernetes/pkg/registry/core/podtemplate/storage"
	controllerstore "k8s.io/kubernetes/pkg/registry/core/replicationcontroller/storage"
	corerest "k8s.io/kubernetes/pkg/registry/core/rest"
)

// coreProvider adds workloads' kinds to the core group of a control plane without nodes.
// Kubernetes' own provider for them would also allocate addresses and dial kubelets.
type coreProvider struct{}

func (coreProvider) NewRESTStorage(served serverstorage.APIResourceConfigSource, options generic.RESTOptionsGetter) (genericapiserver.APIGroupInfo, error) {
	group, genericErr := (&corerest.GenericConfig{EventTTL: eventTTL}).NewRESTStorage(served, options)
	endpoints, endpointsErr := endpointsstore.NewREST(options)
	limitRanges, limitRangesErr := limitrangestore.NewREST(options)
	volumes, volumeStatus, volumesErr := volumestore.NewREST(options)
	claims, claimStatus, claimsErr := claimstore.NewREST(options)
	pods, podsErr := podstore.NewStorage(options, nil, nil, nil, nil)
	podTemplates, podTemplatesErr := podtemplatestore.NewREST(options)
	controllers, controllersErr := controllerstore.NewStorage(options)
	services, serviceStatus, servicesErr := newServiceStores(options)
	if err := errors.Join(genericErr, endpointsErr, limitRangesErr, volumesErr, claimsErr, podsErr, podTemplatesErr, controllersErr, servicesErr); err != nil {
		return group, err
	}

	// Disable graceful deletion: a Pod with a nodeName would wait for a kubelet for ever.
	pods.Pod.DeleteStrategy = struct{ rest.RESTDeleteStrategy }{pods.Pod.DeleteStrategy}
	pods.Pod.TableConvertor = podTable{pods.Pod.TableConvertor}

	maps.Copy(group.VersionedResourcesStorageMap["v1"], map[string]rest.Storage{
		"endpoints":                     endpoints,
		"limitranges":                   limitRanges,
		"persistentvolumeclaims":        claims,
		"persistentvolumeclaims/status": claimStatus,
		"persistentvolumes":             volumes,
		"persistentvolumes/status":      volumeStatus,
		"pods":                          pods.Pod,
		"pods/status":                   pods.Status,
		"podtemplates":                  podTemplates,
		"replicationcontrollers":        controllers.Controller,
		"replicationcontrollers/scale":  controllers.Scale,
		"replicationcontrollers/status": controllers.Status,
		"services":                      services,
		"services/status":               serviceStatus,
	})
	return group, nil
}
