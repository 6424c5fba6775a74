package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"golang.org/x/sync/errgroup"
)

// These are bytes on the data directory's volume.
const (
	// segmentSize is the size of one file of etcd's write-ahead log. etcd preallocates the next file when it starts one.
	segmentSize = 8 << 20
	// startSpace is what etcd needs to open a store.
	startSpace = segmentSize + 2<<20
	// writeSpace must be left after any write, and growSpace after one that makes the store larger.
	writeSpace = segmentSize + 4<<20
	growSpace  = 4 * segmentSize
	// logSpace must also be free before the store grows, unless deletions have freed that much inside the store's file. The
	// write-ahead log grows into it when writes resume after those deletions.
	logSpace = 2 * segmentSize
	// reserveSize is the size of a placeholder file that is deleted when the volume is full, so that deletions can still be
	// written. It is large enough to leave writeSpace after a start, which allocates one log file and may begin the next.
	reserveSize = 32 << 20
	// aheadSize is allocated past the end of the store's file, for commits that are under way when someone else fills the volume.
	aheadSize = 8 << 20
	// ampleSpace is more than all the writes that the server lets run at once could take.
	ampleSpace = 4 << 30
	unlimited  = 1 << 60
)

const reserveFile = "reserve"

// volume keeps the embedded etcd from running out of disk space, which would make etcd end the process. A nil *volume stands
// for an external etcd, and always has space.
type volume struct {
	dir       string
	available func(dir string) (int64, error)
	backend   func() backend.Backend

	mu sync.Mutex
	// claimed is the space set aside for writes in progress.
	claimed  int64
	reserved bool

	// trimmed is the log's newest file at the last trimLog. Only upkeep uses it.
	trimmed string
}

// diskSpace is the space that a volume has for the store, in bytes.
type diskSpace struct {
	// free is what can be written now. spare is the same, minus reserveSize if the reserve file does not exist.
	free, spare int64
	// reusable is free inside the store's file.
	reusable int64
}

func (r diskSpace) canWrite(size int64) bool { return r.free-size >= writeSpace }

func (r diskSpace) canGrow(size int64) bool {
	return r.spare-size >= growSpace && r.spare+r.reusable-size >= growSpace+logSpace
}

func availableIn(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, fmt.Errorf("measuring the volume of %s: %w", dir, err)
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

// prepareVolume gives up the reserve of an earlier run, so that a server starts on a full volume too.
func prepareVolume(dir string) error {
	if err := os.RemoveAll(filepath.Join(dir, reserveFile)); err != nil {
		return err
	}
	free, err := availableIn(dir)
	if err == nil && free < startSpace {
		return fmt.Errorf("its volume is full, with %d MiB free: enlarge it, or remove what else is on it", free>>20)
	}
	return err
}

// ample reports whether writes need no claim.
func (v *volume) ample() bool {
	if v == nil {
		return true
	}
	free, err := v.available(v.dir)
	return err == nil && free >= ampleSpace
}

// claim sets space aside for writing a value, or refuses with errVolumeFull. Call done when the write has returned.
func (v *volume) claim(length int, grows bool) (done func(), _ error) {
	if v.ample() {
		return func() {}, nil
	}
	size := 2 * int64(length) // once in the log, and once in the store's file
	v.mu.Lock()
	defer v.mu.Unlock()
	r, err := v.measure()
	if err != nil {
		return nil, err
	}
	if !r.canWrite(size) || grows && !r.canGrow(size) {
		return nil, errVolumeFull
	}
	v.claimed += size
	return func() {
		// etcd commits in batches, and until then the volume does not show what a write takes.
		if length > slack && r.free < 8*growSpace {
			v.backend().ForceCommit()
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.claimed -= size
	}, nil
}

// measure returns the volume's space. It deletes the reserve file if nothing could be written otherwise. The caller must have
// locked mu.
func (v *volume) measure() (diskSpace, error) {
	free, err := v.available(v.dir)
	if err == nil && v.reserved && free < writeSpace+segmentSize {
		if err := os.RemoveAll(filepath.Join(v.dir, reserveFile)); err != nil {
			return diskSpace{}, err
		}
		v.reserved = false
		free, err = v.available(v.dir)
	}
	store := v.backend()
	r := diskSpace{free: free - v.claimed, spare: free - v.claimed, reusable: store.Size() - store.SizeInUse()}
	if !v.reserved {
		r.spare -= reserveSize
	}
	return r, err
}

// refreshReserve preallocates space for the store's file and creates the reserve file, if the volume has enough space for them.
// It returns the space that is left.
func (v *volume) refreshReserve() (diskSpace, error) {
	if v == nil {
		return diskSpace{free: unlimited, spare: unlimited}, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	r, err := v.measure()
	if err != nil {
		return r, err
	}
	if r.canWrite(aheadSize + logSpace) { // never preallocate the space that deletions need
		allocateAhead(datadir.ToBackendFileName(filepath.Join(v.dir, etcdDir)), v.backend().Size(), aheadSize)
	}
	if !v.reserved && r.spare >= growSpace+aheadSize {
		if err := allocate(filepath.Join(v.dir, reserveFile), reserveSize); err != nil {
			return r, fmt.Errorf("reserving space on the volume: %w", err)
		}
		v.reserved = true
	}
	return v.measure()
}

func allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fileutil.Preallocate(file, size, true), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// trimLog makes etcd delete the old files of its write-ahead log, which etcd does only after a snapshot.
func (v *volume) trimLog(ctx context.Context, etcd clientv3.Maintenance) error {
	segments, err := fileutil.ReadDir(datadir.ToWALDir(filepath.Join(v.dir, etcdDir)), fileutil.WithExt(".wal"))
	if err != nil || len(segments) <= keptSegments || segments[len(segments)-1] == v.trimmed {
		return err
	}
	if err := forceSnapshot(ctx, etcd); err != nil {
		return err
	}
	v.trimmed = segments[len(segments)-1]
	return nil
}

// forceSnapshot makes the embedded etcd take a snapshot. It takes one every snapshotEntries entries and has no safe way to request
// one, so this adds that many no-op entries.
func forceSnapshot(ctx context.Context, etcd clientv3.Maintenance) error {
	var entries errgroup.Group
	entries.SetLimit(50)
	for range snapshotEntries + 1 {
		entries.Go(func() error {
			_, err := etcd.AlarmList(ctx)
			return err
		})
	}
	if err := entries.Wait(); err != nil {
		return fmt.Errorf("trimming etcd's log: %w", err)
	}
	return nil
}
