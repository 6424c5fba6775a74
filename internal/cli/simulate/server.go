package simulate

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/template"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// Hub is one user's connection to the fleet endpoint and to the host.
type Hub struct {
	fleet, host server
}

// Connect fails with one clear sentence if the user cannot use the fleet at all.
func Connect(ctx context.Context, h hubconfig.Hub) (*Hub, error) {
	if err := h.Check(ctx); err != nil {
		return nil, err
	}
	fleet, err := newServer(h.Fleet)
	if err != nil {
		return nil, err
	}
	if _, err := fleet.discovery.ServerGroups(); err != nil {
		return nil, fmt.Errorf("cannot use the fleet endpoint, which needs a ClusterRoleBinding to skein-user on the host: %w", err)
	}
	host, err := newServer(h.Host)
	return &Hub{fleet: fleet, host: host}, err
}

// DryRun returns a client of the fleet endpoint whose writes are checked strictly, and never stored.
func (h *Hub) DryRun(warnings rest.WarningHandler) (client.Client, error) {
	config := rest.CopyConfig(h.fleet.config)
	config.WarningHandler = warnings
	return client.New(config, client.Options{Mapper: h.fleet.RESTMapper(), DryRun: new(true), FieldValidation: metav1.FieldValidationStrict})
}

// Resolve finds the template that kubectl would take KIND/NAME, or KIND NAME, to mean.
func (h *Hub) Resolve(namespace string, args []string) (template.Key, error) {
	key, err := h.fleet.resolve(namespace, args)
	if err != nil {
		// A host object may be of a kind that only the host serves.
		if key, hostErr := h.host.resolve(namespace, args); hostErr == nil {
			return key, nil
		}
	}
	return key, err
}

// server is one API server. Its discovery is not cached on disk, where it would miss a new CRD.
type server struct {
	client.Client
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
}

func newServer(config *rest.Config) (server, error) {
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return server{}, err
	}
	s := server{config: config, discovery: memory.NewMemCacheClient(direct)}
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(s.discovery), s.discovery, nil)
	s.Client, err = client.New(config, client.Options{Scheme: skeinscheme.Scheme, Mapper: mapper})
	return s, err
}

func (s server) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(s.config), nil }
func (s server) ToRESTMapper() (meta.RESTMapper, error) { return s.RESTMapper(), nil }

func (s server) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return s.discovery, nil
}

func (s server) resolve(namespace string, args []string) (template.Key, error) {
	info, err := s.find(namespace, args)
	if err != nil {
		return template.Key{}, err
	}
	kind := info.Mapping.GroupVersionKind
	return template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: info.Namespace, Name: info.Name}, nil
}

func (s server) find(namespace string, args []string) (*resource.Info, error) {
	infos, err := resource.NewBuilder(s).Unstructured().NamespaceParam(namespace).
		ResourceTypeOrNameArgs(false, args...).RequireObject(false).Do().Infos()
	if err != nil {
		return nil, err
	}
	if len(infos) != 1 {
		return nil, fmt.Errorf("one template is needed, not %d", len(infos))
	}
	return infos[0], nil
}

// Fetch reads from any server the object that kubectl would take KIND/NAME, or KIND NAME, to mean.
func Fetch(config *rest.Config, namespace string, args []string) (*unstructured.Unstructured, error) {
	s, err := newServer(config)
	if err != nil {
		return nil, err
	}
	info, err := s.find(namespace, args)
	if err != nil {
		return nil, err
	}
	if err := info.Get(); err != nil {
		return nil, err
	}
	return info.Object.(*unstructured.Unstructured), nil
}

// list returns the items of the list that it fills, as their type or an interface of it.
func list[T runtime.Object](ctx context.Context, from server, empty client.ObjectList, options ...client.ListOption) (items []T, err error) {
	into := empty.DeepCopyObject().(client.ObjectList)
	if err := from.List(ctx, into, options...); err != nil {
		return nil, err
	}
	err = meta.EachListItem(into, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, err
}
