package fleetendpoint

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/generic"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	kubeopenapi "k8s.io/kubernetes/pkg/generated/openapi"

	"github.com/skein-dev/skein/internal/apiserver/auditing"
	"github.com/skein-dev/skein/internal/apiserver/conversion"
	"github.com/skein-dev/skein/internal/apiserver/helmwait"
	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/teams"
	"github.com/skein-dev/skein/internal/apiserver/view"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// Config is what the fleet endpoint shares with the aggregated server.
type Config struct {
	// Aggregated is the completed configuration of the server that listens.
	Aggregated *genericapiserver.Config
	// Scheme and Groups are Skein's own kinds, which both servers serve from the same stores.
	Scheme *runtime.Scheme
	Groups []*genericapiserver.APIGroupInfo

	Store      Store
	Authorizer authorizer.Authorizer
	// Teams narrows the requests that Authorizer allows only by a Tenant.
	Teams *teams.Teams
	Host  kubernetes.Interface
	// Members has the pods that the endpoint shows.
	Members *members.Pool
	// Routes are more paths to serve, which are authorized as non-resource URLs.
	Routes map[string]http.Handler
}

// Store says how the resources that a codec encodes are kept.
type Store interface {
	Options(runtime.Codec) generic.RESTOptionsGetter
}

// Server is the fleet endpoint.
type Server struct {
	generic  *genericapiserver.GenericAPIServer
	run      func(context.Context) error
	loopback kubernetes.Interface
	// authorizing is the handler without the filters that come before authorization.
	authorizing http.Handler
}

// Loopback returns the aggregated server's privileged client configuration, pointed at the fleet endpoint.
func Loopback(aggregated *rest.Config) *rest.Config {
	config := rest.CopyConfig(aggregated)
	config.Host += fleetv1alpha1.ProxyPath
	return config
}

// New assembles the endpoint around Kubernetes' CRD server. With that as a delegate instead,
// custom resources would be missing from the OpenAPI documents. Its watches of members end with ctx.
func New(ctx context.Context, c Config) (*Server, error) {
	if err := acceptWhatMembersMay(); err != nil {
		return nil, err
	}
	config := c.generic()
	loopback, err := kubernetes.NewForConfig(config.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	groups, err := c.builtinGroups(loopback)
	if err != nil {
		return nil, err
	}
	core, named := groups[0], slices.Concat(groups[1:], c.Groups)
	if err := countCopiesInTables(named); err != nil {
		return nil, err
	}
	metrics, err := c.addViews(ctx, groups)
	if err != nil {
		return nil, err
	}
	named = append(named, metrics)
	quiet := rest.CopyConfig(config.LoopbackClientConfig)
	quiet.WarningHandler = rest.NoWarnings{}
	objects, err := dynamic.NewForConfig(quiet)
	if err != nil {
		return nil, err
	}
	skein, err := versioned.NewForConfig(quiet)
	if err != nil {
		return nil, err
	}
	var authorizing http.Handler
	converted, chain, narrow := newOtherVersions(objects), config.BuildHandlerChainFunc, c.Teams.Narrow
	waits := helmwait.New(ctx, objects, skein, withViews(groups, metrics))
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		api = narrow(view.Hide(keepBody(converted.route(waits.Route(api)))))
		authorizing = filters.WithAuthorization(api, c.Authorization.Authorizer, c.Serializer)
		return chain(api, c)
	}
	config.AdmissionControl = admission.NewChainHandler(
		argoClusterAdd{admission.NewHandler(admission.Create)},
		newCRDGuard(named), converted, authorship{admission.NewHandler(admission.Create, admission.Update)}, c.Aggregated.AdmissionControl)

	versions := &writtenVersionOptions{
		RESTOptionsGetter: c.Store.Options(unstructured.UnstructuredJSONScheme), members: conversion.Members{Fleet: skein, Credentials: c.Host.CoreV1()},
	}
	resources := &initialStatusOptions{RESTOptionsGetter: versions}
	completed := (&extensionsserver.Config{
		GenericConfig: config,
		ExtraConfig:   extensionsserver.ExtraConfig{CRDRESTOptionsGetter: resources, MasterCount: 1},
	}).Complete()
	// Complete leaves discovery to an aggregator, and there is none in front of this server.
	completed.GenericConfig.EnableDiscovery = true
	openAPIV2 := config.OpenAPIConfig
	config.OpenAPIConfig = nil // or it is built at once
	extensions, err := completed.New(genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}

	crds := extensions.Informers.Apiextensions().V1().CustomResourceDefinitions()
	if err := crds.Informer().SetTransform(withoutConversion); err != nil {
		return nil, err
	}
	resources.crds, versions.crds, converted.crds = crds.Lister(), crds.Lister(), crds.Lister()

	server := extensions.GenericAPIServer
	if err := server.InstallLegacyAPIGroup(genericapiserver.DefaultLegacyAPIPrefix, core); err != nil {
		return nil, err
	}
	if err := server.InstallAPIGroups(named...); err != nil {
		return nil, err
	}
	for path, handler := range c.Routes {
		server.Handler.NonGoRestfulMux.Handle(path, handler)
	}
	rankAboveCRDs(server.AggregatedDiscoveryGroupManager, named)
	if err := listCRDGroups(server.DiscoveryGroupManager, crds); err != nil {
		return nil, err
	}
	// A cold watch cache answers 429.
	if err := server.AddPostStartHook("storage-readiness", server.StorageReadinessHook.Hook); err != nil {
		return nil, err
	}
	serveOpenAPIV2(server, openAPIV2)
	release := keepOpenAPIV3AsText(server, config.OpenAPIV3Config)
	prepared := server.PrepareRun()
	release()
	return &Server{generic: server, run: prepared.RunWithContext, loopback: loopback, authorizing: authorizing}, nil
}

