package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/apiserver/admit"
	"github.com/skein-dev/skein/internal/apiserver/auditing"
	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/apiserver/fleetendpoint"
	"github.com/skein-dev/skein/internal/apiserver/history"
	"github.com/skein-dev/skein/internal/apiserver/proxy"
	"github.com/skein-dev/skein/internal/apiserver/teams"
	"github.com/skein-dev/skein/internal/apiserver/throttle"
	"github.com/skein-dev/skein/internal/kube/version"
	"github.com/skein-dev/skein/internal/kube/witness"
	"github.com/skein-dev/skein/internal/storage"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
	generatedopenapi "github.com/skein-dev/skein/pkg/generated/openapi"
	"github.com/skein-dev/skein/pkg/registry"
)

func (o *options) run(ctx context.Context) (err error) {
	host, err := connectToHost(ctx, o.kubeconfig)
	if err != nil {
		return err
	}
	var store *storage.Store
	if len(o.etcd.ServerList) > 0 {
		store, err = storage.Open(ctx, o.etcd, o.encryptionConfig, host.client.CoreV1(), o.permissions()...)
	} else {
		embedded, startErr := storage.StartEmbedded(ctx, o.dataDir, o.quota.Value())
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, embedded.Close()) }()
		store, err = embedded.Open(ctx, o.encryptionConfig, host.client.CoreV1(), o.permissions()...)
	}
	if err != nil {
		return err
	}
	defer store.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go store.Maintain(ctx)
	if o.memoryLimit > 0 {
		go store.KeepWithin(ctx, o.memoryLimit)
	}
	return o.serve(ctx, host, store)
}

// serve runs two servers over the same stores: the aggregated one, which listens, and the fleet endpoint inside it.
func (o *options) serve(ctx context.Context, host *host, store *storage.Store) (err error) {
	scheme := registry.NewScheme()
	config, err := o.config(scheme)
	if err != nil {
		return err
	}
	if err := auditing.Apply(o.audit, config); err != nil {
		return err
	}
	if o.certFile == "" {
		if err := host.certify(ctx, config); err != nil {
			return err
		}
	}
	if err := host.applyTo(ctx, config); err != nil {
		return err
	}
	if err := store.ApplyTo(config); err != nil {
		return err
	}
	// The registry brings its own encoding.
	groups, err := registry.APIGroups(scheme, store.Options(nil))
	if err != nil {
		return err
	}
	uid, err := registry.EnsureFleet(ctx, groups)
	if err != nil {
		return err
	}
	ctx, stopHistory, err := history.Keep(ctx, store, host.client.CoordinationV1(), uid)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopHistory()) }()
	if err := store.OnceRestored(ctx, func() error { return registry.HoldFleet(ctx, groups) }); err != nil {
		return err
	}

	addGuards(config, o.maxUserQPS) // first, so that it comes before the filters that are added later
	hostAuthorizer := config.Authorization.Authorizer
	pool, searcher, err := reachMembers(ctx, config, groups, host, store)
	if err != nil {
		return err
	}
	routes := operations{store: store, embedded: len(o.etcd.ServerList) == 0}.routes(config)
	fleetAuthorizer := authz.Fleet(hostAuthorizer)
	config.Authorization.Authorizer = authz.Aggregated(hostAuthorizer)
	directory, err := o.addAdmission(config, groups, host, hostAuthorizer, fleetAuthorizer, uid)
	if err != nil {
		return err
	}
	tenants := teams.New(ctx, directory, fleetAuthorizer, host.client.RbacV1())
	completed := config.Complete(nil)
	endpoint, err := fleetendpoint.New(ctx, fleetendpoint.Config{
		Aggregated: config, Scheme: scheme, Groups: groups, Store: fleetendpoint.Cascading(store), Authorizer: tenants.Authorizer(),
		Teams: tenants, Host: host.client, Members: pool, Routes: routes,
	})
	if err != nil {
		return err
	}
	defer endpoint.Destroy()
	searcher.Fleet = proxy.HideQuery(endpoint.Authorizing())

	agents, err := addActiveAgents(config)
	if err != nil {
		return err
	}
	discovery := newHostDiscovery(config.Serializer)
	config.AggregatedDiscoveryGroupManager = discovery
	chain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		return endpoint.Mount(chain(version.Announce(agents.Guard(pool.Tunnels.Route(discovery.serveUnaggregated(api)))), c))
	}
	server, err := completed.New("skein-apiserver", genericapiserver.NewEmptyDelegate())
	if err != nil {
		return err
	}
	if err := server.InstallAPIGroups(groups...); err != nil {
		return err
	}
	if err := server.AddPostStartHook("fleet-endpoint", endpoint.Start); err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(ctx)
}

