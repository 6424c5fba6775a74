package storage

import (
	"bytes"
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// canaryPrefix is the etcd prefix of one encrypted value for each confidential resource. A server that cannot read them
// has the wrong key, and stops before it writes anything that the right key could not read.
const (
	canaryPrefix = keyPrefix + "/encryption/"
	canaryText   = "skein"
)

var (
	secrets = schema.GroupResource{Resource: "secrets"}
	works   = schema.GroupResource{Group: workv1alpha1.GroupName, Resource: "works"}

	snapshots        = fleetv1alpha1.Resource("rolloutsnapshots")
	clusterSnapshots = fleetv1alpha1.Resource("clusterrolloutsnapshots")

	// confidential resources contain Secrets' values: Works carry them, snapshots keep them, and overrides replace them.
	confidential = []schema.GroupResource{
		secrets,
		works,
		snapshots,
		clusterSnapshots,
		{Group: policyv1alpha1.GroupName, Resource: "overridepolicies"},
		{Group: policyv1alpha1.GroupName, Resource: "clusteroverridepolicies"},
	}
)

func isNewStore(ctx context.Context, etcd clientv3.KV) (bool, error) {
	canaries, err := etcd.Get(ctx, canaryPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return false, err
	}
	return canaries.Count == 0, nil
}

// checkEncryption verifies that the keys, which come from source, can read this store.
func (s *Store) checkEncryption(ctx context.Context, source string) error {
	for _, resource := range confidential {
		key, transformer := canaryKey(resource), s.encryption.TransformerForResource(resource)
		canary, err := transformer.TransformToStorage(ctx, []byte(canaryText), value.DefaultContext(key))
		if err != nil {
			return fmt.Errorf("cannot encrypt %s with %s: %w", resource, source, err)
		}
		put := clientv3.OpPut(key, string(canary))
		stored, err := getOrPut(ctx, s.etcd, put)
		if err != nil {
			return fmt.Errorf("cannot check the encryption key against etcd: %w", err)
		}
		_, stale, err := transformer.TransformFromStorage(ctx, stored, value.DefaultContext(key))
		if err != nil {
			return fmt.Errorf("%s does not contain the key that the stored %s were written with: restore that key", source, resource)
		}
		// Follow a rotation in the file, so that the old key can be dropped from it. For generated keys, RotateKey rewrites the
		// canaries itself, and so does rewriteBorrowing for its resources.
		if _, borrows := transformer.(borrowing); stale && s.keyring == nil && !borrows {
			if _, err := s.etcd.Do(ctx, put); err != nil {
				return fmt.Errorf("cannot record the new encryption key in etcd: %w", err)
			}
		}
	}
	return s.followRotation(ctx)
}

// getOrPut returns the value at put's key, and carries put out if there is none. It reads first, because
// a full etcd refuses a transaction that contains a write, even in a branch that is not taken.
func getOrPut(ctx context.Context, etcd clientv3.KV, put clientv3.Op) ([]byte, error) {
	key := string(put.KeyBytes())
	for {
		stored, err := etcd.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		if len(stored.Kvs) > 0 {
			return stored.Kvs[0].Value, nil
		}
		if _, err := etcd.Txn(ctx).If(clientv3.Compare(clientv3.Version(key), "=", 0)).Then(put).Commit(); err != nil {
			return nil, err
		}
	}
}

func canaryKey(resource schema.GroupResource) string {
	return canaryPrefix + resource.String()
}

func isEncrypted(stored []byte) bool {
	return bytes.HasPrefix(stored, []byte("k8s:enc:"))
}
