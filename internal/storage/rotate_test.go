package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/utils/clock"
)

// pause is a clock on which a wait lasts as long as a function does.
type pause struct {
	clock.RealClock
	meanwhile func()
}

func (p pause) After(time.Duration) <-chan time.Time {
	p.meanwhile()
	return time.After(0)
}

func putSecret(t *testing.T, s *Store, name string) {
	t.Helper()
	stored, err := s.keyring.TransformToStorage(t.Context(), []byte(name), value.DefaultContext(nil))
	must(t, err)
	_, err = s.etcd.Put(t.Context(), "/skein/core/secrets/n/"+name, string(stored))
	must(t, err)
}

func wantSecret(t *testing.T, s *Store, name string) {
	t.Helper()
	stored, err := s.etcd.Get(t.Context(), "/skein/core/secrets/n/"+name)
	must(t, err)
	data, _, err := s.keyring.TransformFromStorage(t.Context(), stored.Kvs[0].Value, value.DefaultContext(nil))
	if err != nil || string(data) != name {
		t.Fatalf("%s reads as %q, %v", name, data, err)
	}
}

// keepOnly drops all other keys from the Secret, and returns a function that puts them back.
func (f fixture) keepOnly(field string) (undo func()) {
	whole, err := f.secrets.Get(f.t.Context(), KeySecret, metav1.GetOptions{})
	must(f.t, err)
	pruned := whole.DeepCopy()
	pruned.Data = map[string][]byte{keyField: whole.Data[field]}
	_, err = f.secrets.Update(f.t.Context(), pruned, metav1.UpdateOptions{})
	must(f.t, err)
	return func() {
		_, err = f.secrets.Update(f.t.Context(), whole, metav1.UpdateOptions{})
		must(f.t, err)
	}
}

func TestAfterARotationNothingNeedsTheOldKeyWhicheverReplicaWroteIt(t *testing.T) {
	f := newFixture(t)
	var replicas [3]*Store
	for i := range replicas {
		var err error
		replicas[i], err = f.open("")
		must(t, err)
	}
	for i := range pageSize + 1 {
		putSecret(t, replicas[0], fmt.Sprint(i))
	}

	rotation, err := replicas[0].RotateKey(t.Context(), pause{meanwhile: func() {
		putSecret(t, replicas[1], "late")
		must(t, replicas[1].followRotation(t.Context()))
	}})
	must(t, err)
	if rotation.Rewritten != pageSize+2 {
		t.Errorf("rewrote %d", rotation.Rewritten)
	}
	putSecret(t, replicas[1], "after")
	wantSecret(t, replicas[2], "after") // which has heard of no rotation

	undo := f.keepOnly(keyField)
	fresh, err := f.open("")
	must(t, err)
	for _, name := range []string{"0", "99", "late", "after"} {
		wantSecret(t, fresh, name)
	}
	undo()
	f.keepOnly(rotation.Retired)
	_, err = f.open("")
	wantError(t, err, "does not contain the key")
}

func TestAnInterruptedRotationLosesNothingAndCanBeRepeated(t *testing.T) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	putSecret(t, store, "before")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	first, err := store.RotateKey(ctx, pause{meanwhile: interrupt})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	putSecret(t, store, "between")

	store, err = f.open("")
	must(t, err)
	wantSecret(t, store, "before")
	for _, field := range []string{keyField, first.Retired} {
		undo := f.keepOnly(field)
		_, err = f.open("")
		wantError(t, err, "does not contain the key")
		undo()
	}

	_, err = store.RotateKey(t.Context(), pause{meanwhile: func() {}})
	must(t, err)
	f.keepOnly(keyField)
	store, err = f.open("")
	must(t, err)
	wantSecret(t, store, "before")
	wantSecret(t, store, "between")
}

func TestOfTwoRotationsAtOneMomentTheSecondDoesNotReplaceTheRetiredKey(t *testing.T) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	putSecret(t, store, "before")
	now := time.Now()
	_, err = store.keyring.advance(t.Context(), now)
	must(t, err)
	_, err = store.keyring.advance(t.Context(), now)
	wantError(t, err, "another rotation")
	wantSecret(t, store, "before")
}

func TestKeysThatSkeinDoesNotKeepAreNotRotated(t *testing.T) {
	f := newFixture(t)
	store, err := f.open(f.config(resources, "k", strings.Repeat("k", keySize)))
	must(t, err)
	_, err = store.RotateKey(t.Context(), clock.RealClock{})
	wantError(t, err, "rotate them in that file")
}