// config returns the aggregated server's configuration, with its port open.
func (o *options) config(scheme *runtime.Scheme) (*genericapiserver.Config, error) {
	config := genericapiserver.NewConfig(serializer.NewCodecFactory(scheme))
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.MaxRequestBodyBytes = admit.MaxRequestBytes
	// Open watches would otherwise delay a shutdown for a minute.
	config.ShutdownWatchTerminationGracePeriod = 2 * time.Second

	namer := openapi.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(generatedopenapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(generatedopenapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Skein", "Skein"

	serving := genericoptions.NewSecureServingOptions()
	serving.BindAddress, serving.BindPort, serving.Listener = o.bindAddress, o.securePort, o.listener
	serving.ServerCert.CertKey = genericoptions.CertKey{CertFile: o.certFile, KeyFile: o.keyFile}
	// The host sends all its users' requests and watches over one connection.
	serving.HTTP2MaxStreamsPerConnection = 1000
	if err := serving.WithLoopback().ApplyToConfig(config); err != nil {
		return nil, fmt.Errorf("cannot serve HTTPS, check --secure-port and the --tls flags: %w", err)
	}
	config.LoopbackClientConfig.DisableCompression = true
	return config, nil
}

// addAdmission puts Skein's plugins around the host's. It returns their directory of Tenants.
func (o *options) addAdmission(
	config *genericapiserver.Config, groups []*genericapiserver.APIGroupInfo, host *host, hostAuthorizer, fleetAuthorizer authorizer.Authorizer, uid types.UID,
) (*teams.Directory, error) {
	loopback := fleetendpoint.Loopback(config.LoopbackClientConfig)
	kubeClient, kubeErr := kubernetes.NewForConfig(loopback)
	skeinClient, skeinErr := versioned.NewForConfig(loopback)
	metadataClient, metadataErr := metadata.NewForConfig(loopback)
	if err := errors.Join(kubeErr, skeinErr, metadataErr); err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(kubeClient, 0)
	directory := teams.NewDirectory(groups, factory.Core().V1().Namespaces().Lister())
	config.AdmissionControl = admit.New(admit.Config{
		Host:                 host.client,
		HostAuthorizer:       hostAuthorizer,
		HostAdmission:        config.AdmissionControl,
		AdmitTemplatesOnHost: o.admitTemplatesOnHost,
		Fleet:                kubeClient,
		Skein:                skeinClient,
		Metadata:             metadataClient,
		Namespaces:           factory.Core().V1().Namespaces().Lister(),
		Authorizer:           fleetAuthorizer,
		Tenants:              directory,
		FleetUID:             uid,
		WarningBudget:        o.warningBudget,
	})
	return directory, config.AddPostStartHook("fleet-namespaces", func(ctx genericapiserver.PostStartHookContext) error {
		createDefaultNamespace(ctx, kubeClient)
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done()) // Without its labels, a namespace would seem to be in no Tenant.
		installCRDs(ctx, metadataClient)
		return nil
	})
}

// addGuards limits the rate of requests and the nesting of their bodies. Both servers share the chain, so each user has one allowance.
func addGuards(config *genericapiserver.Config, perSecond int) {
	users, chain := throttle.New(perSecond, clock.RealClock{}), config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		return chain(users.Guard(admit.RefuseDeepBodies(witness.Announce(api))), c)
	}
}

// addActiveAgents returns the set of active agents, which is kept current while the server runs.
func addActiveAgents(config *genericapiserver.Config) (*authz.ActiveAgents, error) {
	client, err := versioned.NewForConfig(config.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	agents := authz.NewActiveAgents(client.ClusterV1alpha1().Clusters())
	return agents, config.AddPostStartHook("agent-roster", func(ctx genericapiserver.PostStartHookContext) error {
		go agents.Run(ctx)
		return nil
	})
}

// createDefaultNamespace tries until it succeeds or ctx ends, since creating its host namespace needs the host to be reachable.
func createDefaultNamespace(ctx context.Context, client kubernetes.Interface) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			klog.FromContext(ctx).Error(err, "Cannot create the fleet's namespace default yet")
			return false, nil
		}
		return true, nil
	})
}
