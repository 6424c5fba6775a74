package storage

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/utils/clock"
)

const (
	// rotationKey stores a value encrypted with the newest key. A replica that reads it loads that key.
	rotationKey = canaryPrefix + "rotation"
	// uptakeTime is two rounds of upkeep, in which every running replica has read rotationKey.
	uptakeTime = 2 * upkeepInterval
	pageSize   = 100
)

// ErrOwnKeys means that the keys come from an EncryptionConfiguration, which Skein does not edit.
var ErrOwnKeys = errors.New("the keys come from --encryption-provider-config: rotate them in that file, as for kube-apiserver")

// Rotation is the outcome of RotateKey.
type Rotation struct {
	// Retired is the field of the Secret that contains the replaced key.
	Retired string `json:"retired"`
	// Rewritten counts the objects that were encrypted anew.
	Rewritten int `json:"rewritten"`
}

// RotateKey generates a key and rewrites what is encrypted with any other. No key is ever dropped from
// the Secret, so at every step all is readable, and a rotation that was interrupted can just be repeated.
func (s *Store) RotateKey(ctx context.Context, clock clock.Clock) (r Rotation, err error) {
	if s.keyring == nil {
		return r, ErrOwnKeys
	}
	done, err := s.volume.claim(0, true)
	if err != nil {
		return r, err
	}
	defer done()
	if r.Retired, err = s.keyring.advance(ctx, clock.Now()); err != nil {
		return r, err
	}
	signal, err := s.keyring.TransformToStorage(ctx, []byte(canaryText), value.DefaultContext(rotationKey))
	if err != nil {
		return r, err
	}
	if _, err := s.etcd.Put(ctx, rotationKey, string(signal)); err != nil {
		return r, explainFull(err)
	}
	select {
	case <-clock.After(uptakeTime):
	case <-ctx.Done():
		return r, ctx.Err()
	}

	// A write in progress may be stored with the old key after a pass has gone by, so repeat until a pass finds nothing.
	for before := -1; before < r.Rewritten; {
		before = r.Rewritten
		for _, resource := range confidential {
			stale, err := s.rewrite(ctx, s.keyring, keyPrefix+"/"+resourcePrefix(resource)+"/")
			r.Rewritten += stale
			if err != nil {
				return r, fmt.Errorf("rewriting %s: %w", resource, err)
			}
		}
	}
	// Rewrite the canaries last, so that no server can start without the old key while some value still needs it.
	_, err = s.rewrite(ctx, s.keyring, canaryPrefix)
	return r, err
}

// rewrite encrypts anew the values under prefix that a retired key wrote, and returns how many it found.
func (s *Store) rewrite(ctx context.Context, keys value.Transformer, prefix string) (found int, _ error) {
	for from := prefix; ; {
		page, err := s.etcd.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(pageSize))
		if err != nil {
			return found, err
		}
		for _, stored := range page.Kvs {
			stale, err := s.refresh(ctx, keys, stored)
			if err != nil {
				return found, fmt.Errorf("%s: %w", stored.Key, err)
			}
			if stale {
				found++
			}
			from = string(stored.Key) + "\x00"
		}
		if !page.More {
			return found, nil
		}
	}
}

// refresh rewrites one value if it is stale, unless someone has written it since.
func (s *Store) refresh(ctx context.Context, keys value.Transformer, stored *mvccpb.KeyValue) (stale bool, _ error) {
	data, stale, err := keys.TransformFromStorage(ctx, stored.Value, value.DefaultContext(stored.Key))
	if err != nil || !stale {
		return false, err
	}
	if data, err = keys.TransformToStorage(ctx, data, value.DefaultContext(stored.Key)); err != nil {
		return true, err
	}
	done, err := s.volume.claim(len(data), true)
	if err != nil {
		return true, err
	}
	defer done()
	key := string(stored.Key)
	_, err = s.etcd.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", stored.ModRevision)).Then(clientv3.OpPut(key, string(data))).Commit()
	return true, explainFull(err)
}

// followRotation has the keyring take up the newest key, and fails if the Secret lacks it.
func (s *Store) followRotation(ctx context.Context) error {
	if s.keyring == nil {
		return nil
	}
	signal, err := s.etcd.Get(ctx, rotationKey)
	if err != nil || len(signal.Kvs) == 0 {
		return err
	}
	if _, _, err := s.keyring.TransformFromStorage(ctx, signal.Kvs[0].Value, value.DefaultContext(rotationKey)); err != nil {
		return fmt.Errorf("%s does not contain the key of the last rotation: restore that key: %w", keySource, err)
	}
	return nil
}
