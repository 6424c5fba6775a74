package storage

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const volumeSize = 160 << 20

// fillWithTemplates writes from many callers at once until each is refused, and returns the numbers that were stored.
func fillWithTemplates(t *testing.T, c configMaps) []int {
	t.Helper()
	var next atomic.Int64
	var mu sync.Mutex
	var stored []int
	var writers sync.WaitGroup
	for range 32 {
		writers.Go(func() {
			for n := int(next.Add(1)); n < 2*volumeSize>>20; n = int(next.Add(1)) {
				if err := c.create(n, 1<<20); err != nil {
					if !errors.Is(err, errVolumeFull) {
						t.Errorf("got %v, want the refusal of a full volume", err)
					}
					return
				}
				mu.Lock()
				stored = append(stored, n)
				mu.Unlock()
			}
			t.Error("the volume took more than its size")
		})
	}
	writers.Wait()
	for n := int(next.Load()) + 1; c.create(n, 1<<20) == nil; n++ {
		stored = append(stored, n)
	}
	return stored
}

// awaitSpace runs upkeep until a large write is taken. etcd drops the files of its log on a timer of its own.
func awaitSpace(t *testing.T, s *Store, c configMaps, n int) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		return c.create(n, 1<<20) == nil, s.maintainOnce(ctx)
	}))
}

// usedIn returns the bytes that the files under dir take on disk.
func usedIn(dir string) (used int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // etcd may have removed it just now
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return used
}

// This one needs no mount: the volume is the data directory's real use of its disk, against a size that the test sets.
func TestAFullVolumeIsRefusedAndTakesDeletionsAndRecovers(t *testing.T) {
	f := newFixture(t)
	var others atomic.Int64
	f.etcd.volume.available = func(dir string) (int64, error) { return max(0, volumeSize-others.Load()-usedIn(dir)), nil }
	store, err := f.open("")
	must(t, err)
	c := openConfigMaps(t, store)
	must(t, errors.Join(c.create(0, 1), c.create(1, 1), c.create(2, 1)))

	others.Store(volumeSize - usedIn(f.etcd.volume.dir))
	err = c.create(3, 1)
	wantError(t, err, "enlarge the volume")
	if !IsFull(err) {
		t.Errorf("%v is no 507", err)
	}
	wantError(t, c.edit(0, func(m *corev1.ConfigMap) { m.BinaryData = noise(64 << 10) }), "enlarge the volume")
	must(t, c.edit(0, func(m *corev1.ConfigMap) { m.DeletionTimestamp = new(metav1.Now()) }))
	must(t, c.remove(0))

	others.Store(volumeSize) // the reserve is taken too
	wantError(t, c.remove(1), "enlarge the volume")
	wantError(t, c.edit(1, func(m *corev1.ConfigMap) { m.DeletionTimestamp = new(metav1.Now()) }), "enlarge the volume")
	must(t, c.edit(1, func(*corev1.ConfigMap) {}))
	must(t, store.maintainOnce(t.Context()))

	others.Store(0)
	must(t, errors.Join(c.create(3, 1<<20), store.maintainOnce(t.Context())))
	if !store.volume.reserved {
		t.Error("the reserve was not taken again")
	}
}