func (c Config) generic() *genericapiserver.RecommendedConfig {
	config := genericapiserver.NewRecommendedConfig(legacyscheme.Codecs)
	config.EffectiveVersion = releasedVersion{c.Aggregated.EffectiveVersion}
	config.ExternalAddress = c.Aggregated.ExternalAddress
	config.LoopbackClientConfig = Loopback(c.Aggregated.LoopbackClientConfig)
	config.Authentication = c.Aggregated.Authentication
	config.Authorization.Authorizer = c.Authorizer
	auditing.Share(c.Aggregated, &config.Config)
	config.LongRunningFunc, config.BuildHandlerChainFunc = c.Aggregated.LongRunningFunc, c.Aggregated.BuildHandlerChainFunc
	config.MaxRequestBodyBytes = c.Aggregated.MaxRequestBodyBytes
	config.ShutdownWatchTerminationGracePeriod = c.Aggregated.ShutdownWatchTerminationGracePeriod
	config.MergedResourceConfig = extensionsserver.DefaultAPIResourceConfigSource()
	config.RESTOptionsGetter = c.Store.Options(protobufCodec(extensionsserver.Scheme, apiextensionsv1.SchemeGroupVersion))

	// The aggregated server runs these, and reports on the whole process.
	config.FlowControl = c.Aggregated.FlowControl
	config.StorageObjectCountTracker = c.Aggregated.StorageObjectCountTracker
	config.DisabledPostStartHooks.Insert("priority-and-fairness-config-consumer", "priority-and-fairness-filter", "storage-object-count-tracker-hook")
	// /metrics stays, since the host forwards no other path to them.
	config.EnableProfiling = false

	definitions := func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		all := kubeopenapi.GetOpenAPIDefinitions(ref)
		maps.Copy(all, c.Aggregated.OpenAPIConfig.GetDefinitions(ref))
		return all
	}
	namer := openapi.NewDefinitionNamer(legacyscheme.Scheme, extensionsserver.Scheme, aggregatorscheme.Scheme, c.Scheme)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(definitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(definitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Skein fleet", "Skein fleet"
	return config
}

// Mount sends requests under the endpoint's path to it, and the rest to aggregated. Requests must be routed before either
// handler chain runs: the aggregated server's chain would take a watch for a get, and end it after a minute.
func (s *Server) Mount(aggregated http.Handler) http.Handler {
	endpoint := http.StripPrefix(fleetv1alpha1.ProxyPath, s.generic.Handler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, fleetv1alpha1.ProxyPath+"/") {
			endpoint.ServeHTTP(w, r)
		} else {
			aggregated.ServeHTTP(w, r)
		}
	})
}

// Authorizing returns the endpoint for a request that has passed the aggregated server's filters. Its context must have the caller,
// and the RequestInfo of its path in the endpoint.
func (s *Server) Authorizing() http.Handler { return s.authorizing }

// Start is a post-start hook of the aggregated server. It runs the endpoint until that server stops, and returns once it is ready.
func (s *Server) Start(ctx genericapiserver.PostStartHookContext) error {
	failed := make(chan error, 1)
	// Without a listener to close, this returns only if it cannot start.
	go func() { failed <- s.run(ctx) }()

	for s.loopback.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() != nil {
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
			return nil
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// Destroy closes the endpoint's connections to etcd.
func (s *Server) Destroy() {
	s.generic.Destroy()
}
