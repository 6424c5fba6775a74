package storage

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/kubernetes/scheme"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const testMemory = 1 << 20

// limitMemory returns the live heap, in percent of the limit, for the test to set.
func limitMemory(s *Store) *atomic.Uint64 {
	var percent atomic.Uint64
	s.memory.Store(&memory{limit: testMemory, collect: func() {}, live: func() uint64 { return testMemory * percent.Load() / 100 }})
	return &percent
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("waited in vain for %s", what)
	}
}

// openCached keeps ConfigMaps as the given resource would be kept, with its watch cache. Their keys come from their names.
func openCached(t *testing.T, s *Store, resource schema.GroupResource) (configMaps, *watchCache) {
	options, err := s.Options(runtime.NewCodec(scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), scheme.Codecs.UniversalDeserializer())).GetRESTOptions(resource, nil)
	must(t, err)
	store, destroy, err := options.Decorator(options.StorageConfig, "/c", func(obj runtime.Object) (string, error) { return "/c/" + obj.(*corev1.ConfigMap).Name, nil },
		func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} }, storage.DefaultClusterScopedAttr, nil, nil)
	must(t, err)
	t.Cleanup(destroy)
	cache := store.(capped).Interface.(*watchCache)
	awaitFilled(t, cache)
	return configMaps{t, store}, cache
}

func awaitFilled(t *testing.T, c *watchCache) {
	t.Helper()
	await(t, "the cache to fill", func() bool { return c.current.Load().filledIn.Load() != nil })
}

func TestMemoryThatIsShortStopsTemplatesFirstAndTheirWorksLater(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	live := limitMemory(store)
	templates := openConfigMaps(t, store)
	works, _ := openCached(t, store, workv1alpha1.Resource("works"))
	bindings, _ := openCached(t, store, workv1alpha1.Resource("resourcebindings"))
	snapshots, _ := openCached(t, store, fleetv1alpha1.Resource("clusterrolloutsnapshots"))

	live.Store(50)
	must(t, templates.create(0, 1))
	must(t, templates.create(1, 1))

	live.Store(51)
	wantError(t, templates.create(2, 1), "apiserver.resources.limits.memory")
	if err := templates.edit(0, func(m *corev1.ConfigMap) { m.BinaryData = noise(2 * slack) }); !IsFull(err) {
		t.Errorf("an update that grows gave %v", err)
	}
	must(t, works.create(3, 1))
	must(t, bindings.create(5, 1))
	must(t, snapshots.create(6, 1))

	live.Store(76)
	wantError(t, works.create(4, 1), "apiserver.resources.limits.memory")
	must(t, templates.edit(0, func(m *corev1.ConfigMap) { m.DeletionTimestamp = new(metav1.Now()) }))
	must(t, bindings.edit(5, func(m *corev1.ConfigMap) { m.BinaryData = noise(2 * slack) }))
	must(t, templates.remove(1))

	live.Store(50)
	must(t, templates.create(2, 1))
}

