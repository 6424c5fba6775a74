package member

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/kube/informer"
)

// sliceWatch is the EndpointSlices of one Service.
type sliceWatch struct {
	*informer.Informer[*discoveryv1.EndpointSlice]
	stop context.CancelFunc
}

// Slices returns a Service's EndpointSlices, or false if they have not been listed yet. The first call starts watching them. The
// OnSlices handlers are called after the first list, and after each change.
func (m *Member) Slices(service types.NamespacedName) ([]*discoveryv1.EndpointSlice, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.slices[service]
	if w == nil {
		w = m.watchSlices(service)
		m.slices[service] = w
	}
	synced := w.Synced()
	return w.List(service.Namespace), synced
}

func (m *Member) watchSlices(service types.NamespacedName) *sliceWatch {
	only := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	ctx, stop := context.WithCancel(m.lifetime)
	w := &sliceWatch{stop: stop, Informer: informer.New[*discoveryv1.EndpointSlice](
		informer.From(m.typed.DiscoveryV1().EndpointSlices(service.Namespace), &discoveryv1.EndpointSlice{}, only))}
	changed := func() {
		for handle := range m.events.onSlices.All {
			handle(m.name, service)
		}
	}
	w.Subscribe(func(informer.Change[*discoveryv1.EndpointSlice]) { changed() })
	go w.Run(ctx)
	go func() {
		if w.AwaitSync(ctx) == nil {
			changed()
		}
	}()
	return w
}

// ForgetSlices stops watching a Service's EndpointSlices, if the cluster is connected and they are watched.
func (p *Pool) ForgetSlices(cluster string, service types.NamespacedName) {
	p.mu.Lock()
	m := p.members[cluster]
	p.mu.Unlock()
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.slices[service]; w != nil {
		w.stop()
		delete(m.slices, service)
	}
}
