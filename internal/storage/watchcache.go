package storage

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/cache"
)

// dropListSnapshots stops the watch caches from keeping a copy of their index for each change in their history, which would be a
// seventh of a large fleet's heap. A list's later pages are read from etcd instead.
var dropListSnapshots = sync.OnceValue(func() error {
	return utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.ListFromCacheSnapshot): false})
})

// A watchCache is a resource's storage behind Kubernetes' watch cache, which it can replace. That cache keeps deleted and outdated
// objects until a number of later changes push them out, so nothing else frees their memory.
type watchCache struct {
	// Interface is etcd. It serves the methods in which the cache has no part.
	storage.Interface
	config  cacher.Config
	current atomic.Pointer[generation]
	// keys lists the current generation's keys.
	keys atomic.Pointer[storage.KeysFunc]

	// replacing is locked while current changes, and guards destroyed.
	replacing sync.Mutex
	destroyed bool
}

// A generation is one of Kubernetes' watch caches.
type generation struct {
	*cacher.CacheDelegator
	cacher *cacher.Cacher
	// history counts the bytes of the changes that it has seen since it was filled, and so is at least what it keeps of them.
	history *atomic.Int64
	began   time.Time
	// starve ends its watch of etcd, and refuses it another.
	starve context.CancelFunc
	// filledIn is how long it took to fill, and nil until then.
	filledIn atomic.Pointer[time.Duration]
}

// cached is a generic.StorageDecorator.
func (s *Store) cached(
	config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	counted := *config
	counted.Transformer = countingHistory{config.Transformer}
	etcd, disconnect, err := s.openRaw(&counted, newObject, newList, prefix)
	if err != nil {
		return nil, nil, err
	}
	c := &watchCache{Interface: etcd, config: cacher.Config{
		Versioner: etcd.Versioner(), GroupResource: config.GroupResource, EventsHistoryWindow: config.EventsHistoryWindow, Codec: config.Codec,
		ResourcePrefix: prefix, KeyFunc: key, NewFunc: newObject, NewListFunc: newList, GetAttrsFunc: attributes, IndexerFuncs: triggers, Indexers: indexers,
	}}
	if _, err := c.renew(); err != nil {
		disconnect()
		return nil, nil, err
	}
	s.caches.Store(c, struct{}{})
	return c, sync.OnceFunc(func() {
		s.caches.Delete(c)
		c.replacing.Lock()
		defer c.replacing.Unlock()
		c.destroyed = true
		c.current.Load().stop()
		disconnect()
	}), nil
}

// replace starts a new cache, ends the old one and its watches, and returns when the new one is filled. Until then writes and gets
// go on, and watches and most lists are told to retry.
func (c *watchCache) replace(ctx context.Context) error {
	old, err := c.renew()
	if err != nil || old == nil {
		return err
	}
	// A Cacher that is stopped amid changes can block for ever on its queue of events, with its watches open and silent. One that
	// has lost its source is not ready, and queues nothing.
	old.starve()
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return !old.cacher.Ready(), nil })
	old.stop()
	return cmp.Or(err, c.current.Load().cacher.Wait(ctx))
}

// renew makes a new generation the current one. It returns the one before, if there is one to stop.
func (c *watchCache) renew() (old *generation, err error) {
	c.replacing.Lock()
	defer c.replacing.Unlock()
	if c.destroyed {
		return nil, nil
	}
	fed, starve := context.WithCancel(context.Background())
	next := &generation{history: new(atomic.Int64), began: time.Now(), starve: starve}
	config := c.config
	config.Storage = feed{Interface: c.Interface, cache: c, history: next.history, fed: fed}
	if next.cacher, err = cacher.NewCacherFromConfig(config); err != nil {
		starve()
		return nil, err
	}
	next.CacheDelegator = cacher.NewCacheDelegator(next.cacher, c.Interface)
	go func() {
		if next.cacher.Wait(context.Background()) == nil { // It fails once the cache is stopped.
			next.history.Store(0) // The cache may have been filled by a watch.
			next.filledIn.Store(new(time.Since(next.began)))
		}
	}()
	return c.current.Swap(next), nil
}

func (g *generation) stop() {
	g.Stop()
	g.cacher.Stop()
	g.starve()
}

func (c *watchCache) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	return c.current.Load().Get(ctx, key, options, out)
}

func (c *watchCache) GetList(ctx context.Context, key string, options storage.ListOptions, out runtime.Object) error {
	return c.current.Load().GetList(ctx, key, options, out)
}

func (c *watchCache) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	return c.current.Load().Watch(ctx, key, options)
}

func (c *watchCache) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return c.current.Load().GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached)
}

func (c *watchCache) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	return c.current.Load().Delete(ctx, key, out, preconditions, validate, cached, options)
}

func (c *watchCache) ReadinessCheck() error { return c.current.Load().ReadinessCheck() }

func (c *watchCache) CompactRevision() int64 { return c.current.Load().CompactRevision() }

// A feed is etcd as one generation sees it.
type feed struct {
	storage.Interface
	cache   *watchCache
	history *atomic.Int64
	// fed ends when the generation is to get no more changes.
	fed context.Context
}

type historyKey struct{}

var errReplaced = errors.New("the watch cache has been replaced")

func (f feed) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	if f.fed.Err() != nil {
		return nil, errReplaced
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, historyKey{}, f.history))
	context.AfterFunc(f.fed, cancel)
	changes, err := f.Interface.Watch(ctx, key, options)
	if err != nil {
		cancel()
		return nil, err
	}
	return sharingVersions(ctx, changes), nil
}

func (f feed) GetList(ctx context.Context, key string, options storage.ListOptions, out runtime.Object) error {
	if f.fed.Err() != nil {
		return errReplaced
	}
	return f.Interface.GetList(ctx, key, options, out)
}

// EnableResourceSizeEstimation is called by each generation, and etcd's storage allows it only once.
func (f feed) EnableResourceSizeEstimation(keys storage.KeysFunc) error {
	current := &f.cache.keys
	if current.Swap(&keys) != nil {
		return nil
	}
	return f.Interface.EnableResourceSizeEstimation(func(ctx context.Context) ([]string, error) { return (*current.Load())(ctx) })
}

// countingHistory adds the size of each value that a feed's watch reads to that feed's history.
type countingHistory struct{ value.Transformer }

func (c countingHistory) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	data, stale, err := c.Transformer.TransformFromStorage(ctx, data, key)
	if history, watched := ctx.Value(historyKey{}).(*atomic.Int64); watched {
		history.Add(int64(len(data)))
	}
	return data, stale, err
}