func TestACacheThatDropsItsHistoryEndsItsWatchesAndLosesNothing(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	live := limitMemory(store)
	c, cache := openCached(t, store, corev1.Resource("configmaps"))
	watchFrom := func(version string) (watch.Interface, error) {
		return c.Watch(t.Context(), "/c/", storage.ListOptions{ResourceVersion: version, Recursive: true, Predicate: storage.Everything})
	}
	list := func() *corev1.ConfigMapList {
		var all corev1.ConfigMapList
		must(t, c.GetList(t.Context(), "/c/", storage.ListOptions{ResourceVersion: "0", Recursive: true, Predicate: storage.Everything}, &all))
		return &all
	}
	before := list().ResourceVersion
	old, err := watchFrom(before)
	must(t, err)
	for n := range 3 {
		must(t, c.create(n, testMemory/100))
	}
	must(t, c.remove(0))
	for range 4 {
		if event := <-old.ResultChan(); event.Type != watch.Added && event.Type != watch.Deleted {
			t.Fatalf("the watch got %v", event)
		}
	}

	first := cache.current.Load()
	must(t, store.freeMemory(t.Context()))
	if cache.current.Load() != first {
		t.Fatal("the cache was replaced with memory to spare")
	}
	live.Store(76)
	must(t, store.freeMemory(t.Context()))
	if event, open := <-old.ResultChan(); open {
		t.Fatalf("the old watch got %v", event)
	}
	awaitFilled(t, cache)
	second := cache.current.Load()
	must(t, store.freeMemory(t.Context()))
	if cache.current.Load() != second {
		t.Error("a cache with no history was replaced")
	}

	stale, err := watchFrom(before)
	must(t, err)
	if event := <-stale.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a watch from before the dropped history got %v", event)
	}
	now := list()
	if len(now.Items) != 2 {
		t.Fatalf("the new cache has %d objects, want 2", len(now.Items))
	}
	fresh, err := watchFrom(now.ResourceVersion)
	must(t, err)
	must(t, c.remove(1))
	if event := <-fresh.ResultChan(); event.Type != watch.Deleted {
		t.Errorf("a new watch got %v", event)
	}
	if stats, err := c.Stats(t.Context()); err != nil || stats.ObjectCount != 1 {
		t.Errorf("the statistics are %+v, with %v", stats, err)
	}
}

func TestMemoryStaysFullUntilAReplacedCacheIsFilledAndMeasured(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	c, cache := openCached(t, store, corev1.Resource("configmaps"))
	must(t, c.create(0, testMemory/100))
	first := cache.current.Load()
	await(t, "the cache to see it", func() bool { return first.history.Load() > 0 })

	store.memory.Store(&memory{
		limit: testMemory,
		live: func() uint64 {
			if cache.current.Load() != first {
				return 0 // A new cache is empty at first.
			}
			return testMemory
		},
		collect: func() {
			if err := c.create(1, 1); !IsFull(err) || !cache.current.Load().cacher.Ready() {
				t.Errorf("the heap is measured before the cache is filled, or a create before that gave %v", err)
			}
		},
	})
	must(t, store.freeMemory(t.Context()))
	must(t, c.create(1, 1))
}

func TestACacheIsReplacedAmidWritesThatItsWatchersDoNotRead(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	c, cache := openCached(t, store, corev1.Resource("configmaps"))
	for round := range 5 {
		stuck, err := c.Watch(t.Context(), "/c/", storage.ListOptions{Recursive: true, Predicate: storage.Everything})
		must(t, err)
		var writes errgroup.Group
		writes.SetLimit(50)
		for n := range 300 {
			writes.Go(func() error { return c.create(round*1000+n, 1) })
		}
		must(t, cache.replace(t.Context()))
		must(t, writes.Wait())
		for open := true; open; { // The old watch must end.
			_, open = <-stuck.ResultChan()
		}
		var all corev1.ConfigMapList
		must(t, c.GetList(t.Context(), "/c/", storage.ListOptions{Recursive: true, Predicate: storage.Everything}, &all))
		if want := (round + 1) * 300; len(all.Items) != want {
			t.Fatalf("%d objects are listed, want %d", len(all.Items), want)
		}
	}
}

func TestACacheThatIsSlowToFillIsReplacedRarely(t *testing.T) {
	for _, c := range []struct {
		live, history uint64
		age           time.Duration
		want          bool
	}{
		{live: 600, history: 10, age: 10 * time.Second, want: true},
		{live: 600, history: 9, age: time.Hour},
		{live: 600, history: 500, age: 9 * time.Second},
		{live: 751, history: 10, age: time.Second, want: true},
		{live: 751, history: 9, age: time.Hour},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			m := &memory{limit: 1000, live: func() uint64 { return c.live }}
			if got := m.worthReplacing(c.history, c.age, time.Second); got != c.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
