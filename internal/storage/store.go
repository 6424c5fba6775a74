package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/registry/generic"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const (
	// An object's key is /skein/GROUP/RESOURCE/[NAMESPACE/]NAME, with "core" for the empty group.
	keyPrefix = "/skein"

	openTimeout = 10 * time.Second
)

// HistoryGroup is not served. Each of its resources stores the earlier pod templates of the resource of that name in the group apps,
// and is encrypted like that one. No CRD can have the group, since it has no dot.
const HistoryGroup = "history"

// Uncollected are the groups that no garbage collector sees: the host is not told that they can be deleted,
// and the fleet's collector ignores them.
var Uncollected = sets.New(autoscalingv1alpha1.GroupName, fleetv1alpha1.GroupName, networkingv1alpha1.GroupName, policyv1alpha1.GroupName, workv1alpha1.GroupName)

// A Permission lets a Store do what could harm data that it does not know of.
type Permission int

const (
	// MayMaintain lets it compact etcd, defragment it and clear its alarms, all of which affect whoever else uses that etcd.
	MayMaintain Permission = iota
	// MayStartEmpty lets it begin a new fleet although the host records an earlier store.
	MayStartEmpty
)

// Store is an etcd, with keys that are known to read it.
type Store struct {
	etcd       *clientv3.Client
	config     storagebackend.Config
	encryption value.ResourceTransformers
	// openRaw returns a resource's storage in etcd, with no cache.
	openRaw       func(config *storagebackend.ConfigForResource, newObject, newList func() runtime.Object, prefix string) (storage.Interface, factory.DestroyFunc, error)
	stopCompactor func()
	// keyring is nil if the keys come from a file.
	keyring *keyring
	// secrets are those of Skein's namespace on the host, if there is a host.
	secrets  corev1client.SecretInterface
	volume   *volume
	maintain bool
	// formatRecorded is true once the store is known to have this server's format.
	formatRecorded atomic.Bool
	// full is true while etcd is at its quota.
	full atomic.Bool
	// lastRound is the revision at the last round of upkeep.
	lastRound atomic.Int64
	// memory is nil until KeepWithin is called.
	memory atomic.Pointer[memory]
	// caches has each *watchCache as a key.
	caches sync.Map
}

// Open checks etcd against the keys: those of the file encryptionConfig or, if that is empty, the ones on the host.
// With a file, host may be nil, and the store's use is then neither recorded nor checked.
// Connections to key management services last as long as ctx.
func Open(ctx context.Context, etcd storagebackend.TransportConfig, encryptionConfig string, host corev1client.SecretsGetter, permissions ...Permission) (*Store, error) {
	return openStore(ctx, etcd, nil, encryptionConfig, host, permissions)
}

func openStore(
	ctx context.Context, etcd storagebackend.TransportConfig, volume *volume, encryptionConfig string, host corev1client.SecretsGetter, permissions []Permission,
) (_ *Store, err error) {
	if err := dropListSnapshots(); err != nil {
		return nil, err
	}
	client, err := dial(etcd)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to etcd, check the --etcd flags: %w", err)
	}
	defer func() {
		if err != nil {
			_ = client.Close()
		}
	}()

	opening, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	newStore, err := isNewStore(opening, client)
	if err != nil {
		return nil, fmt.Errorf("etcd does not answer at %s, check the --etcd flags: %w", strings.Join(etcd.ServerList, ", "), err)
	}
	found, err := readFormat(opening, client)
	if err != nil {
		return nil, err
	}

	s := &Store{
		etcd: client, config: *storagebackend.NewDefaultConfig(keyPrefix, nil), volume: volume, maintain: slices.Contains(permissions, MayMaintain),
		openRaw: generic.NewRawStorage, stopCompactor: func() {},
	}
	if host != nil {
		s.secrets = host.Secrets(fleetv1alpha1.SystemNamespace)
	}
	if !s.maintain {
		s.config.CompactionInterval = 0 // etcd has one history for all its keys
	}
	s.config.Transport.ServerList = etcd.ServerList
	s.config.Transport.TrustedCAFile, s.config.Transport.CertFile, s.config.Transport.KeyFile = etcd.TrustedCAFile, etcd.CertFile, etcd.KeyFile
	if newStore && host != nil && !slices.Contains(permissions, MayStartEmpty) {
		if err := s.checkUnused(opening); err != nil {
			return nil, err
		}
	}
	if encryptionConfig == "" {
		s.keyring, err = openKeyring(opening, s.secrets, newStore)
		s.encryption = s.keyring
	} else {
		s.encryption, err = configuredKeys(ctx, encryptionConfig)
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkEncryption(opening, cmp.Or(encryptionConfig, keySource)); err != nil {
		return nil, err
	}
	if found.format < format && !newStore {
		if err := s.announceRaise(opening); err != nil {
			return nil, err
		}
	}
	if err := s.rewriteBorrowing(ctx); err != nil { // All is still readable, and a full store must start so that it can be emptied.
		klog.FromContext(ctx).Error(err, "Some objects are not encrypted with the present key yet, and the next start tries again")
	}
	s.maintainKey(ctx)
	// A server must know that its store is full before its first write. An unreachable etcd member is no reason not to start.
	if err := errors.Join(s.maintainOnce(ctx), s.recordFormat(ctx)); err != nil {
		klog.FromContext(ctx).Error(err, "The store's upkeep failed, and will be tried again")
	}
	return s, nil
}

