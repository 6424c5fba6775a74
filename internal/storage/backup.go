package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A backup is a snapshot as etcd writes it: a bbolt file, and then its SHA-256.
const (
	boltMagic       = 0xED0CDAED
	boltMagicOffset = 16
)

var (
	errForeign = errors.New("it is not a backup of Skein: give a file that `skein backup` wrote")
	errDamaged = errors.New("it is truncated or damaged, since it does not match its hash")
)

// Snapshot streams a backup of one moment, while writes go on. Values stay encrypted as they are stored,
// so it fails if the key on the host could not read them.
func (s *Store) Snapshot(ctx context.Context) (io.ReadCloser, error) {
	if err := s.KeepKey(ctx); err != nil {
		return nil, err
	}
	return s.etcd.Snapshot(ctx)
}

// SaveBackup writes a backup to path, and returns its size. If the backup is incomplete or damaged, path is left unchanged.
func SaveBackup(path string, backup io.Reader) (int64, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".part-")
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	size, err := io.Copy(file, backup)
	if err != nil {
		return 0, err
	}
	if err := verify(file, size); err != nil {
		return 0, err
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	return size, rename(file.Name(), path)
}

func verify(backup io.ReaderAt, size int64) error {
	var magic uint32
	if binary.Read(io.NewSectionReader(backup, boltMagicOffset, 4), binary.NativeEndian, &magic) != nil || magic != boltMagic {
		return errForeign
	}
	if size < sha256.Size {
		return errDamaged
	}
	hash, stated := sha256.New(), make([]byte, sha256.Size)
	_, err1 := io.Copy(hash, io.NewSectionReader(backup, 0, size-sha256.Size))
	_, err2 := backup.ReadAt(stated, size-sha256.Size)
	if err := errors.Join(err1, err2); err != nil {
		return fmt.Errorf("reading it back: %w", err)
	}
	if !bytes.Equal(hash.Sum(nil), stated) {
		return errDamaged
	}
	return nil
}

// rename returns once the new name is on disk.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
