package inspect

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// clients is kubectl's RESTClientGetter for one member. The default namespace is that of the user's kubeconfig.
type clients struct {
	config     *rest.Config
	kubeconfig clientcmd.ClientConfig
	discovery  discovery.CachedDiscoveryInterface
}

func newFactory(config *rest.Config, kubeconfig clientcmd.ClientConfig) (cmdutil.Factory, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	// MatchVersionFlags adds the defaults that kubectl's commands expect of a configuration.
	return cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(clients{config, kubeconfig, memory.NewMemCacheClient(client)})), nil
}

func (c clients) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c clients) ToRawKubeConfigLoader() clientcmd.ClientConfig { return c.kubeconfig }

func (c clients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c clients) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(c.discovery), c.discovery, nil), nil
}
