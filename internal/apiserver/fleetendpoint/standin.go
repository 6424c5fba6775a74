package fleetendpoint

import (
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
)

// KubernetesGroups builds the endpoint's stores of Kubernetes' kinds, the core group's first, for a server that stands in for a cluster.
func KubernetesGroups(store Store, rights authorizer.Authorizer, loopback kubernetes.Interface) ([]*genericapiserver.APIGroupInfo, error) {
	if err := acceptWhatMembersMay(); err != nil {
		return nil, err
	}
	return Config{Store: store, Authorizer: rights, Host: loopback}.builtinGroups(loopback)
}
