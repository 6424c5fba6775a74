package storage

import (
	"context"
	"fmt"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// format is the newest form of stored data that this server knows, as docs/storage.md describes it. Raise it with any change
	// that an earlier server would misread.
	format = 2
	// formatKey has the format of the newest server that has opened the store, in decimal. Format 1 had no such key.
	formatKey = keyPrefix + "/format"
)

// A formatRecord is what formatKey contains. Its revision is 0 if there is no such key.
type formatRecord struct {
	format   int
	revision int64
}

// readFormat fails unless this server can read the store.
func readFormat(ctx context.Context, etcd clientv3.KV) (formatRecord, error) {
	stored, err := etcd.Get(ctx, formatKey)
	if err != nil {
		return formatRecord{}, fmt.Errorf("cannot read the store's format: %w", err)
	}
	if len(stored.Kvs) == 0 {
		return formatRecord{format: 1}, nil
	}
	found, err := strconv.Atoi(string(stored.Kvs[0].Value))
	if err != nil || found < 1 {
		return formatRecord{}, fmt.Errorf("the store's key %s contains %.20q, which is no format's number: restore a backup", formatKey, stored.Kvs[0].Value)
	}
	if found > format {
		return formatRecord{}, fmt.Errorf("the data is in storage format %d, and this version of Skein reads formats up to %d: "+
			"use the newer version that wrote it, or restore a backup from before the upgrade", found, format)
	}
	return formatRecord{format: found, revision: stored.Kvs[0].ModRevision}, nil
}

// recordFormat raises the store's format to this server's. It never lowers one that a newer replica has recorded meanwhile.
func (s *Store) recordFormat(ctx context.Context) error {
	if s.formatRecorded.Load() {
		return nil
	}
	record, err := readFormat(ctx, s.etcd)
	if err != nil || record.format == format {
		s.formatRecorded.Store(err == nil)
		return err
	}
	value := strconv.Itoa(format)
	done, err := s.volume.claim(len(value), false)
	if err == nil {
		defer done()
		_, err = s.etcd.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(formatKey), "=", record.revision)).Then(clientv3.OpPut(formatKey, value)).Commit()
	}
	if err != nil {
		return fmt.Errorf("cannot record the store's format: %w", err)
	}
	return nil
}
