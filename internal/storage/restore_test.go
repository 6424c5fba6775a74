package storage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func snapshotOf(t *testing.T, etcd *clientv3.Client) []byte {
	t.Helper()
	stream, err := etcd.Snapshot(t.Context())
	must(t, err)
	backup, err := io.ReadAll(stream)
	must(t, errors.Join(err, stream.Close()))
	return backup
}

func TestEveryRestoreIsMarkedAndExpiresEveryEarlierRevision(t *testing.T) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	putSecret(t, store, "old")
	backup := snapshotOf(t, store.etcd)
	secret, err := f.secrets.Get(t.Context(), KeySecret, metav1.GetOptions{})
	must(t, err)
	if bytes.Contains(backup, secret.Data[keyField]) {
		t.Error("the backup holds the key")
	}
	_, err = store.RotateKey(t.Context(), pause{meanwhile: func() {}})
	must(t, err)

	dir := t.TempDir()
	var embedded *Embedded
	for round := range 3 {
		if round == 1 { // a backup of a restored store, which is then restored twice
			backup = snapshotOf(t, store.etcd)
		}
		last, err := store.etcd.Put(t.Context(), "after the backup", "")
		must(t, err)
		if round > 0 {
			wantError(t, Restore(t.Context(), bytes.NewReader(backup), dir, true), "is locked")
			must(t, embedded.Close())
			wantError(t, Restore(t.Context(), bytes.NewReader(backup), dir, false), "add --overwrite")
		}
		must(t, Restore(t.Context(), bytes.NewReader(backup), dir, round > 0))
		embedded, err = StartEmbedded(t.Context(), dir, testQuota)
		must(t, err)
		f.etcd = embedded
		store, err = f.open("")
		must(t, err)

		wantSecret(t, store, "old")
		if now, err := store.etcd.Get(t.Context(), restoredKey); err != nil || now.Header.Revision <= last.Header.Revision+1 {
			t.Fatalf("after revision %d, the restored store answers %v, %v", last.Header.Revision, now, err)
		}
		if event := <-store.etcd.Watch(t.Context(), "/", clientv3.WithRev(last.Header.Revision)); event.CompactRevision == 0 {
			t.Errorf("a watch from before the restore goes on: %+v", event)
		}
		holds := 0
		wantError(t, store.OnceRestored(t.Context(), func() error { return errors.New("no") }), "cannot be put on hold")
		for range 2 {
			must(t, store.OnceRestored(t.Context(), func() error { holds++; return nil }))
		}
		if holds != 1 {
			t.Errorf("the fleet was put on hold %d times", holds)
		}
	}
	must(t, embedded.Close())
	_, err = os.Stat(filepath.Join(dir, replacedDir, "member"))
	must(t, err)
}

func TestWhatIsNotAWholeBackupReplacesNothing(t *testing.T) {
	f := newFixture(t)
	etcd, err := clientv3.NewFromURL(f.etcd.Endpoint)
	must(t, err)
	defer func() { must(t, etcd.Close()) }()
	foreign := snapshotOf(t, etcd)
	flipped := bytes.Clone(foreign)
	flipped[len(flipped)/2] ^= 1

	dir := t.TempDir()
	precious := filepath.Join(dir, etcdDir, "precious")
	must(t, errors.Join(os.Mkdir(filepath.Dir(precious), 0o700), os.WriteFile(precious, []byte("kept"), 0o600)))
	for _, tc := range []struct {
		backup []byte
		want   string
	}{
		{nil, "not a backup of Skein"},
		{[]byte("apiVersion: v1\nkind: List\nitems: []\n"), "not a backup of Skein"},
		{foreign[:24], "truncated or damaged"},
		{foreign[:len(foreign)-1], "truncated or damaged"},
		{flipped, "truncated or damaged"},
	} {
		wantError(t, Restore(t.Context(), bytes.NewReader(tc.backup), dir, true), tc.want)
		_, err := SaveBackup(precious, bytes.NewReader(tc.backup))
		wantError(t, err, tc.want)
	}
	wantError(t, Restore(t.Context(), bytes.NewReader(foreign), dir, true), "not a backup of Skein")
	_, err = SaveBackup(precious, iotest.ErrReader(io.ErrUnexpectedEOF))
	wantError(t, err, "unexpected EOF")

	left, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	must(t, err)
	if content, _ := os.ReadFile(precious); string(content) != "kept" || len(left) != 1 {
		t.Errorf("the file holds %.20q, and the directory %v", content, left)
	}
}

func TestAServerDoesNotBeginANewFleetInAHalfRestoredDirectory(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, stagingDir), 0o700))
	_, err := StartEmbedded(t.Context(), dir, testQuota)
	wantError(t, err, "run `skein restore` again")
}
