package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
)

// shard runs the controllers of the members that a Selection matches. Like an agent it has separate caches for each member, which
// last only as long as it owns that member.
type shard struct {
	*process
	caches *hubcache.Shard
	keeper *sharding.Keeper
}

func (p *process) startShard(ctx context.Context) ([]func(context.Context) error, error) {
	caches, err := hubcache.NewShard(ctx, p.config, p.term.Selection.Labels)
	if err != nil {
		return nil, err
	}
	host, err := coordinationv1.NewForConfig(p.config.Host)
	if err != nil {
		return nil, err
	}
	s := &shard{process: p, caches: caches, keeper: sharding.NewKeeper(p.term, host, caches.Clusters)}
	keep := func(ctx context.Context) error { return s.keeper.Run(ctx, s.serveMember) }
	return []func(context.Context) error{keep}, caches.Start(ctx)
}

func (s *shard) serveMember(ctx context.Context, name string) {
	own := &supervisor{enabled: s.enabled.Intersection(sets.New(perMember...)), probing: s.probing}
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("member", name))
	own.supervise(ctx, func(ctx context.Context) ([]func(context.Context) error, error) {
		view, err := s.caches.Member(ctx, name)
		if err != nil {
			return nil, err
		}
		owned := view.Owning(s.keeper.Owns)
		pool := connectMembers(ctx, owned, s.keeper.Guard, s.caches.Credential)
		controllers := own.inMembers(owned, pool, s.caches.Interpreters.Until(ctx))
		return controllers, view.Start(ctx)
	})
}
