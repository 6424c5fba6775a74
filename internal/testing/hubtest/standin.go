package hubtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	servercompatibility "k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/compatibility"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	kubeopenapi "k8s.io/kubernetes/pkg/generated/openapi"
	kubeletclient "k8s.io/kubernetes/pkg/kubelet/client"
	nodestore "k8s.io/kubernetes/pkg/registry/core/node/storage"

	"github.com/skein-dev/skein/internal/apiserver/fleetendpoint"
	"github.com/skein-dev/skein/internal/controller/namespace/housekeeping"
	"github.com/skein-dev/skein/internal/storage"
	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
)

// admin makes every request.
var admin = user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup}}

// fixedKey is a key of zeros, since the store takes no configuration that leaves Secrets plain.
const fixedKey = `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: test, secret: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=}]}}]}]`

// startStandIn begins to start a server that stands in for a cluster, and returns what waits for it.
func (h *Hub) startStandIn(name string) (await func() *Server) {
	h.t.Helper()
	listener, config := h.listen()
	config.BearerToken = rand.Text()
	certPEM, err1 := os.ReadFile(h.path("server.crt"))
	keyPEM, err2 := os.ReadFile(h.path("server.key"))
	h.must(errors.Join(err1, err2))
	cert, err := dynamiccertificates.NewStaticCertKeyContent("serving-cert", certPEM, keyPEM)
	h.must(err)
	serving := &genericapiserver.SecureServingInfo{Listener: listener, Cert: cert, HTTP2MaxStreamsPerConnection: 1000}
	process := h.run(context.Background(), "the stand-in for "+name, func(ctx context.Context) error {
		return runStandIn(ctx, h.path("cluster-"+name), serving, config)
	})
	// Kubernetes ends the process if a server is stopped amid its post-start hooks.
	ready := sync.OnceValue(func() error { return process.awaitReady(config) })
	h.stopServers = append(h.stopServers, func() { _ = ready(); process.stop() })

	return func() *Server {
		h.t.Helper()
		h.must(ready())
		s := testclient.New(h.t, name, config)
		s.Create("{apiVersion: v1, kind: Namespace, metadata: {name: default}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}")
		controllers := h.run(context.Background(), "the controllers of "+name, func(ctx context.Context) error {
			return housekeeping.Run(ctx, config, func(schema.GroupVersionKind, metav1.Object, bool) {})
		})
		h.stopClients = append(h.stopClients, controllers.stop)
		return s
	}
}

// runStandIn serves a cluster's objects from dir until ctx ends. self is the administrator's way to it.
func runStandIn(ctx context.Context, dir string, serving *genericapiserver.SecureServingInfo, self *rest.Config) (err error) {
	etcd, err := storage.StartEmbedded(ctx, dir, 1<<30)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, etcd.Close()) }()
	encryption := filepath.Join(dir, "encryption.yaml")
	if err := os.WriteFile(encryption, []byte(fixedKey), 0o600); err != nil {
		return err
	}
	store, err := etcd.Open(ctx, encryption, nil)
	if err != nil {
		return err
	}
	defer store.Close()
	server, err := newStandIn(store, serving, self)
	if err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(ctx)
}

// newStandIn differs from the fleet endpoint in having nodes and Kubernetes' rules for namespaces,
// and in lacking Skein's kinds, its admission and the OpenAPI documents.
func newStandIn(store *storage.Store, serving *genericapiserver.SecureServingInfo, self *rest.Config) (*genericapiserver.GenericAPIServer, error) {
	loopback, err := kubernetes.NewForConfig(self)
	if err != nil {
		return nil, err
	}
	namespaces, err := lifecycle.NewLifecycle(sets.New(metav1.NamespaceDefault, metav1.NamespaceSystem))
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(loopback, 0)
	namespaces.SetExternalKubeClientSet(loopback)
	namespaces.SetExternalKubeInformerFactory(factory)

	config := genericapiserver.NewRecommendedConfig(legacyscheme.Codecs)
	config.SharedInformerFactory, config.AdmissionControl = factory, namespaces
	config.EffectiveVersion = released{servercompatibility.DefaultBuildEffectiveVersion()}
	config.SecureServing, config.ExternalAddress, config.LoopbackClientConfig = serving, serving.Listener.Addr().String(), rest.CopyConfig(self)
	config.Authentication.Authenticator = authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{self.BearerToken: &admin}, nil)
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	config.ShutdownWatchTerminationGracePeriod = time.Second
	config.MergedResourceConfig = extensionsserver.DefaultAPIResourceConfigSource()
	config.RESTOptionsGetter = store.Options(extensionsserver.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion))
	namer := openapi.NewDefinitionNamer(legacyscheme.Scheme, extensionsserver.Scheme, aggregatorscheme.Scheme)
	config.OpenAPIV3Config, config.SkipOpenAPIInstallation = genericapiserver.DefaultOpenAPIV3Config(kubeopenapi.GetOpenAPIDefinitions, namer), true

	groups, err := fleetendpoint.KubernetesGroups(store, config.Authorization.Authorizer, loopback)
	if err != nil {
		return nil, err
	}
	nodes, err := nodestore.NewStorage(store.Options(legacyscheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion)), kubeletclient.KubeletClientConfig{}, nil)
	if err != nil {
		return nil, err
	}
	core := groups[0].VersionedResourcesStorageMap["v1"]
	core["nodes"], core["nodes/status"] = nodes.Node, nodes.Status

	completed := (&extensionsserver.Config{
		GenericConfig: config,
		ExtraConfig:   extensionsserver.ExtraConfig{CRDRESTOptionsGetter: store.Options(unstructured.UnstructuredJSONScheme), MasterCount: 1},
	}).Complete()
	completed.GenericConfig.EnableDiscovery = true
	extensions, err := completed.New(genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	server := extensions.GenericAPIServer
	return server, errors.Join(
		server.InstallLegacyAPIGroup(genericapiserver.DefaultLegacyAPIPrefix, groups[0]),
		server.InstallAPIGroups(groups[1:]...),
		server.AddPostStartHook("storage-readiness", server.StorageReadinessHook.Hook),
	)
}

// released reports the version of Kubernetes' libraries, where an unstamped build would say v0.0.0-master.
type released struct{ compatibility.EffectiveVersion }

func (v released) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion = fmt.Sprintf("v%d.%d.0", v.BinaryVersion().Major(), v.BinaryVersion().Minor())
	return info
}
