package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	upkeepInterval = 5 * time.Second
	// upkeepLimit is ample for defragmenting a store at its quota.
	upkeepLimit   = 5 * time.Minute
	statusTimeout = 2 * time.Second
	// minWaste keeps a small store from being defragmented for next to nothing.
	minWaste = 64 << 20
	// largestWrite is what a value at etcd's limit of 1.5 MiB takes on the volume, in the log and in the file.
	largestWrite = 3 << 20
)

// usage is how one member of etcd stands against its quota, in bytes.
type usage struct {
	endpoint string
	// size is the file, and used the part of it that contains objects and their history.
	size, used, quota int64
	revision          int64
	// alarmed is etcd's NOSPACE alarm, under which it takes nothing but deletes.
	alarmed bool
	// volumeFull is true if the embedded etcd's volume has no space for the store to grow.
	volumeFull bool
}

// full reports whether the store must stop growing. It keeps a tenth of the quota for the writes that a deletion needs. An etcd
// before 3.6 does not report its quota.
func (u usage) full() bool { return u.alarmed || u.quota > 0 && u.used >= u.quota/10*9 }

// wasteful reports whether defragmenting is worth the pause. The quota applies to the file's size, so near the quota a smaller
// amount of waste is enough.
func (u usage) wasteful() bool {
	waste := u.size - u.used
	return waste > max(u.used, minWaste) || u.volumeFull && waste > logSpace || u.nearQuota() && waste > u.size/20 || u.alarmed && waste > u.size/100
}

func (u usage) nearQuota() bool { return u.quota > 0 && u.size >= u.quota/20*19 }

// Maintain keeps the store within its quota, keeps its key on the host, and follows rotations of the key, until ctx ends.
func (s *Store) Maintain(ctx context.Context) {
	go wait.UntilWithContext(ctx, s.maintainKey, keyInterval) // a defragmentation must not delay this
	wait.UntilWithContext(ctx, func(running context.Context) {
		ctx, cancel := context.WithTimeout(running, upkeepLimit)
		defer cancel()
		if err := errors.Join(s.maintainOnce(ctx), s.recordFormat(ctx), s.followRotation(ctx)); err != nil && running.Err() == nil {
			klog.FromContext(ctx).Error(err, "The store's upkeep failed, and will be tried again")
		}
	}, upkeepInterval)
}

// maintainKey keeps the key, and the record of the store's use, on the host.
func (s *Store) maintainKey(running context.Context) {
	ctx, cancel := context.WithTimeout(running, openTimeout)
	defer cancel()
	err := s.KeepKey(ctx)
	if err == nil {
		err = s.recordUse(ctx)
	}
	if err != nil && running.Err() == nil {
		klog.FromContext(ctx).Error(err, "The encryption key's upkeep failed, and will be tried again")
	}
}

// maintainOnce is one round of upkeep. Kubernetes' compactor does the routine compaction, but it begins with a write, which a
// full etcd refuses, so a full store is compacted here.
func (s *Store) maintainOnce(ctx context.Context) error {
	members, err := s.measure(ctx)
	if err != nil || !s.maintain {
		return err // While one etcd member is unreachable, pausing another could cost the quorum.
	}
	earlier := s.lastRound.Swap(members[0].revision)
	space, err := s.volume.refreshReserve()
	if err != nil || !space.canWrite(0) {
		return err // Upkeep writes too.
	}
	if members[0].volumeFull {
		if err := s.volume.trimLog(ctx, s.etcd); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(members, func(u usage) bool { return u.full() || u.volumeFull }); i >= 0 {
		// A list's later pages need the revision of its first, so a round's worth of history stays unless etcd has run out.
		upTo := members[i].revision
		if earlier > 0 && !members[i].alarmed {
			upTo = min(upTo, earlier)
		}
		if _, err := s.etcd.Compact(ctx, upTo, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("compacting: %w", err)
		}
		if members, err = s.measure(ctx); err != nil {
			return err
		}
	}
	// Defragment one etcd member in each round, and always the first, so that all replicas of the server pick the same one.
	// Defragmenting copies the data in use, so it needs that much free space.
	if i := slices.IndexFunc(members, usage.wasteful); i >= 0 && space.canWrite(members[i].used) {
		klog.FromContext(ctx).Info("Defragmenting the store", "endpoint", members[i].endpoint, "size", members[i].size, "used", members[i].used)
		if _, err := s.etcd.Defragment(ctx, members[i].endpoint); err != nil {
			return fmt.Errorf("defragmenting %s: %w", members[i].endpoint, err)
		}
		if members, err = s.measure(ctx); err != nil {
			return err
		}
	}
	if !members[0].alarmed || slices.ContainsFunc(members, usage.nearQuota) {
		return nil
	}
	if err := clearSpaceAlarms(ctx, s.etcd); err != nil {
		return err
	}
	_, err = s.measure(ctx)
	return err
}

// measure asks every member, and publishes the usage of the fullest that answered.
func (s *Store) measure(ctx context.Context) ([]usage, error) {
	space, err := s.volume.refreshReserve()
	if err != nil {
		return nil, err
	}
	var members []usage
	var errs []error
	for _, endpoint := range s.etcd.Endpoints() {
		asking, cancel := context.WithTimeout(ctx, statusTimeout)
		status, err := s.etcd.Status(asking, endpoint)
		cancel()
		if err != nil {
			errs = append(errs, fmt.Errorf("asking %s for its size: %w", endpoint, err))
			continue
		}
		members = append(members, usage{
			endpoint: endpoint, size: status.DbSize, used: status.DbSizeInUse, quota: status.DbSizeQuota, revision: status.Header.Revision,
			volumeFull: !space.canGrow(largestWrite),
			alarmed:    slices.ContainsFunc(status.Errors, func(e string) bool { return strings.Contains(e, etcdserverpb.AlarmType_NOSPACE.String()) }),
		})
	}
	if len(members) > 0 {
		fullest := slices.MaxFunc(members, func(a, b usage) int { return cmp.Compare(a.used, b.used) })
		s.full.Store(fullest.full())
		fullest.publish(s.memory.Load())
	}
	return members, errors.Join(errs...)
}

// clearSpaceAlarms disarms etcd's NOSPACE alarms. It leaves a corruption alarm in place.
func clearSpaceAlarms(ctx context.Context, etcd clientv3.Maintenance) error {
	raised, err := etcd.AlarmList(ctx)
	if err != nil {
		return fmt.Errorf("listing etcd's alarms: %w", err)
	}
	for _, alarm := range raised.Alarms {
		if alarm.Alarm != etcdserverpb.AlarmType_NOSPACE {
			continue
		}
		if _, err := etcd.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
			return fmt.Errorf("clearing etcd's NOSPACE alarm: %w", err)
		}
	}
	return nil
}
