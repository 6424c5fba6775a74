package member

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/skein-dev/skein/internal/catalog"
	"github.com/skein-dev/skein/internal/kinds"
	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/wire"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// syncLimit is how long a caller waits for the first list of a kind.
const syncLimit = 10 * time.Second

const maxRefusals = 4096

// Ref locates an object in a member.
type Ref struct {
	catalog.Resource
	Namespace, Name string
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Member is the connection to one cluster.
type Member struct {
	name     string
	fleet    types.UID
	address  Address
	events   *Events
	typed    *kubernetes.Clientset
	dynamic  dynamic.Interface
	metadata metadata.Interface
	catalog  *catalog.Catalog
	// refusals holds the errors of refused adoptions, so that waiting on one sends no dry runs.
	refusals *lru.Cache

	// life ends when the connection is closed, and the informers with it.
	life  context.Context
	close context.CancelFunc

	mu     sync.Mutex
	copies map[catalog.Resource]*copies
	slices map[types.NamespacedName]*sliceWatch
	stock  *stock
}

// copies are Skein's objects of one kind.
type copies struct {
	*mirror.Mirror[*unstructured.Unstructured]
	stop context.CancelFunc
}

func (p *Pool) connect(ctx context.Context, name string, address Address) (*Member, error) {
	config, err := address.Config()
	if err != nil {
		return nil, err
	}
	if p.Guard != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return p.Guard(name, next) })
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the credential cannot be used: %w", err)
	}
	m := &Member{name: name, fleet: p.fleet, address: address, events: &p.Events, copies: map[catalog.Resource]*copies{}}
	m.slices, m.refusals = map[types.NamespacedName]*sliceWatch{}, lru.New(maxRefusals)
	if m.dynamic, err = wire.Dynamic(config, client); err != nil {
		return nil, err
	}
	if m.metadata, err = metadata.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	typed, err := kubernetes.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	m.typed, m.catalog = typed, catalog.New(typed.DiscoveryClient, m.metadata)
	m.life, m.close = context.WithCancel(ctx)
	go m.catalog.Run(m.life, m.apisChanged)
	return m, nil
}

// APIs returns what the member serves, or nil if it has not said yet.
func (m *Member) APIs() *catalog.APIs { return m.catalog.APIs() }

func (m *Member) apisChanged() {
	m.mu.Lock()
	for resource, kind := range m.copies {
		if served, _ := m.APIs().Find(resource.GroupVersionKind()); served != resource && m.APIs().Knows(resource.Group) {
			kind.stop()
			delete(m.copies, resource)
		}
	}
	m.mu.Unlock()
	m.events.apis(m.name)
}

// Locate returns where the member keeps an object. The error wraps ErrNotServed if it keeps none of that kind.
func (m *Member) Locate(kind schema.GroupVersionKind, namespace, name string) (Ref, error) {
	apis := m.APIs()
	resource, found := apis.Find(kind)
	switch {
	case !found && !apis.Knows(kind.Group):
		return Ref{}, fmt.Errorf("%s has not said whether it serves %s", m.name, kind.GroupKind())
	case !found:
		return Ref{}, fmt.Errorf("%s %s is %w by %s: propagate or install its CRD there", kind.GroupVersion(), kind.Kind, ErrNotServed, m.name)
	case !resource.Namespaced:
		namespace = ""
	}
	return Ref{Resource: resource, Namespace: namespace, Name: name}, nil
}

// Copy returns the object at ref from the cache if it bears Skein's mark, and otherwise nil.
// While a long first list is on its way, the error wraps kinds.ErrPending.
func (m *Member) Copy(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	kind := m.watch(ref.Resource)
	if !kind.Synced() {
		ctx, cancel := context.WithTimeout(ctx, syncLimit)
		defer cancel()
		switch err := kind.AwaitSync(ctx); {
		case err != nil && !kind.Failing():
			return nil, fmt.Errorf("%w: %s is still listing its %s", kinds.ErrPending, m.name, ref.GroupResource())
		case err != nil:
			return nil, fmt.Errorf("%s does not list its %s: check that it answers, and lets Skein list them", m.name, ref.GroupResource())
		}
	}
	return kind.Get(ref.Namespace, ref.Name), nil
}

func (m *Member) watch(resource catalog.Resource) *copies {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kind := m.copies[resource]; kind != nil {
		return kind
	}
	marked := metav1.ListOptions{LabelSelector: labels.Set{fleetv1alpha1.FleetLabel: string(m.fleet)}.String()}
	ctx, stop := context.WithCancel(m.life)
	kind := &copies{stop: stop, Mirror: mirror.New[*unstructured.Unstructured](
		mirror.From(m.dynamic.Resource(resource.GroupVersionResource), &unstructured.Unstructured{}, marked))}
	kind.Subscribe(func(change mirror.Change[*unstructured.Unstructured]) {
		if !change.Replay { // whoever started the informer is waiting to read it
			m.events.copy(m.name, change)
		}
	})
	go kind.Run(ctx)
	m.copies[resource] = kind
	return kind
}

func (m *Member) listing() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, kind := range m.copies {
		if !kind.Synced() {
			return true
		}
	}
	return false
}

// fetch reads the object at ref from the member itself, marked or not. It is nil if there is none.
func (m *Member) fetch(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	live, err := m.client(ref).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (m *Member) client(ref Ref) dynamic.ResourceInterface {
	return m.dynamic.Resource(ref.GroupVersionResource).Namespace(ref.Namespace)
}

// owns reports whether live is Skein's: it bears the mark, or is the very object that did.
func (m *Member) owns(live *unstructured.Unstructured, placed types.UID) bool {
	return live.GetUID() == placed || live.GetLabels()[fleetv1alpha1.FleetLabel] == string(m.fleet)
}
