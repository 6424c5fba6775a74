package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/klog/v2"
)

// keyInterval is how often the key's Secret is read. While it is missing, the only copy may be in this process.
const keyInterval = 2 * time.Second

// DoNotRestart is the start of the advice in CheckKey's errors about a missing or wrong key.
const DoNotRestart = "do not restart the API server, which has the key in memory"

var (
	errWrongKey = errors.New(keySource + " does not contain the keys that the store needs: " + DoNotRestart +
		"; save that Secret if anything else needs it, and delete it, and the server writes the right one back")
	errMissedRotation = errors.New("it has been deleted, and only the replica that rotated the key can write it back")
)

// CheckKey fails unless a server that started now could read the store with the host's Secret.
// It changes nothing, and has nothing to check if the keys come from a file.
func (s *Store) CheckKey(ctx context.Context) error {
	if s.keyring == nil {
		return nil
	}
	samples, err := s.samples(ctx)
	if err != nil {
		return err
	}
	secret, err := s.secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s is missing, and has not been written back: %s; its log says why if that lasts", keySource, DoNotRestart)
	}
	if err != nil {
		return fmt.Errorf("cannot read the encryption key from %s: %w", keySource, err)
	}
	return checkOpens(ctx, secret, samples)
}

// KeepKey writes the key's Secret back from memory if it has been deleted, and otherwise fails as CheckKey does.
// It never overwrites a Secret: one with other keys may be there for a restore, and be their only copy.
func (s *Store) KeepKey(ctx context.Context) error {
	if s.keyring == nil {
		return nil
	}
	saved := s.keyring.saved.Load()
	// Take the samples before reading the Secret, because a rotation updates the Secret before it writes to etcd.
	samples, err := s.samples(ctx)
	if err != nil {
		return err
	}
	secret, err := s.secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = s.writeBack(ctx, saved, samples)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the encryption key in %s: %w", keySource, err)
	}
	if err := checkOpens(ctx, secret, samples); err != nil {
		return err
	}
	// Remember the Secret as it is, so that an edit such as the removal of a retired key is kept if it must be written back.
	s.keyring.saved.CompareAndSwap(saved, secret)
	return nil
}

func (s *Store) writeBack(ctx context.Context, saved *corev1.Secret, samples []*mvccpb.KeyValue) (*corev1.Secret, error) {
	if checkOpens(ctx, saved, samples) != nil {
		return nil, errMissedRotation
	}
	secret, err := s.secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: KeySecret, Labels: saved.Labels, Annotations: saved.Annotations},
		Type:       saved.Type, Immutable: saved.Immutable, Data: saved.Data,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) { // another replica was first
		return s.secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	}
	if err == nil {
		klog.FromContext(ctx).Info("The encryption key had been deleted, and was written back", "secret", klog.KObj(secret))
	}
	return secret, err
}

// samples returns values that the right keys can decrypt: the canaries, the marker of the last rotation, and a value encrypted
// with this server's current key.
func (s *Store) samples(ctx context.Context) ([]*mvccpb.KeyValue, error) {
	probe, err := s.keyring.TransformToStorage(ctx, []byte(canaryText), value.DefaultContext(nil))
	if err != nil {
		return nil, err
	}
	stored, err := s.etcd.Get(ctx, canaryPrefix, clientv3.WithPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot check the encryption key against etcd: %w", err)
	}
	return append(stored.Kvs, &mvccpb.KeyValue{Value: probe}), nil
}

func checkOpens(ctx context.Context, secret *corev1.Secret, samples []*mvccpb.KeyValue) error {
	keys, err := keysOf(secret)
	if err != nil {
		return errWrongKey
	}
	for _, sample := range samples {
		if _, _, err := keys.TransformFromStorage(ctx, sample.Value, value.DefaultContext(sample.Key)); err != nil {
			return errWrongKey
		}
	}
	return nil
}
