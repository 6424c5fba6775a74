package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// DefaultDataDir is where the server keeps its store, unless told otherwise.
	DefaultDataDir = "/var/lib/skein"
	// etcdDir is etcd's subdirectory, in the data directory.
	etcdDir = "etcd"
	noQuota = -1
	// maxSocketDir leaves space for a file name in the 104 bytes that the strictest system allows a socket's path.
	maxSocketDir = 90
	// etcd takes a snapshot every snapshotEntries log entries, and then keeps keptSegments files of its write-ahead log.
	snapshotEntries = 1000
	keptSegments    = 2
)

// etcd has no option for the size of a log segment. With its default of 64 MB, that much space would have to be free for even
// the smallest write to be safe.
func init() { wal.SegmentSizeBytes = segmentSize }

// Embedded is an etcd inside this process. Only this process's user can reach it.
type Embedded struct {
	// Endpoint is the URL of its socket.
	Endpoint string

	etcd      *embed.Etcd
	lock      *fileutil.LockedFile
	logLevel  zap.AtomicLevel
	socketDir string
	volume    *volume
	// made is true if this process made etcd's directory, and discard has Close remove it again.
	made    bool
	discard atomic.Bool
}

// StartEmbedded starts etcd on dataDir, where it may take quota bytes, and returns once it serves.
func StartEmbedded(ctx context.Context, dataDir string, quota int64) (*Embedded, error) {
	lock, err := lockDataDir(dataDir)
	if err != nil {
		return nil, err
	}
	e := &Embedded{lock: lock, logLevel: zap.NewAtomicLevelAt(zap.ErrorLevel)}
	if err := e.start(ctx, dataDir, quota); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start etcd in the data directory %s: %w", dataDir, err), e.Close())
	}
	return e, nil
}

// Open is the package's Open function for this etcd, which Skein has to itself and so may maintain.
func (e *Embedded) Open(ctx context.Context, encryptionConfig string, host corev1client.SecretsGetter, permissions ...Permission) (*Store, error) {
	etcd := storagebackend.TransportConfig{ServerList: []string{e.Endpoint}}
	s, err := openStore(ctx, etcd, e.volume, encryptionConfig, host, append([]Permission{MayMaintain}, permissions...))
	// If the start is refused because the store was lost, have Close remove the empty directory that this process created. It
	// would get in the way of a restore, or of putting the old directory back.
	e.discard.Store(e.made && errors.Is(err, errStoreLost))
	if err != nil {
		return nil, err
	}
	s.reachDirectly(e.etcd.Server)
	return s, nil
}

// Close stops etcd and releases the data directory.
func (e *Embedded) Close() error {
	if e.etcd != nil {
		// It logs the closing of each listener as an error, which would bury the reason for stopping.
		e.logLevel.SetLevel(zap.FatalLevel)
		e.etcd.Close()
	}
	var err error
	if e.discard.Load() {
		err = os.RemoveAll(filepath.Join(e.volume.dir, etcdDir))
	}
	return errors.Join(err, os.RemoveAll(e.socketDir), e.lock.Close())
}

func (e *Embedded) start(ctx context.Context, dataDir string, quota int64) (err error) {
	if err := checkNotRestoring(dataDir); err != nil {
		return err
	}
	if err := prepareVolume(dataDir); err != nil {
		return err
	}
	if e.socketDir, err = makeSocketDir(dataDir); err != nil {
		return err
	}
	socket := url.URL{Scheme: "unix", Path: filepath.Join(e.socketDir, "etcd")}
	e.Endpoint = socket.String()

	config := embed.NewConfig()
	config.Dir = filepath.Join(dataDir, etcdDir)
	e.made = !fileutil.Exist(config.Dir)
	config.ListenClientUrls = []url.URL{socket}
	config.AdvertiseClientUrls = []url.URL{socket}
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	config.QuotaBackendBytes = quota
	// The raft log stays in memory between snapshots, for followers that a single member does not have.
	config.SnapshotCount, config.SnapshotCatchUpEntries = snapshotEntries, 100
	config.MaxWalFiles = keptSegments
	logging := zap.NewProductionConfig()
	logging.Level, logging.DisableStacktrace = e.logLevel, true
	logger, err := logging.Build()
	if err != nil {
		return err
	}
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger.Named("etcd"))
	if e.etcd, err = embed.StartEtcd(config); err != nil {
		return err
	}
	e.volume = &volume{dir: dataDir, available: availableIn, backend: e.etcd.Server.Backend}
	select {
	case <-e.etcd.Server.ReadyNotify():
		return nil
	case err := <-e.etcd.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lockDataDir locks the data directory, and fails at once if it is in use; etcd's own lock would block silently. The lock is
// released when the process ends.
func lockDataDir(dir string) (*fileutil.LockedFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data directory, choose another --data-dir: %w", err)
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is locked by another Skein API server: stop that one, or choose another --data-dir", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to the data directory, choose another --data-dir: %w", err)
	}
	return lock, nil
}

// makeSocketDir returns an empty, private directory for etcd's socket. It is in dataDir, unless that path is too long for a
// socket or would need escaping in a URL.
func makeSocketDir(dataDir string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(dataDir, "run"))
	if err != nil {
		return "", err
	}
	if len(dir) > maxSocketDir || (&url.URL{Path: dir}).EscapedPath() != dir {
		return os.MkdirTemp("", "skein-etcd-")
	}
	// A killed server leaves its socket behind.
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}
