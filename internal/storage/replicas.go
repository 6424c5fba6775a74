package storage

import (
	"context"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	// replicaPrefix has a key for each running server of an external etcd, which expires with the server.
	replicaPrefix = keyPrefix + "/replicas/"
	replicaTTL    = 10 // seconds
)

// FollowReplicas makes this server known as id to the others that use the store, and calls changed with all their IDs, until ctx
// ends. An embedded store has no other server, so there it returns at once.
func (s *Store) FollowReplicas(ctx context.Context, id string, changed func(ids []string)) {
	if s.volume != nil {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.followReplicas(ctx, id, changed); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot tell the other replicas of this one, and will try again")
		}
	}, upkeepInterval)
}

func (s *Store) followReplicas(ctx context.Context, id string, changed func([]string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := concurrency.NewSession(s.etcd, concurrency.WithTTL(replicaTTL), concurrency.WithContext(ctx))
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := s.etcd.Put(ctx, replicaPrefix+id, "", clientv3.WithLease(session.Lease())); err != nil {
		return err
	}
	for changes := s.etcd.Watch(ctx, replicaPrefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify()); ; {
		select {
		case <-session.Done():
			return errors.New("its lease has expired")
		case change, open := <-changes:
			if !open || change.Err() != nil {
				return change.Err()
			}
		}
		keys, err := s.etcd.Get(ctx, replicaPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		var ids []string
		for _, key := range keys.Kvs {
			ids = append(ids, strings.TrimPrefix(string(key.Key), replicaPrefix))
		}
		changed(ids)
	}
}
