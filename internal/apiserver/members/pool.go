// Package members is how the API server reaches members: a Push member at its address, and a Pull member through its agent's
// tunnel. It asks many at once, and follows one resource in one. It reads Clusters, and their Secrets on the host.
package members

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	registryrest "k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/plan/impersonation"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// maxConnections bounds the connection pools that are kept. One that is dropped closes as it falls idle.
const maxConnections = 4096

// ClusterStorage is the server's own storage of Clusters.
type ClusterStorage interface {
	registryrest.Getter
	registryrest.Lister
}

// A Pool has the connections to all members.
type Pool struct {
	Tunnels *Tunnels

	lifetime    context.Context
	clusters    ClusterStorage
	secrets     corev1client.SecretsGetter
	connections *lru.Cache
}

// A route is all that a connection is made from.
type route struct {
	cluster string
	// address is zero for a tunnel.
	address memberconfig.Address
}

// NewPool returns a pool whose tunnels and streams end with ctx, so that none delays a shutdown.
func NewPool(ctx context.Context, clusters ClusterStorage, host corev1client.SecretsGetter) *Pool {
	return &Pool{Tunnels: newTunnels(ctx), lifetime: ctx, clusters: clusters, secrets: host, connections: lru.New(maxConnections)}
}

// Clusters returns all Clusters from the server's watch cache. They must not be changed.
func (p *Pool) Clusters(ctx context.Context) ([]clusterv1alpha1.Cluster, error) {
	list, err := p.clusters.List(request.WithNamespace(ctx, metav1.NamespaceNone), &metainternalversion.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	return list.(*clusterv1alpha1.ClusterList).Items, nil
}

// Cluster reads a Cluster anew, so that a changed address counts at once.
func (p *Pool) Cluster(ctx context.Context, name string) (*clusterv1alpha1.Cluster, error) {
	obj, err := p.clusters.Get(request.WithNamespace(ctx, metav1.NamespaceNone), name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return obj.(*clusterv1alpha1.Cluster), nil
}

// Connect returns a connection with Skein's own rights in a member, which are an administrator's.
func (p *Pool) Connect(ctx context.Context, name string) (*Connection, error) {
	cluster, err := p.Cluster(ctx, name)
	if err != nil {
		return nil, err
	}
	if cluster.Spec.SyncMode == clusterv1alpha1.Push {
		return p.direct(ctx, cluster, cluster.Spec.SecretRef, memberconfig.AddressOf)
	}
	connection, err := p.Impersonator(ctx, cluster)
	if err != nil || memberconfig.IsTunnelled(cluster) {
		return connection, err
	}
	return connection.As(impersonation.Hub), nil
}

// Impersonator returns the connection over which the hub acts as other users in a member.
func (p *Pool) Impersonator(ctx context.Context, cluster *clusterv1alpha1.Cluster) (*Connection, error) {
	if !memberconfig.IsTunnelled(cluster) {
		return p.direct(ctx, cluster, cluster.Spec.ImpersonatorSecretRef, memberconfig.ImpersonatorAddressOf)
	}
	if _, err := p.Tunnels.of(ctx, cluster.Name); err != nil {
		return nil, err
	}
	return p.connection(route{cluster: cluster.Name}, func(...string) (*rest.Config, error) { return p.Tunnels.config(cluster.Name), nil })
}

func (p *Pool) direct(
	ctx context.Context, cluster *clusterv1alpha1.Cluster, ref *clusterv1alpha1.LocalSecretReference,
	addressOf func(*clusterv1alpha1.Cluster, *corev1.Secret) (memberconfig.Address, error),
) (*Connection, error) {
	var secret *corev1.Secret
	if ref != nil {
		var err error
		if secret, err = p.secrets.Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			secret = nil
		} else if err != nil {
			return nil, err
		}
	}
	address, err := addressOf(cluster, secret)
	if err != nil {
		return nil, err
	}
	return p.connection(route{cluster.Name, address}, address.Config)
}

func (p *Pool) connection(r route, configure func(protocols ...string) (*rest.Config, error)) (*Connection, error) {
	if known, ok := p.connections.Get(r); ok {
		return known.(*Connection), nil
	}
	connection, err := newConnection(p.lifetime, r.cluster, configure)
	if err == nil {
		p.connections.Add(r, connection)
	}
	return connection, err
}

// Unavailable is the answer to a request that needs a member which cannot be reached.
func Unavailable(cluster string, cause error) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf("the hub cannot reach cluster %q: %v", cluster, withoutAddress(cause)))
}

// withoutAddress returns the cause of a failed request without the member's address, which a team may not read. The Cluster's
// conditions have it.
func withoutAddress(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("looking up its address: " + lookup.Err)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return withoutAddress(operation.Err)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return errors.New("its certificate is for another name than its address")
	}
	return hubconfig.Cause(err)
}
