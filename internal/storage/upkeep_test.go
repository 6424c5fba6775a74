package storage

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/kubernetes/scheme"
)

// configMaps is the storage of ConfigMaps, without a cache.
type configMaps struct {
	t *testing.T
	storage.Interface
}

func openConfigMaps(t *testing.T, s *Store) configMaps {
	options, err := s.Options(scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion)).GetRESTOptions(schema.GroupResource{Resource: "configmaps"}, nil)
	must(t, err)
	store, destroy, err := s.capped(s.uncached)(options.StorageConfig, "/c", nil,
		func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} }, nil, nil, nil)
	must(t, err)
	t.Cleanup(destroy)
	return configMaps{t, store}
}

func noise(size int) map[string][]byte {
	data := make([]byte, size)
	rand.Read(data)
	return map[string][]byte{"noise": data}
}

func (c configMaps) create(n, size int) error {
	return c.Create(c.t.Context(), fmt.Sprint("/c/", n), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(n)}, BinaryData: noise(size)}, &corev1.ConfigMap{}, 0)
}

func (c configMaps) edit(n int, edit func(*corev1.ConfigMap)) error {
	return c.GuaranteedUpdate(c.t.Context(), fmt.Sprint("/c/", n), &corev1.ConfigMap{}, true, nil, storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		edit(obj.(*corev1.ConfigMap))
		return obj, nil
	}), nil)
}

func (c configMaps) remove(n int) error {
	return c.Delete(c.t.Context(), fmt.Sprint("/c/", n), &corev1.ConfigMap{}, nil, storage.ValidateAllObjectFunc, nil, storage.DeleteOptions{})
}

// settle runs upkeep until the store has space, which etcd's figures may take some rounds to show.
func settle(t *testing.T, s *Store) {
	t.Helper()
	for range 5 {
		must(t, s.maintainOnce(t.Context()))
		if !s.full.Load() {
			return
		}
	}
	members, _ := s.measure(t.Context())
	t.Fatalf("the store stays full: %+v", members)
}

// fullStore returns a store that has just become full, below etcd's own quota, and the number of its ConfigMaps.
func fullStore(t *testing.T) (store *Store, c configMaps, stored int) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	for c = openConfigMaps(t, store); !store.full.Load(); stored++ {
		must(t, c.create(stored, 128<<10))
		// etcd learns its size when it commits, which a hash forces.
		_, err := store.etcd.HashKV(t.Context(), f.etcd.Endpoint, 0)
		must(t, err)
		must(t, store.maintainOnce(t.Context()))
	}
	return store, c, stored
}

func TestAListOfAFullStoreOutlastsARoundOfUpkeep(t *testing.T) {
	store, c, _ := fullStore(t)
	page := storage.ListOptions{Recursive: true, Predicate: storage.Everything}
	page.Predicate.Limit = 1
	var first corev1.ConfigMapList
	must(t, c.GetList(t.Context(), "/c", page, &first))
	must(t, c.edit(0, func(m *corev1.ConfigMap) { m.DeletionTimestamp = new(metav1.Now()) }))
	must(t, store.maintainOnce(t.Context()))
	page.Predicate.Continue = first.Continue
	must(t, c.GetList(t.Context(), "/c", page, &corev1.ConfigMapList{}))
}

func TestAFullStoreTakesWhatADeletionNeedsAndRecovers(t *testing.T) {
	store, c, stored := fullStore(t)
	wantError(t, c.create(stored, 1), "--storage-quota")
	wantError(t, c.edit(stored, func(*corev1.ConfigMap) {}), "store is full")
	wantError(t, c.edit(0, func(m *corev1.ConfigMap) { m.BinaryData = noise(140 << 10) }), "store is full")
	if err := c.create(0, 1); !storage.IsExist(err) {
		t.Errorf("creating what exists gave %v", err)
	}
	must(t, c.edit(0, func(m *corev1.ConfigMap) { m.DeletionTimestamp = new(metav1.Now()) }))

	for n := range stored / 2 {
		must(t, c.remove(n))
	}
	settle(t, store)
	must(t, c.create(stored, 64<<10))
}

