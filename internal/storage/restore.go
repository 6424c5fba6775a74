package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

const (
	// restoredKey is in a store that has been restored, until a server has put the fleet on hold for that.
	restoredKey = keyPrefix + "/restored"

	// These are in the data directory, beside etcdDir.
	stagingDir  = "restoring"
	replacedDir = "etcd.replaced"

	// blindBump is by how much a restore advances the revision if the clock is behind it.
	blindBump = 1_000_000_000
)

// Restore makes a backup the store of dataDir. Until the last step it touches nothing that is there,
// and a store that it overwrites is kept beside the new one.
func Restore(ctx context.Context, backup io.Reader, dataDir string, overwrite bool) (err error) {
	lock, err := lockDataDir(dataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	live, staging, replaced := filepath.Join(dataDir, etcdDir), filepath.Join(dataDir, stagingDir), filepath.Join(dataDir, replacedDir)
	occupied := fileutil.Exist(live)
	if occupied && !overwrite {
		return fmt.Errorf("the data directory %s already has a store: add --overwrite to replace it", dataDir)
	}

	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return err
	}
	if err := stage(ctx, backup, staging); err != nil {
		return errors.Join(err, os.RemoveAll(staging))
	}
	if occupied {
		if err := errors.Join(os.RemoveAll(replaced), rename(live, replaced)); err != nil {
			return err
		}
	}
	if err := rename(filepath.Join(staging, etcdDir), live); err != nil {
		return err
	}
	return os.RemoveAll(staging)
}

// stage makes dir a data directory with the backup's store.
func stage(ctx context.Context, backup io.Reader, dir string) error {
	path := filepath.Join(dir, "backup")
	if _, err := SaveBackup(path, backup); err != nil {
		return err
	}
	snapshots, member := snapshot.NewV3(zap.NewNop()), embed.NewConfig()
	status, err := snapshots.Status(path)
	if err != nil {
		return err
	}
	err = snapshots.Restore(snapshot.RestoreConfig{
		SnapshotPath:        path,
		OutputDataDir:       filepath.Join(dir, etcdDir),
		Name:                member.Name,
		PeerURLs:            []string{embed.DefaultInitialAdvertisePeerURLs},
		InitialCluster:      member.InitialCluster,
		InitialClusterToken: member.InitialClusterToken,
		RevisionBump:        bump(status.Revision),
		MarkCompacted:       true,
	})
	if err != nil {
		return err
	}
	return markRestored(ctx, dir)
}

// bump returns how much to add to a backup's revision so that it exceeds every revision that a watcher has seen. The result
// brings the revision exactly to the current time in microseconds. A fixed step would repeat revisions when a backup is
// restored twice, or put them ahead of those of the next restore.
func bump(revision int64) uint64 {
	if behind := time.Now().UnixMicro() - revision; behind > 0 {
		return uint64(behind)
	}
	return blindBump
}

func markRestored(ctx context.Context, dataDir string) (err error) {
	embedded, err := StartEmbedded(ctx, dataDir, noQuota)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, embedded.Close()) }()
	etcd, err := dial(storagebackend.TransportConfig{ServerList: []string{embedded.Endpoint}})
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()

	if _, err := readFormat(ctx, etcd); err != nil {
		return err
	}
	unused, err := isNewStore(ctx, etcd)
	if err != nil {
		return err
	}
	if unused {
		return errForeign
	}
	// The backup of a full store has the alarm in it.
	if err := clearSpaceAlarms(ctx, etcd); err != nil {
		return err
	}
	_, err = etcd.Put(ctx, restoredKey, "true")
	return err
}

// checkNotRestoring keeps a server from beginning a new fleet in the gap that a killed restore has left.
func checkNotRestoring(dataDir string) error {
	if fileutil.Exist(filepath.Join(dataDir, stagingDir)) && !fileutil.Exist(filepath.Join(dataDir, etcdDir)) {
		return errors.New("a restore was interrupted: run `skein restore` again")
	}
	return nil
}

// OnceRestored calls hold if the store has been restored, and at every start until that has succeeded.
func (s *Store) OnceRestored(ctx context.Context, hold func() error) error {
	mark, err := s.etcd.Get(ctx, restoredKey)
	if err != nil || len(mark.Kvs) == 0 {
		return err
	}
	if err := hold(); err != nil {
		return fmt.Errorf("the store has been restored, and the fleet cannot be put on hold: %w", err)
	}
	_, err = s.etcd.Delete(ctx, restoredKey)
	return err
}
