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

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/jsoncodec"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/pending"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// syncTimeout is how long a caller waits for the first list of a kind.
const syncTimeout = 10 * time.Second

const maxRefusals = 4096

// Ref locates an object in a member.
type Ref struct {
	apicatalog.Resource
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
	address  memberconfig.Address
	events   *Events
	typed    *kubernetes.Clientset
	dynamic  dynamic.Interface
	metadata metadata.Interface
	catalog  *apicatalog.Catalog
	// refusals caches the errors of refused adoptions, so that a retry sends no dry run until the object or its manifest changes.
	refusals *lru.Cache

	// lifetime ends when the connection is closed, which stops the informers.
	lifetime context.Context
	close    context.CancelFunc

	watchLeftClaims sync.Once

	mu       sync.Mutex
	copies   map[apicatalog.Resource]*copies
	slices   map[types.NamespacedName]*sliceWatch
	capacity *capacityCache
}

// copies is the informer of Skein's objects of one kind.
type copies struct {
	*informer.Informer[*CachedCopy]
	stop context.CancelFunc
}

func (p *Pool) connect(ctx context.Context, name string, address memberconfig.Address) (*Member, error) {
	config, err := address.Config()
	if err != nil {
		return nil, err
	}
	if p.guard != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return p.guard(name, next) })
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the credential cannot be used: %w", err)
	}
	m := &Member{name: name, fleet: p.fleet, address: address, events: &p.Events, copies: map[apicatalog.Resource]*copies{}}
	m.slices, m.refusals = map[types.NamespacedName]*sliceWatch{}, lru.New(maxRefusals)
	if m.dynamic, err = jsoncodec.Dynamic(config, client); err != nil {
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
	m.typed, m.catalog = typed, apicatalog.New(typed.DiscoveryClient, m.metadata)
	m.lifetime, m.close = context.WithCancel(ctx)
	go m.catalog.Run(m.lifetime, m.apisChanged)
	return m, nil
}

// APIs returns the APIs that the member serves, or nil until discovery has finished.
func (m *Member) APIs() *apicatalog.APIs { return m.catalog.APIs() }

func (m *Member) apisChanged() {
	m.mu.Lock()
	for resource, kind := range m.copies {
		if served, _ := m.APIs().Find(resource.GroupVersionKind()); served != resource && m.APIs().Knows(resource.Group) {
			kind.stop()
			delete(m.copies, resource)
		}
	}
	m.mu.Unlock()
	m.events.apisChanged(m.name)
}

// Locate returns the Ref of an object in the member. The error wraps ErrNotServed if the member does not serve the kind.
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

// Copy returns the object at ref from the cache, which has only objects with the fleet's label, or nil. If the first list of the
// kind takes longer than syncTimeout, the error wraps pending.Err.
func (m *Member) Copy(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	kind := m.watch(ref.Resource)
	if !kind.Synced() {
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		switch err := kind.AwaitSync(ctx); {
		case err != nil && !kind.Failing():
			return nil, fmt.Errorf("%w: %s is still listing its %s", pending.Err, m.name, ref.GroupResource())
		case err != nil:
			return nil, fmt.Errorf("%s does not list its %s: check that it answers, and lets Skein list them", m.name, ref.GroupResource())
		}
	}
	return kind.Get(ref.Namespace, ref.Name).Object(), nil
}

func (m *Member) watch(resource apicatalog.Resource) *copies {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kind := m.copies[resource]; kind != nil {
		return kind
	}
	kind := m.startWatch(resource, metav1.ListOptions{LabelSelector: labels.Set{fleetv1alpha1.FleetLabel: string(m.fleet)}.String()})
	m.copies[resource] = kind
	return kind
}

// startWatch passes the changes of some objects to the OnCopy handlers.
func (m *Member) startWatch(resource apicatalog.Resource, marked metav1.ListOptions) *copies {
	ctx, stop := context.WithCancel(m.lifetime)
	kind := &copies{stop: stop, Informer: informer.New[*CachedCopy](
		informer.Reduced(informer.From(m.dynamic.Resource(resource.GroupVersionResource), &unstructured.Unstructured{}, marked), newCachedCopy))}
	kind.Subscribe(func(change informer.Change[*CachedCopy]) {
		if !change.Replay { // whoever started the informer is waiting to read it
			m.events.copyChanged(m.name, change)
		}
	})
	kind.OnRelist(func() { m.events.relisted(m.name, resource.GroupVersionKind().GroupKind()) })
	go kind.Run(ctx)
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

// fetch reads the object at ref from the member itself, whether or not it has the fleet's label. It returns nil if there is none.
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

// owns reports whether live is Skein's: it has the fleet's label, has the UID that an earlier apply returned, or was set aside by
// this fleet.
func (m *Member) owns(live *unstructured.Unstructured, placed types.UID) bool {
	return live.GetUID() == placed || live.GetLabels()[fleetv1alpha1.FleetLabel] == string(m.fleet) ||
		live.GetAnnotations()[setAsideAnnotation] == string(m.fleet)
}
