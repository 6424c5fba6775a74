package storage

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func wantFormat(t *testing.T, s *Store, want string) {
	t.Helper()
	stored, err := s.etcd.Get(t.Context(), "/skein/format")
	must(t, err)
	if len(stored.Kvs) != 1 || string(stored.Kvs[0].Value) != want {
		t.Fatalf("the store's format is %v, want %s", stored.Kvs, want)
	}
}

func TestAServerRaisesTheStoresFormatOnceItHasTheRightKey(t *testing.T) {
	f := newFixture(t)
	right, wrong := f.config(resources, "a", "the key that wrote the old store"), f.config(resources, "a", "another key, of thirty-two bytes")
	store, err := f.open(right)
	must(t, err)
	wantFormat(t, store, "2")

	_, err = store.etcd.Delete(t.Context(), formatKey)
	must(t, err)
	_, err = f.open(wrong)
	wantError(t, err, "restore that key")
	if record, err := readFormat(t.Context(), store.etcd); err != nil || record.format != 1 {
		t.Fatalf("a server that did not start left %+v, %v", record, err)
	}
	_, err = f.open(right)
	must(t, err)
	wantFormat(t, store, "2")
}

func TestAStoreOfAnUnknownFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	// A later format may keep its keys elsewhere, so the format must be what the error names.
	must(t, f.secrets.Delete(t.Context(), KeySecret, metav1.DeleteOptions{}))
	dir := t.TempDir()
	precious := filepath.Join(dir, etcdDir, "precious")
	must(t, errors.Join(os.Mkdir(filepath.Dir(precious), 0o700), os.WriteFile(precious, nil, 0o600)))

	for value, want := range map[string]string{
		"3":   "storage format 3, and this version of Skein reads formats up to 2: use the newer version",
		"10":  "storage format 10",
		"0":   `/skein/format contains "0"`,
		"2.1": `/skein/format contains "2.1"`,
	} {
		put, err := store.etcd.Put(t.Context(), formatKey, value)
		must(t, err)
		_, err = f.open("")
		wantError(t, err, want)
		store.formatRecorded.Store(false) // as in a replica that could not write as it started
		wantError(t, store.recordFormat(t.Context()), want)
		if now, err := store.etcd.Get(t.Context(), formatKey); err != nil || now.Header.Revision != put.Header.Revision {
			t.Errorf("the store of format %s was written to: %v, %v", value, now, err)
		}
	}

	_, err = store.etcd.Put(t.Context(), formatKey, "3")
	must(t, err)
	wantError(t, Restore(t.Context(), bytes.NewReader(snapshotOf(t, store.etcd)), dir, true), "storage format 3")
	_, err = os.Stat(precious)
	must(t, err)
}

func TestARecordedFormatIsNotReadAgain(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	must(t, store.recordFormat(t.Context()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, store.recordFormat(ended))
}

func TestEitherTheFormatIsRaisedOrTheUpgradeIsUndone(t *testing.T) {
	f, ctx, later := newFixture(t), t.Context(), time.Now().Add(time.Hour)
	store, err := f.open("")
	must(t, err)
	// upgrade begins on a store of format 1, as also after the restore of an old backup.
	upgrade := func() Raise {
		_, err := store.etcd.Delete(ctx, formatKey)
		must(t, errors.Join(err, AllowRaise(ctx, f.secrets)))
		last, err := LastRaise(ctx, f.secrets)
		must(t, err)
		return last
	}

	last := upgrade()
	if last != "" {
		t.Errorf("a new store counts as raised: %s", last)
	}
	must(t, ForbidRaise(ctx, f.secrets, last, later))
	_, err = f.open("")
	wantError(t, err, "is undoing an upgrade")
	if record, err := readFormat(ctx, store.etcd); err != nil || record.format != 1 {
		t.Fatalf("a server that came too late left %+v, %v", record, err)
	}

	for range 2 {
		last = upgrade()
		_, err = f.open("")
		must(t, err)
		wantError(t, ForbidRaise(ctx, f.secrets, last, later), "raised the storage format to 2")
	}

	t.Log("A server of the store's own format neither prevents a rollback nor waits for one.")
	last, err = LastRaise(ctx, f.secrets)
	must(t, err)
	for range 2 {
		_, err = f.open("")
		must(t, errors.Join(err, ForbidRaise(ctx, f.secrets, last, later)))
	}

	t.Log("The ban ends by itself.")
	must(t, ForbidRaise(ctx, f.secrets, upgrade(), time.Now().Add(-time.Minute)))
	_, err = f.open("")
	must(t, err)
	wantFormat(t, store, "2")
}
