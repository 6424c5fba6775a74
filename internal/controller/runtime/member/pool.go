package member

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
)

// A Guard wraps the transport to a member, so that it can refuse requests.
type Guard func(cluster string, next http.RoundTripper) http.RoundTripper

// Pool has the connections to members, by cluster name.
type Pool struct {
	Events

	guard    Guard
	lifetime context.Context
	fleet    types.UID
	resolve  func(cluster string) (memberconfig.Address, error)

	mu      sync.Mutex
	members map[string]*Member
}

// NewPool returns a pool that marks objects for fleet, asks resolve where a cluster is, and closes
// its connections when ctx ends. The guard may be nil.
func NewPool(ctx context.Context, fleet types.UID, guard Guard, resolve func(cluster string) (memberconfig.Address, error)) *Pool {
	return &Pool{lifetime: ctx, fleet: fleet, guard: guard, resolve: resolve, members: map[string]*Member{}}
}

// Connect returns the connection to a cluster. It makes a new one if the cluster's address or credential has changed.
func (p *Pool) Connect(cluster string) (*Member, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address, err := p.resolve(cluster)
	if m := p.members[cluster]; m != nil && err == nil && m.address == address {
		return m, nil
	}
	p.drop(cluster)
	if err != nil {
		return nil, err
	}
	ctx := klog.NewContext(p.lifetime, klog.FromContext(p.lifetime).WithValues("cluster", cluster))
	m, err := p.connect(ctx, cluster, address)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", cluster, err)
	}
	p.members[cluster] = m
	return m, nil
}

// Listing reports whether some member has been asked for its copies of a kind, and has not yet listed them.
func (p *Pool) Listing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		if m.listing() {
			return true
		}
	}
	return false
}

// Disconnect closes the connection to a cluster that has left.
func (p *Pool) Disconnect(cluster string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(cluster)
}

func (p *Pool) drop(cluster string) {
	if m := p.members[cluster]; m != nil {
		m.close()
		delete(p.members, cluster)
	}
}
