package federatedhpa

import (
	"context"
	"errors"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/kube/metricsapi"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/autoscale"
	"github.com/skein-dev/skein/internal/plan/impersonation"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// readTimeout is how long a member has to answer all the requests of one reading.
const readTimeout = 10 * time.Second

// members keeps a client for each cluster that has been asked for metrics.
type members struct {
	hub   *hubcache.Hub
	fleet *rest.Config

	mu      sync.Mutex
	clients map[string]connection
}

type connection struct {
	*metricsapi.Client
	address memberconfig.Address
}

func newMembers(h *hubcache.Hub, fleet *rest.Config) *members {
	m := &members{hub: h, fleet: fleet, clients: map[string]connection{}}
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.New == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.clients, c.Old.Name)
		}
	})
	return m
}

// readAll reads pods and metrics, in parallel, from the clusters that should have pods of a template.
func (m *members) readAll(ctx context.Context, t *template.Template, specs []autoscalingv2.MetricSpec) (answers []autoscale.Member, duplicated bool) {
	b, _ := m.hub.BoundTemplate(t.Key())
	if b == nil {
		return nil, false
	}
	// If only the scale subresource knows a kind's replicas, they cannot be divided, whatever the policy says.
	duplicated = !bindingmeta.Divided(b.GetSpec()) || b.GetSpec().Replicas == 0
	for _, target := range bindingmeta.Targets(b) {
		if duplicated || target.Replicas > 0 {
			answers = append(answers, autoscale.Member{Name: target.Cluster, Share: target.Replicas})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i := range answers {
		asking.Go(func() {
			answer, cluster := &answers[i], m.hub.Cluster(answers[i].Name)
			var client *metricsapi.Client
			client, answer.Err = m.connect(cluster)
			if answer.Err == nil {
				answer.Pods, answer.Readings, answer.Err = read(ctx, client, cluster, t, specs)
			}
		})
	}
	asking.Wait()
	return answers, duplicated
}

func (m *members) connect(cluster *clusterv1alpha1.Cluster) (*metricsapi.Client, error) {
	if cluster == nil || clustermeta.Down(cluster) {
		return nil, errors.New("the cluster is not ready")
	}
	address, err := m.address(cluster)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if c, ok := m.clients[cluster.Name]; ok && c.address == address {
		return c.Client, nil
	}
	config, err := m.config(cluster, address)
	if err != nil {
		return nil, err
	}
	client, err := metricsapi.NewClient(config)
	if err == nil {
		m.clients[cluster.Name] = connection{client, address}
	}
	return client, err
}

// address returns where a cluster is dialled. It is zero for one that is reached through its tunnel.
func (m *members) address(cluster *clusterv1alpha1.Cluster) (memberconfig.Address, error) {
	switch {
	case cluster.Spec.SyncMode == clusterv1alpha1.Push:
		return memberconfig.AddressOf(cluster, m.hub.Credential(cluster))
	case memberconfig.IsTunnelled(cluster):
		return memberconfig.Address{}, nil
	}
	ref := cluster.Spec.ImpersonatorSecretRef
	return memberconfig.ImpersonatorAddressOf(cluster, m.hub.Credentials.Get(ref.Namespace, ref.Name))
}

func (m *members) config(cluster *clusterv1alpha1.Cluster, address memberconfig.Address) (*rest.Config, error) {
	if memberconfig.IsTunnelled(cluster) { // Tunnels end in Skein's API server.
		config := rest.CopyConfig(m.fleet)
		config.Host += hubconfig.ProxyPath(cluster.Name)
		return config, nil
	}
	config, err := address.Config()
	if err == nil && cluster.Spec.SyncMode == clusterv1alpha1.Pull { // Its credential's only right is to impersonate.
		config.Impersonate = rest.ImpersonationConfig{UserName: impersonation.Hub.GetName(), Groups: impersonation.Hub.GetGroups()}
	}
	return config, err
}
