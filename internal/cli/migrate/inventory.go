package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var (
	clusterKind = clusterv1alpha1.SchemeGroupVersion.WithKind("Cluster")
	policyKind  = policyv1alpha1.SchemeGroupVersion.WithKind("PropagationPolicy")
	bindingKind = workv1alpha2.SchemeGroupVersion.WithKind("ResourceBinding")
	workKind    = workv1alpha1.SchemeGroupVersion.WithKind("Work")
)

// Inventory is the objects that a control plane stores, each kind in its preferred version.
type Inventory map[template.Key]*unstructured.Unstructured

func (v Inventory) keys() []template.Key {
	return slices.SortedFunc(maps.Keys(v), template.Key.Compare)
}

// server is Karmada's API server, or the fleet endpoint.
type server struct {
	dynamic.Interface
	apis *apicatalog.APIs
}

func connect(ctx context.Context, config *rest.Config) (server, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	client, err1 := dynamic.NewForConfig(config)
	discoverer, err2 := discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(err1, err2); err != nil {
		return server{}, err
	}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, discoverer)
	if _, partial := discovery.GroupDiscoveryFailedErrorGroups(err); partial {
		return server{}, fmt.Errorf("some APIs do not answer, so what they store is unknown: mend or delete their APIServices: %w", err)
	}
	return server{client, apicatalog.NewAPIs(groups, lists, nil)}, hubconfig.Cause(err)
}

// connectToKarmada returns a server to which nothing can be written.
func connectToKarmada(ctx context.Context, config *rest.Config) (server, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	s, err := connect(ctx, config)
	if err != nil {
		return s, err
	}
	if slices.ContainsFunc(s.apis.All(), func(r apicatalog.Resource) bool { return r.Group == fleetv1alpha1.GroupName }) {
		return s, errors.New("it is Skein, not Karmada: give Karmada's kubeconfig there, and the fleet's with --kubeconfig")
	}
	for _, kind := range []schema.GroupVersionKind{clusterKind, policyKind, bindingKind, workKind} {
		if _, served := s.apis.Find(kind); !served {
			return s, fmt.Errorf("it is not Karmada, for it serves no %s in %s: choose karmada-apiserver's context with --from-context", kind.Kind, kind.GroupVersion())
		}
	}
	return s, nil
}

// readOnly is a transport that refuses anything but GET.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("refusing to %s: the source is only read", request.Method)
	}
	return r.next.RoundTrip(request)
}

// read lists every stored kind that is wanted. It fails if any list does, so that an unread kind is never taken to be empty.
func (s server) read(ctx context.Context, wanted func(schema.GroupKind) bool) (Inventory, error) {
	inventory := Inventory{}
	for _, resource := range s.apis.Preferred() {
		kind := resource.GroupVersionKind().GroupKind()
		if !resource.Stored || isEvent(kind) || !wanted(kind) {
			continue
		}
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return s.Resource(resource.GroupVersionResource).List(ctx, options)
		})
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			obj := item.(*unstructured.Unstructured)
			inventory[template.KeyOf(obj)] = obj
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
	}
	return inventory, nil
}

func isEvent(kind schema.GroupKind) bool {
	return kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
}

func isBinding(kind schema.GroupKind) bool {
	return kind.Group == bindingKind.Group && kind != workKind.GroupKind()
}
