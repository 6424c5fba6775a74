package storage

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"
)

// configuredKeys loads an administrator's EncryptionConfiguration. A confidential resource that it leaves plain is encrypted as
// Secrets are.
func configuredKeys(ctx context.Context, file string) (value.ResourceTransformers, error) {
	config, err := encryptionconfig.LoadEncryptionConfig(ctx, file, false, "")
	if err != nil {
		return nil, fmt.Errorf("cannot load --encryption-provider-config: %w", err)
	}
	given := encryptionconfig.StaticTransformers(config.Transformers)
	keys := completedKeys{given: given, borrowed: map[schema.GroupResource]borrowing{}}
	for _, resource := range confidential {
		own := given.TransformerForResource(resource)
		stored, err := own.TransformToStorage(ctx, []byte(canaryText), value.DefaultContext(canaryKey(resource)))
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot encrypt %s with %s: %w", resource, file, err)
		case isEncrypted(stored):
		case resource == secrets:
			return nil, fmt.Errorf("%s leaves secrets plain: list them in its resources with a provider that encrypts, and after that identity to read what is plain", file)
		default:
			keys.borrowed[resource] = borrowing{Transformer: given.TransformerForResource(secrets), own: own}
		}
	}
	return keys, nil
}

// completedKeys are a file's transformers, and those for what it leaves plain.
type completedKeys struct {
	given    value.ResourceTransformers
	borrowed map[schema.GroupResource]borrowing
}

func (c completedKeys) TransformerForResource(resource schema.GroupResource) value.Transformer {
	if transformer, borrows := c.borrowed[resource]; borrows {
		return transformer
	}
	return c.given.TransformerForResource(resource)
}

// borrowing encrypts with the providers of Secrets. It also reads what the resource's own providers do, which is at least plain text.
type borrowing struct {
	value.Transformer
	own value.Transformer
}

func (b borrowing) TransformFromStorage(ctx context.Context, stored []byte, key value.Context) (data []byte, stale bool, err error) {
	if isEncrypted(stored) {
		if data, stale, err = b.Transformer.TransformFromStorage(ctx, stored, key); err == nil {
			return data, stale, nil
		}
	}
	data, _, err = b.own.TransformFromStorage(ctx, stored, key)
	return data, true, err
}

// rewriteBorrowing encrypts anew the values of borrowing resources that are plain or have an earlier key. Whoever rotates the file's
// keys rewrites only what it lists. A fresh canary proves nothing, since another replica may have gone on writing with the old key.
func (s *Store) rewriteBorrowing(ctx context.Context) error {
	for _, resource := range confidential {
		transformer, borrows := s.encryption.TransformerForResource(resource).(borrowing)
		if !borrows {
			continue
		}
		if _, err := s.rewrite(ctx, transformer, keyPrefix+"/"+resourcePrefix(resource)+"/"); err != nil {
			return fmt.Errorf("rewriting %s: %w", resource, err)
		}
		// The canary is last, so that no server can start without a key that some value still needs.
		canary, err := s.etcd.Get(ctx, canaryKey(resource))
		if err != nil {
			return err
		}
		for _, stored := range canary.Kvs {
			if _, err := s.refresh(ctx, transformer, stored); err != nil {
				return err
			}
		}
	}
	return nil
}
