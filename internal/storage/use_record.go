package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// usedSecret has no data. When the keys come from a file, it carries the annotation that records the store's use, in place of
// KeySecret. With any keys it carries the record of the format's raises.
const usedSecret = "skein-store-used"

var errStoreLost = errors.New("the store is empty")

// checkUnused fails if the host records that the fleet has a store, and this one is empty. A new fleet
// would have another UID, and so would neither know nor manage what the old one left in the members.
func (s *Store) checkUnused(ctx context.Context) error {
	for _, name := range []string{KeySecret, usedSecret} {
		secret, err := s.secrets.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot read the Secret %s/%s on the host: %w", fleetv1alpha1.SystemNamespace, name, err)
		}
		if !metav1.HasAnnotation(secret.ObjectMeta, fleetv1alpha1.StoreUsedAnnotation) {
			continue
		}
		// Another replica may have begun this very store just now. It wrote to etcd before it made the record.
		if empty, err := isNewStore(ctx, s.etcd); err != nil || !empty {
			return err
		}
		return fmt.Errorf("%w, but the host's Secret %[2]s/%[3]s records that this fleet has had one: "+
			"bring back its volume, correct --data-dir or --etcd-servers, or restore a backup (`skein restore`, or etcdutl for an external etcd); "+
			"to give that fleet up and start a new one, run `kubectl -n %[2]s annotate secret %[3]s %[4]s-`",
			errStoreLost, fleetv1alpha1.SystemNamespace, name, fleetv1alpha1.StoreUsedAnnotation)
	}
	return nil
}

// recordUse notes on the host that the fleet has a store. It must follow the store's first write:
// a server that is killed in between then leaves no record beside an empty store.
func (s *Store) recordUse(ctx context.Context) error {
	if s.secrets == nil {
		return nil
	}
	var secret *corev1.Secret
	var err error
	if s.keyring != nil {
		// KeepKey has just read it. If it has changed since, the update fails and the next round tries again.
		secret = s.keyring.saved.Load().DeepCopy()
	} else if secret, err = s.secrets.Get(ctx, usedSecret, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		secret, err = s.secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: usedSecret}}, metav1.CreateOptions{})
	}
	if err == nil && !metav1.HasAnnotation(secret.ObjectMeta, fleetv1alpha1.StoreUsedAnnotation) {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, fleetv1alpha1.StoreUsedAnnotation, time.Now().UTC().Format(time.RFC3339))
		_, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	// Another replica may be doing the same.
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("cannot record on the host that the store is in use: %w", err)
	}
	return nil
}
