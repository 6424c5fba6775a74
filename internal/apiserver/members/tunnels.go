package members

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/kube/tunnel"
	"github.com/skein-dev/skein/internal/model/agent"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// settling is how long after its start a server waits for a tunnel that it lacks, while the agents are still dialling.
const settling = 10 * time.Second

var errNoTunnel = errors.New("its agent has no tunnel open: check that the agent runs, is up to date, and has no -tunnel in --controllers")

// Tunnels are those that agents have opened to this replica of the server.
type Tunnels struct {
	// Replica is this process's ID among the replicas.
	Replica string

	lifetime context.Context
	settled  time.Time

	mu       sync.Mutex
	open     map[string]*tunnel.HubEnd
	replicas []string
	// opened and announced are closed and replaced when open and replicas change.
	opened, announced chan struct{}
}

func newTunnels(lifetime context.Context) *Tunnels {
	return &Tunnels{
		Replica: string(uuid.NewUUID()), lifetime: lifetime, settled: time.Now().Add(settling),
		open: map[string]*tunnel.HubEnd{}, opened: make(chan struct{}), announced: make(chan struct{}),
	}
}

// SetReplicas tells every agent which replicas there are, so that it opens a tunnel to each.
func (t *Tunnels) SetReplicas(ids []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.announced)
	t.replicas, t.announced = ids, make(chan struct{})
}

// IsTunnel reports whether a request asks for a tunnel.
func IsTunnel(info *request.RequestInfo) bool {
	return info.APIGroup == fleetv1alpha1.GroupName && info.Resource == tunnel.Resource && info.Subresource == tunnel.Subresource
}

// Route serves the requests for tunnels. It must run after authz.ActiveAgents' guard, which lets only a cluster's present agent
// through, and ends its requests when it is replaced.
func (t *Tunnels) Route(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || !IsTunnel(info) {
			next.ServeHTTP(w, r)
			return
		}
		caller, _ := request.UserFrom(r.Context())
		resource := fleetv1alpha1.Resource(tunnel.Resource)
		switch cluster, isAgent := agent.ClusterOf(caller.GetName()); {
		case !isAgent || cluster != info.Name:
			Refuse(w, apierrors.NewForbidden(resource, info.Name, errors.New("only the cluster's own agent may open its tunnel")))
		case tunnel.Connected(r, t.Replica):
			Refuse(w, apierrors.NewAlreadyExists(resource, info.Name))
		default:
			if end, err := tunnel.Accept(w, r); err == nil {
				t.keep(r.Context(), cluster, end)
			}
		}
	})
}

// keep makes end the cluster's tunnel, in place of any other, until it ends.
func (t *Tunnels) keep(ctx context.Context, cluster string, end *tunnel.HubEnd) {
	t.mu.Lock()
	if earlier := t.open[cluster]; earlier != nil {
		go func() { _ = earlier.Close() }()
	}
	close(t.opened)
	t.open[cluster], t.opened = end, make(chan struct{})
	t.mu.Unlock()
	defer func() {
		_ = end.Close()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.open[cluster] == end {
			delete(t.open, cluster)
		}
	}()
	// Closing it also ends an announcement that the agent does not read.
	for _, ctx := range []context.Context{ctx, t.lifetime} {
		defer context.AfterFunc(ctx, func() { _ = end.Close() })()
	}
	for {
		t.mu.Lock()
		replicas, changed := t.replicas, t.announced
		t.mu.Unlock()
		if end.Announce(tunnel.Announcement{Replica: t.Replica, Replicas: replicas}) != nil {
			return
		}
		select {
		case <-changed:
		case <-end.Closed():
			return
		}
	}
}

func (t *Tunnels) of(ctx context.Context, cluster string) (*tunnel.HubEnd, error) {
	ctx, cancel := context.WithDeadline(ctx, t.settled)
	defer cancel()
	for {
		t.mu.Lock()
		end, changed := t.open[cluster], t.opened
		t.mu.Unlock()
		if end != nil {
			return end, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errNoTunnel
		}
	}
}

// config returns the configuration of a client that dials through a cluster's tunnel. The tunnel is encrypted, and the agent adds
// the credential.
func (t *Tunnels) config(cluster string) *rest.Config {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		end, err := t.of(ctx, cluster)
		if err != nil {
			return nil, err
		}
		return end.Dial()
	}
	return &rest.Config{Host: "http://" + cluster, UserAgent: memberconfig.UserAgent, Transport: &http.Transport{DialContext: dial, IdleConnTimeout: 30 * time.Second}}
}
