package storage

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func (f fixture) secret(name string) *corev1.Secret {
	f.t.Helper()
	secret, err := f.secrets.Get(f.t.Context(), name, metav1.GetOptions{})
	must(f.t, err)
	return secret
}

func (f fixture) deleteKey() {
	f.t.Helper()
	must(f.t, f.secrets.Delete(f.t.Context(), KeySecret, metav1.DeleteOptions{}))
}

func (f fixture) forgetUse(name string) {
	f.t.Helper()
	secret := f.secret(name)
	delete(secret.Annotations, fleetv1alpha1.StoreUsedAnnotation)
	_, err := f.secrets.Update(f.t.Context(), secret, metav1.UpdateOptions{})
	must(f.t, err)
}

// in is the same host, with the etcd of another data directory.
func (f fixture) in(dir string) fixture {
	f.t.Helper()
	var err error
	f.etcd, err = StartEmbedded(f.t.Context(), dir, testQuota)
	must(f.t, err)
	return f
}

func TestADeletedKeyIsWrittenBackAsItLastWas(t *testing.T) {
	f := newFixture(t)
	store, err1 := f.open("")
	behind, err2 := f.open("")
	must(t, errors.Join(err1, err2))
	putSecret(t, store, "old")
	_, err := store.RotateKey(t.Context(), pause{meanwhile: func() {}})
	must(t, err)

	whole := f.secret(KeySecret)
	f.deleteKey()
	wantError(t, store.CheckKey(t.Context()), "is missing")
	wantError(t, behind.KeepKey(t.Context()), "only the replica that rotated the key")
	must(t, store.KeepKey(t.Context()))
	if back := f.secret(KeySecret); len(back.Data) != 2 || !cmp.Equal(back.Data, whole.Data) || !cmp.Equal(back.Annotations, whole.Annotations) {
		t.Error("the Secret is not as it was, with its retired key and its record")
	}

	// A retired key that was removed on purpose stays away, and a server that is stopping looks once more.
	f.keepOnly(keyField)
	must(t, store.KeepKey(t.Context()))
	f.deleteKey()
	store.Close()
	if fields := len(f.secret(KeySecret).Data); fields != 1 {
		t.Errorf("the Secret has %d keys", fields)
	}
	store, err = f.open("")
	must(t, err)
	wantSecret(t, store, "old")
}

func TestAReplacedKeyIsReportedAndStopsBackupsButIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	for _, wrong := range [][]byte{newKey(), []byte("short"), nil} {
		other := f.secret(KeySecret)
		other.Data[keyField] = wrong
		_, err = f.secrets.Update(t.Context(), other, metav1.UpdateOptions{})
		must(t, err)

		_, err = store.Snapshot(t.Context())
		for _, err := range []error{err, store.CheckKey(t.Context()), store.KeepKey(t.Context())} {
			wantError(t, err, "does not contain the keys that the store needs")
		}
		if !bytes.Equal(f.secret(KeySecret).Data[keyField], wrong) {
			t.Error("the Secret was overwritten")
		}

		f.deleteKey() // the cure
		backup, err := store.Snapshot(t.Context())
		must(t, err)
		must(t, errors.Join(backup.Close(), store.CheckKey(t.Context())))
	}
}

func TestAnEmptyStoreBesideTheRecordOfAnEarlierOneIsRefused(t *testing.T) {
	for _, record := range []string{KeySecret, usedSecret} {
		t.Run(record, func(t *testing.T) {
			f := newFixture(t)
			config := ""
			if record == usedSecret {
				config = f.config(resources, "k", strings.Repeat("k", keySize))
			}
			store, err := f.open(config)
			must(t, err)
			// The last release recorded nothing.
			f.forgetUse(record)
			_, err = f.open(config)
			must(t, err)

			dir := t.TempDir()
			for range 2 {
				lost := f.in(dir)
				_, err = lost.open(config)
				wantError(t, err, "annotate secret "+record+" fleet.skein.dev/store-used-")
				must(t, lost.etcd.Close())
			}
			if fileutil.Exist(filepath.Join(dir, etcdDir)) {
				t.Error("the refused start left a store")
			}

			// Each remedy that the error suggests works.
			must(t, Restore(t.Context(), bytes.NewReader(snapshotOf(t, store.etcd)), dir, false))
			restored := f.in(dir)
			_, err = restored.open(config)
			must(t, errors.Join(err, restored.etcd.Close()))
			f.forgetUse(record)
			anew := f.in(t.TempDir())
			_, err = anew.open(config)
			must(t, errors.Join(err, anew.etcd.Close()))

			beside := f.in(t.TempDir())
			_, err = beside.etcd.Open(t.Context(), config, f.host, MayStartEmpty)
			must(t, errors.Join(err, beside.etcd.Close()))
		})
	}
}

func TestAServerThatWasKilledAfterMakingTheKeyStartsAgain(t *testing.T) {
	f := newFixture(t)
	_, err := openKeyring(t.Context(), f.secrets, true)
	must(t, err)
	key := f.secret(KeySecret).Data[keyField]
	_, err = f.open("")
	must(t, err)
	if !bytes.Equal(f.secret(KeySecret).Data[keyField], key) {
		t.Error("the key was replaced")
	}
}

func TestAReplicaThatIsOvertakenOnAFreshStoreStarts(t *testing.T) {
	f := newFixture(t)
	// This one has seen the store empty when it first asks the host. The other then starts, and makes its record.
	slow, overtaken := fake.NewClientset(), false
	slow.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
		if !overtaken {
			overtaken = true
			_, err := f.open("")
			must(t, err)
		}
		return true, f.secret(KeySecret), nil
	})
	_, err := f.etcd.Open(t.Context(), "", slow.CoreV1())
	must(t, err)
}
