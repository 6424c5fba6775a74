package storage

import (
	"context"
	"sync"

	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Open is the package's Open for this etcd, which the store's resources then reach by function calls.
// Kubernetes' own storage would give each of them a gRPC connection, and encode every object twice more.
func (e *Embedded) Open(ctx context.Context, encryptionConfig string, host corev1client.SecretsGetter) (*Store, error) {
	s, err := Open(ctx, storagebackend.TransportConfig{ServerList: []string{e.Endpoint}}, encryptionConfig, host)
	if err != nil {
		return nil, err
	}
	// These two go by a client's endpoints, which a direct one does not have.
	feature.DefaultFeatureSupportChecker.CheckClient(s.etcd.Ctx(), s.etcd, storage.RequestWatchProgress)
	compactor := etcd3.StartCompactorPerEndpoint(s.etcd, s.config.CompactionInterval)
	s.raw, s.stopCompactor = direct(e.etcd.Server, compactor), compactor.Stop
	return s, nil
}

// direct opens resources in server. Each has a client of its own, for the one watch that fills its cache.
func direct(server *etcdserver.EtcdServer, compactor etcd3.Compactor) generic.StorageDecorator {
	return func(
		config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		client := &kubernetes.Client{Client: v3client.New(server)}
		client.Kubernetes = client
		var versioner storage.APIObjectVersioner
		store, err := etcd3.New(client, compactor, config.Codec, newObject, newList, config.Prefix, prefix, config.GroupResource,
			etcd3.WithCorruptObjErrorHandlingTransformer(config.Transformer), config.LeaseManagerConfig,
			etcd3.WithCorruptObjErrorHandlingDecoder(etcd3.NewDefaultDecoder(config.Codec, versioner)), versioner)
		if err != nil {
			return nil, nil, err
		}
		return etcd3.NewStoreWithUnsafeCorruptObjectDeletion(store, config.GroupResource), sync.OnceFunc(func() {
			store.Close()
			_ = client.Close()
		}), nil
	}
}

// cached puts Kubernetes' watch cache in front of what open returns.
func cached(open generic.StorageDecorator) generic.StorageDecorator {
	return func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := open(config, prefix, key, newObject, newList, attributes, triggers, indexers)
		if err != nil {
			return nil, nil, err
		}
		watchCache, err := cacher.NewCacherFromConfig(cacher.Config{
			Storage: store, Versioner: store.Versioner(), Codec: config.Codec, EventsHistoryWindow: config.EventsHistoryWindow,
			GroupResource: config.GroupResource, ResourcePrefix: prefix, KeyFunc: key, NewFunc: newObject, NewListFunc: newList,
			GetAttrsFunc: attributes, IndexerFuncs: triggers, Indexers: indexers,
		})
		if err != nil {
			destroy()
			return nil, nil, err
		}
		front := cacher.NewCacheDelegator(watchCache, store)
		return front, sync.OnceFunc(func() {
			front.Stop()
			watchCache.Stop()
			destroy()
		}), nil
	}
}
