package storage

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Revision returns etcd's revision, which is never lower than any that it has given out, unless it has gone back in time.
func (s *Store) Revision(ctx context.Context) (int64, error) {
	response, err := s.etcd.Get(ctx, restoredKey, clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return response.Header.Revision, nil
}

// MarkRestored has the next call of OnceRestored, in any server, put the fleet on hold.
func (s *Store) MarkRestored(ctx context.Context) error {
	_, err := s.etcd.Put(ctx, restoredKey, "true")
	return err
}
