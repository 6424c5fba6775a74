package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// connectMembers returns a pool of connections to the members that a view serves, at the addresses in their Clusters.
func connectMembers(ctx context.Context, view *hubcache.View, guard member.Guard, credential func(*clusterv1alpha1.Cluster) *corev1.Secret) *member.Pool {
	pool := member.NewPool(ctx, view.UID, guard, func(name string) (memberconfig.Address, error) {
		c := view.Cluster(name)
		switch {
		case c == nil:
			return memberconfig.Address{}, fmt.Errorf("%s has left the fleet", name)
		case !view.Serves(c):
			return memberconfig.Address{}, sharding.ErrNotOwner
		}
		return memberconfig.AddressOf(c, credential(c))
	})
	view.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.New == nil {
			pool.Disconnect(c.Old.Name)
		}
	})
	return pool
}

// pushMembers is the fleet leader's access to the Push members that it owns.
type pushMembers struct {
	// view serves only those members.
	view *hubcache.View
	pool *member.Pool
	// run acquires and releases members until ctx ends.
	run func(ctx context.Context) error
}

// ownMembers connects the fleet's leader to the members that no shard selects. Without an election it owns them all.
func (p *process) ownMembers(ctx context.Context, h *hubcache.Hub, host kubernetes.Interface) pushMembers {
	if p.term == nil {
		idle := func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}
		return pushMembers{&h.View, connectMembers(ctx, &h.View, nil, h.Credential), idle}
	}
	keeper := sharding.NewKeeper(p.term, host.CoordinationV1(), h.Clusters)
	view := h.Owning(keeper.Owns)
	pool := connectMembers(ctx, view, keeper.Guard, h.Credential)
	var serve sharding.Serve
	if p.enabled.HasAny(perMember...) {
		serve = func(ctx context.Context, name string) {
			defer pool.Disconnect(name)
			// A new connection queues the member's work in every controller. If it fails, the next probe reports why.
			if _, err := pool.Connect(name); err != nil {
				klog.FromContext(ctx).Error(err, "Cannot connect to the member yet", "cluster", name)
			}
			pool.CredentialChanged(name)
			<-ctx.Done()
		}
	}
	return pushMembers{view, pool, func(ctx context.Context) error { return keeper.Run(ctx, serve) }}
}
