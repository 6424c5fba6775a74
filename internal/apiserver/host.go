package apiserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/kube/servingcert"
)

const (
	hostTimeout = 10 * time.Second
	// denialTTL is short, so that a new RoleBinding works almost at once.
	denialTTL = time.Second
)

// host is the cluster that Skein extends.
type host struct {
	kubeconfig string
	client     kubernetes.Interface
	dynamic    dynamic.Interface
	registry   apiregistrationclient.ApiregistrationV1Interface
	// servesMutatingPolicies is false on older hosts, where that plugin would never sync and would refuse every write.
	servesMutatingPolicies bool
}

func connectToHost(ctx context.Context, kubeconfig string) (*host, error) {
	config, err := hostConfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig must name the host's kubeconfig: %w", err)
	}
	config.QPS = -1 // The host's flow control does this better.
	h := &host{kubeconfig: kubeconfig}
	if h.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("--kubeconfig is not usable: %w", err)
	}
	if h.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("--kubeconfig is not usable: %w", err)
	}
	if h.registry, err = apiregistrationclient.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("--kubeconfig is not usable: %w", err)
	}

	var served metav1.APIResourceList
	err = h.client.Discovery().RESTClient().Get().AbsPath("/apis", admissionregistrationv1.SchemeGroupVersion.String()).Timeout(hostTimeout).Do(ctx).Into(&served)
	if err != nil {
		return nil, fmt.Errorf("cannot use the host at %s, check --kubeconfig: %w", config.Host, err)
	}
	h.servesMutatingPolicies = slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "mutatingadmissionpolicies" })
	return h, nil
}

func hostConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		return rest.InClusterConfig()
	}
	return clientcmd.BuildConfigFromFlags("", kubeconfig)
}

// certify has the server use the certificate that is kept on the host, and renew it until ctx ends.
func (h *host) certify(ctx context.Context, config *genericapiserver.Config) error {
	keeper, err := servingcert.NewKeeper(ctx, h.client.CoreV1(), h.registry.APIServices(), clock.RealClock{})
	if err != nil {
		return err
	}
	config.SecureServing.Cert = keeper
	go keeper.Keep(ctx)
	return nil
}

// applyTo delegates authentication, authorization, admission and the settings of flow control to the host.
func (h *host) applyTo(ctx context.Context, config *genericapiserver.Config) error {
	authentication := genericoptions.NewDelegatingAuthenticationOptions()
	authentication.RemoteKubeConfigFile = h.kubeconfig
	if err := authentication.ApplyTo(&config.Authentication, config.SecureServing, config.OpenAPIConfig); err != nil {
		return err
	}
	if err := loadAuthorities(ctx, config); err != nil {
		return err
	}
	authorization := genericoptions.NewDelegatingAuthorizationOptions()
	authorization.RemoteKubeConfigFile, authorization.DenyCacheTTL = h.kubeconfig, denialTTL
	if err := authorization.ApplyTo(&config.Authorization); err != nil {
		return err
	}

	factory := informers.NewSharedInformerFactory(h.client, 0)
	if err := genericoptions.NewFeatureOptions().ApplyTo(config, h.client, factory); err != nil {
		return err
	}
	plugins := genericoptions.NewAdmissionOptions()
	plugins.DisablePlugins = []string{lifecycle.PluginName} // The namespaces that count are the fleet's.
	if !h.servesMutatingPolicies {
		plugins.DisablePlugins = append(plugins.DisablePlugins, mutatingpolicy.PluginName)
	}
	if err := plugins.ApplyTo(config, factory, h.client, h.dynamic, utilfeature.DefaultFeatureGate, config.EffectiveVersion); err != nil {
		return err
	}
	// Readiness waits for these informers once, and not for those that policies add later:
	// a policy whose parameters Skein may not read must not take the server down.
	return config.AddPostStartHook("host-informers", func(ctx genericapiserver.PostStartHookContext) error {
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
		return nil
	})
}

// loadAuthorities starts watching the host's client authorities now. The library would once it serves,
// and for a moment after each start would refuse the host's users, and its probes, as anonymous.
func loadAuthorities(ctx context.Context, config *genericapiserver.Config) error {
	authorities := config.SecureServing.ClientCA
	go authorities.(dynamiccertificates.ControllerRunner).Run(ctx, 1)
	// Without its Run method, so that it is not started again.
	config.SecureServing.ClientCA = struct {
		dynamiccertificates.CAContentProvider
	}{authorities}

	proxy := config.Authentication.RequestHeaderConfig.CAContentProvider
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, hostTimeout, true, func(context.Context) (bool, error) {
		return len(proxy.CurrentCABundleContent()) > 0, nil
	}); err != nil {
		return fmt.Errorf("the host publishes no authority for its proxy, enable its aggregation layer (--requestheader-client-ca-file): %w", err)
	}
	return nil
}
