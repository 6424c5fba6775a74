package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// KeySecret names the Secret on the host that contains the generated key.
const KeySecret = "skein-encryption-key"

// CheckKeyPath is the operation under the fleet endpoint that runs CheckKey.
const CheckKeyPath = "/skein/check-key"

const (
	// keyField is the Secret's field for the key that encrypts. Replaced keys only decrypt, and their fields are named
	// retiredField followed by a time.
	keyField     = "key"
	retiredField = "retired-"
	keySize      = 32
	keySource    = "the Secret " + fleetv1alpha1.SystemNamespace + "/" + KeySecret + " on the host"

	// secretboxPrefix is the prefix that an EncryptionConfiguration writes for a secretbox key named skein, so that such a
	// configuration can take over from the generated key. All keys share the prefix, which is safe because only the right key
	// can decrypt a value.
	secretboxPrefix = "k8s:enc:secretbox:v1:skein:"
)

// keyring encrypts the confidential resources with the keys in the host's Secret.
type keyring struct {
	secrets corev1client.SecretInterface
	keys    atomic.Pointer[value.Transformer]
	// saved is the Secret as it last was with the right keys, to write back if it is deleted.
	saved atomic.Pointer[corev1.Secret]
}

// openKeyring reads the host's Secret. Only a new store may generate it: a second key could not read what the first has
// encrypted.
func openKeyring(ctx context.Context, secrets corev1client.SecretInterface, newStore bool) (*keyring, error) {
	k := &keyring{secrets: secrets}
	if newStore {
		_, err := k.secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: KeySecret},
			Data:       map[string][]byte{keyField: newKey()},
		}, metav1.CreateOptions{})
		// Another replica may have been first.
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, fmt.Errorf("cannot store the encryption key in %s: %w", keySource, err)
		}
	}
	secret, keys, err := k.read(ctx)
	k.keys.Store(&keys)
	k.saved.Store(secret)
	return k, err
}

func newKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

func (k *keyring) read(ctx context.Context) (*corev1.Secret, value.Transformer, error) {
	secret, err := k.secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil, fmt.Errorf("the store is encrypted, but its key is missing: restore %s, or pass the --encryption-provider-config that it was written with", keySource)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the encryption key from %s: %w", keySource, err)
	}
	keys, err := keysOf(secret)
	return secret, keys, err
}

func keysOf(secret *corev1.Secret) (value.Transformer, error) {
	retired := slices.DeleteFunc(slices.Sorted(maps.Keys(secret.Data)), func(field string) bool { return !strings.HasPrefix(field, retiredField) })
	var boxes []value.PrefixTransformer
	for _, field := range append([]string{keyField}, retired...) {
		key := secret.Data[field]
		if len(key) != keySize {
			return nil, fmt.Errorf("%s must contain an encryption key of %d bytes in data.%s, but has %d", keySource, keySize, field, len(key))
		}
		boxes = append(boxes, value.PrefixTransformer{Prefix: []byte(secretboxPrefix), Transformer: secretbox.NewSecretboxTransformer([keySize]byte(key))})
	}
	return value.NewPrefixTransformers(errors.New("the value was not encrypted with the generated key"), boxes...), nil
}

// advance puts a new key in the Secret, and retires the one that was there. It returns the name of the retired key's field.
func (k *keyring) advance(ctx context.Context, now time.Time) (string, error) {
	secret, stored, err := k.read(ctx)
	if err != nil {
		return "", err
	}
	// A Secret that someone has replaced must not become the only record of the keys.
	probe, err := k.TransformToStorage(ctx, []byte(canaryText), value.DefaultContext(nil))
	if err != nil {
		return "", err
	}
	if _, _, err := stored.TransformFromStorage(ctx, probe, value.DefaultContext(nil)); err != nil {
		return "", fmt.Errorf("%s no longer contains the key that is in use: restore that key", keySource)
	}

	retired := retiredField + now.UTC().Format("20060102T150405.000Z")
	if secret.Data[retired] != nil {
		return "", errors.New("another rotation began at the same moment")
	}
	secret.Data[retired], secret.Data[keyField] = secret.Data[keyField], newKey()
	if secret, err = k.secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return "", fmt.Errorf("cannot store a new key in %s: %w", keySource, err)
	}
	keys, err := keysOf(secret)
	if err == nil {
		k.saved.Store(secret)
		k.keys.Store(&keys)
	}
	return retired, err
}

func (k *keyring) TransformerForResource(resource schema.GroupResource) value.Transformer {
	if slices.Contains(confidential, resource) {
		return k
	}
	return identity.NewEncryptCheckTransformer()
}

func (k *keyring) TransformToStorage(ctx context.Context, data []byte, key value.Context) ([]byte, error) {
	return (*k.keys.Load()).TransformToStorage(ctx, data, key)
}

// TransformFromStorage takes a value that it cannot read as a sign that another replica has rotated the key.
// It then reads the Secret again, and adopts its keys only if they decrypt the value.
func (k *keyring) TransformFromStorage(ctx context.Context, stored []byte, key value.Context) ([]byte, bool, error) {
	known := k.keys.Load()
	if data, stale, err := (*known).TransformFromStorage(ctx, stored, key); err == nil {
		return data, stale, nil
	}
	secret, keys, err := k.read(ctx)
	if err != nil {
		return nil, false, err
	}
	data, stale, err := keys.TransformFromStorage(ctx, stored, key)
	if err == nil && k.keys.CompareAndSwap(known, &keys) {
		k.saved.Store(secret)
	}
	return data, stale, err
}