// Close ends the connection to etcd. Left open, it would complain when an embedded etcd stops.
func (s *Store) Close() {
	// This is the last chance for a key that was deleted a moment ago.
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	if err := s.KeepKey(ctx); err != nil {
		klog.ErrorS(err, "The encryption key on the host could not be confirmed before stopping")
	}
	s.stopCompactor()
	_ = s.etcd.Close()
}

func dial(etcd storagebackend.TransportConfig) (*clientv3.Client, error) {
	config := clientv3.Config{Endpoints: etcd.ServerList, Logger: zap.NewNop()}
	if files := (transport.TLSInfo{TrustedCAFile: etcd.TrustedCAFile, CertFile: etcd.CertFile, KeyFile: etcd.KeyFile}); !files.Empty() || files.TrustedCAFile != "" {
		var err error
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, err
		}
	}
	return clientv3.New(config)
}

// ApplyTo gives a server etcd's health checks, and has its flow control weigh lists by what is stored.
func (s *Store) ApplyTo(server *genericapiserver.Config) error {
	s.config.StorageObjectCountTracker = server.StorageObjectCountTracker
	return genericoptions.NewEtcdOptions(&s.config).ApplyTo(server)
}

// Options returns the storage options of resources that codec encodes.
func (s *Store) Options(codec runtime.Codec) generic.RESTOptionsGetter {
	return options{s, codec}
}

type options struct {
	store *Store
	codec runtime.Codec
}

func (o options) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	config := o.store.config.ForResource(resource)
	config.Codec = o.codec
	encryptedAs := resource
	if resource.Group == HistoryGroup {
		encryptedAs.Group = appsv1.GroupName
	}
	config.Transformer = compressing{o.store.encryption.TransformerForResource(encryptedAs)}

	decorator := o.store.cached
	if resource == (schema.GroupResource{Resource: "events"}) || resource.Group == HistoryGroup {
		// These are read rarely, so they get no watch cache.
		decorator = o.store.uncached
	}
	return generic.RESTOptions{
		StorageConfig:  config,
		Decorator:      o.store.capped(decorator),
		ResourcePrefix: resourcePrefix(resource),
		// Without a collector, the finalizer of a foreground deletion would stay for ever.
		EnableGarbageCollection:   !Uncollected.Has(resource.Group),
		DeleteCollectionWorkers:   4,
		CountMetricPollPeriod:     time.Minute,
		StorageObjectCountTracker: config.StorageObjectCountTracker,
	}, nil
}

// uncached is a generic.StorageDecorator.
func (s *Store) uncached(
	config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	return s.openRaw(config, newObject, newList, prefix)
}

func resourcePrefix(resource schema.GroupResource) string {
	return cmp.Or(resource.Group, "core") + "/" + resource.Resource
}
