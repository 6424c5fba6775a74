package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// An upgrade can be undone only until the new server raises the format. The server and the installer settle which of them was first
// by these annotations of usedSecret, which can be read while Skein is down. Other releases read them, so they must not change.
const (
	// raiseAnnotation has the format and the time of the last raise, with a space between them.
	raiseAnnotation = fleetv1alpha1.GroupName + "/format-raised"
	// rollbackAnnotation has the time until which no server may raise the format.
	rollbackAnnotation = fleetv1alpha1.GroupName + "/rollback-until"
)

// ErrFormatRaised means that the earlier server can no longer be trusted with the store.
var ErrFormatRaised = errors.New("the new server has raised the storage format")

// A Raise identifies one raise of the format. It is empty if there has been none.
type Raise string

// announceRaise must succeed before this server writes anything of its own format into an older store.
func (s *Store) announceRaise(ctx context.Context) error {
	if s.secrets == nil {
		return nil
	}
	err := editRecord(ctx, s.secrets, func(record *metav1.ObjectMeta) error {
		if until, err := time.Parse(time.RFC3339, record.Annotations[rollbackAnnotation]); err == nil && time.Now().Before(until) {
			return fmt.Errorf("`skein init` is undoing an upgrade: run it again, or wait until %s", until.Format(time.RFC3339))
		}
		metav1.SetMetaDataAnnotation(record, raiseAnnotation, fmt.Sprintf("%d %s", format, time.Now().UTC().Format(time.RFC3339Nano)))
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot raise the storage format to %d: %w", format, err)
	}
	return nil
}

// LastRaise reads the host's record. secrets are those of Skein's namespace.
func LastRaise(ctx context.Context, secrets corev1client.SecretInterface) (Raise, error) {
	record, err := readRecord(ctx, secrets)
	if err != nil {
		return "", err
	}
	return Raise(record.Annotations[raiseAnnotation]), nil
}

// ForbidRaise keeps servers from raising the format until a time. The error wraps ErrFormatRaised if one has done so since last.
func ForbidRaise(ctx context.Context, secrets corev1client.SecretInterface, last Raise, until time.Time) error {
	return editRecord(ctx, secrets, func(record *metav1.ObjectMeta) error {
		if raise := record.Annotations[raiseAnnotation]; raise != "" && Raise(raise) != last {
			number, _, _ := strings.Cut(raise, " ")
			return fmt.Errorf("%w to %s", ErrFormatRaised, number)
		}
		metav1.SetMetaDataAnnotation(record, rollbackAnnotation, until.UTC().Format(time.RFC3339))
		return nil
	})
}

// AllowRaise undoes ForbidRaise.
func AllowRaise(ctx context.Context, secrets corev1client.SecretInterface) error {
	record, err := readRecord(ctx, secrets)
	if err != nil || !metav1.HasAnnotation(record.ObjectMeta, rollbackAnnotation) {
		return err
	}
	return editRecord(ctx, secrets, func(record *metav1.ObjectMeta) error {
		delete(record.Annotations, rollbackAnnotation)
		return nil
	})
}

// readRecord returns a Secret without a name if the host has none.
func readRecord(ctx context.Context, secrets corev1client.SecretInterface) (*corev1.Secret, error) {
	record, err := secrets.Get(ctx, usedSecret, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return &corev1.Secret{}, nil
	case err != nil:
		return nil, fmt.Errorf("reading the Secret %s/%s on the host: %w", fleetv1alpha1.SystemNamespace, usedSecret, err)
	}
	return record, nil
}

// editRecord stores an edit only over the version that edit was shown.
func editRecord(ctx context.Context, secrets corev1client.SecretInterface, edit func(*metav1.ObjectMeta) error) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, raced, func() error {
		record, err := readRecord(ctx, secrets)
		if err != nil {
			return err
		}
		if err := edit(&record.ObjectMeta); err != nil {
			return err
		}
		if record.Name == "" {
			record.Name = usedSecret
			_, err = secrets.Create(ctx, record, metav1.CreateOptions{})
		} else {
			_, err = secrets.Update(ctx, record, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("writing the Secret %s/%s on the host: %w", fleetv1alpha1.SystemNamespace, usedSecret, err)
		}
		return nil
	})
}
