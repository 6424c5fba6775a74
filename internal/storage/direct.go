package storage

import (
	"context"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
)

// reachDirectly has the store's resources call an embedded etcd's functions. Kubernetes' own factory would open a gRPC connection
// for each resource, and encode every object twice more.
func (s *Store) reachDirectly(server *etcdserver.EtcdServer) {
	// These two need a client that has endpoints.
	feature.DefaultFeatureSupportChecker.CheckClient(s.etcd.Ctx(), s.etcd, storage.RequestWatchProgress)
	compactor := etcd3.StartCompactorPerEndpoint(s.etcd, s.config.CompactionInterval)
	s.stopCompactor = compactor.Stop

	s.openRaw = func(config *storagebackend.ConfigForResource, newObject, newList func() runtime.Object, prefix string) (storage.Interface, factory.DestroyFunc, error) {
		client := &kubernetes.Client{Client: v3client.New(server)}
		client.Kubernetes, client.KV = client, etcd3.NewETCDLatencyTracker(streaming{client.KV, s.etcd})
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

// streaming sends streamed reads over the socket, since a direct client has none. A cache is then filled a little at a time.
type streaming struct {
	clientv3.KV
	socket clientv3.KV
}

func (s streaming) GetStream(ctx context.Context, key string, options ...clientv3.OpOption) (clientv3.GetStreamChan, error) {
	return s.socket.GetStream(ctx, key, options...)
}