func TestAStoreAtEtcdsQuotaOpensAndClearsItsAlarm(t *testing.T) {
	f := newFixture(t)
	store, err := f.open("")
	must(t, err)
	c := openConfigMaps(t, store)
	stored := 0
	for ; err == nil; stored++ {
		err = c.create(stored, 256<<10)
	}
	if !IsFull(err) {
		t.Fatalf("got %v, want the refusal of a full store", err)
	}

	_, err = f.open("")
	must(t, err)
	for n := range stored / 2 {
		must(t, c.remove(n))
	}
	settle(t, store)
	alarms, err := store.etcd.AlarmList(t.Context())
	must(t, err)
	if len(alarms.Alarms) > 0 {
		t.Errorf("still raised: %v", alarms.Alarms)
	}
	must(t, c.create(stored, 256<<10))
}

func TestAStoreThatHistoryHasFilledRecoversUnattended(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	c := openConfigMaps(t, store)
	for err == nil {
		err = c.edit(0, func(m *corev1.ConfigMap) { m.BinaryData = noise(256 << 10) })
	}
	wantError(t, err, "store is full")

	settle(t, store)
	members, err := store.measure(t.Context())
	must(t, err)
	if members[0].size > testQuota/4 {
		t.Errorf("the file still takes %d bytes", members[0].size)
	}
	kept, err := store.etcd.Get(t.Context(), "/skein/c/0", clientv3.WithCountOnly())
	must(t, err)
	if kept.Count != 1 {
		t.Error("the object went with its history")
	}
	must(t, c.create(1, 256<<10))
}

func TestAnExternalEtcdIsMaintainedOnlyWithPermission(t *testing.T) {
	f := newFixture(t)
	external := storagebackend.TransportConfig{ServerList: []string{f.etcd.Endpoint}}
	shared, err := Open(t.Context(), external, "", f.host)
	must(t, err)
	t.Cleanup(shared.Close)
	if shared.config.CompactionInterval != 0 {
		t.Errorf("it would be compacted every %s", shared.config.CompactionInterval)
	}
	first, err := shared.etcd.Put(t.Context(), "/theirs", "first")
	for must(t, err); err == nil; {
		_, err = shared.etcd.Put(t.Context(), "/theirs", string(noise(256 << 10)["noise"]))
	}
	history := func() error {
		_, err := shared.etcd.Get(t.Context(), "/theirs", clientv3.WithRev(first.Header.Revision))
		return err
	}

	must(t, errors.Join(shared.maintainOnce(t.Context()), history()))
	wantError(t, openConfigMaps(t, shared).create(0, 1), "--etcd-dedicated")
	// Its owner compacts it, and then it is all waste, under an alarm.
	members, err := shared.measure(t.Context())
	must(t, err)
	_, err = shared.etcd.Compact(t.Context(), members[0].revision, clientv3.WithCompactPhysical())
	must(t, err)
	must(t, shared.maintainOnce(t.Context()))
	if members, err = shared.measure(t.Context()); err != nil || !members[0].alarmed || members[0].size < testQuota/2 {
		t.Errorf("it was defragmented or disarmed: %+v, %v", members, err)
	}

	dedicated, err := Open(t.Context(), external, "", f.host, MayMaintain)
	must(t, err)
	t.Cleanup(dedicated.Close)
	settle(t, dedicated)
	if dedicated.config.CompactionInterval == 0 {
		t.Error("it would never be compacted")
	}
}

func TestOnlyRealWasteIsDefragmented(t *testing.T) {
	const mib = 1 << 20
	for u, want := range map[usage]bool{
		{size: 50 * mib, used: mib}:                            false,
		{size: 1000 * mib, used: 600 * mib}:                    false,
		{size: 1000 * mib, used: 400 * mib}:                    true,
		{size: 1000 * mib, used: 800 * mib, quota: 1024 * mib}: true,
		{size: 1000 * mib, used: 950 * mib, alarmed: true}:     true,
		{size: 1000 * mib, used: 999 * mib, alarmed: true}:     false,
	} {
		if u.wasteful() != want {
			t.Errorf("%+v: want %t", u, want)
		}
	}
}
