package storage

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// slack is how much an object may grow in a full store: enough for a deletion's marks, or a status.
const slack = 4 << 10

var (
	errFull = insufficientStorage("Skein's store is full: delete templates that are not needed, and it takes writes again within seconds; " +
		"or raise the API server's --storage-quota (for an external etcd, its --quota-backend-bytes). " +
		"Without --etcd-dedicated, it is for you to compact and defragment an external etcd, and to disarm its alarm")
	errVolumeFull = insufficientStorage("Skein's store is full, since its --data-dir has no space on the volume: " +
		"enlarge the volume, remove what else is on it, or delete templates that are not needed, and it takes writes again within a minute")
)

func insufficientStorage(message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage, Message: message}}
}

// IsFull reports whether err is the server's refusal of a write to a full store.
func IsFull(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && refusal.Status().Code == errFull.Status().Code
}

// capped is a resource's storage that does not grow while the store is full. It still takes the updates
// that a deletion needs, which etcd at its quota would not.
type capped struct {
	storage.Interface
	codec    runtime.Codec
	store    *Store
	resource schema.GroupResource
}

// derived reports whether the objects follow from templates that have been accepted, as bindings, Works and snapshots do.
func (c capped) derived() bool {
	return c.resource.Group == workv1alpha1.GroupName || c.resource.Group == fleetv1alpha1.GroupName && strings.HasSuffix(c.resource.Resource, "rolloutsnapshots")
}

// grows reports whether an update counts as growth. A binding's never does: its size is bounded, and if its bad news were refused,
// its good news would stay.
func (c capped) grows(before, after int) bool {
	isBinding := c.resource.Group == workv1alpha1.GroupName && strings.HasSuffix(c.resource.Resource, "resourcebindings")
	return !isBinding && after > before+slack
}

func (s *Store) capped(open generic.StorageDecorator) generic.StorageDecorator {
	return func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := open(config, prefix, key, newObject, newList, attributes, triggers, indexers)
		return capped{store, config.Codec, s, config.GroupResource}, destroy, err
	}
}

func (c capped) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if !c.tight() {
		return explainFull(c.Interface.Create(ctx, key, obj, out, ttl))
	}
	encoded, err := runtime.Encode(c.codec, obj)
	if err != nil {
		return err
	}
	done, err := c.claim(len(encoded), true)
	if err != nil {
		// The server tries to create its default objects at every start. Report that they exist, so that it can start with a
		// full store.
		if c.Get(ctx, key, storage.GetOptions{}, out) == nil {
			return storage.NewKeyExistsError(key, 0)
		}
		return err
	}
	defer done()
	return explainFull(c.Interface.Create(ctx, key, obj, out, ttl))
}

func (c capped) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	if !c.tight() {
		return explainFull(c.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached))
	}
	var done func()
	release := func() {
		if done != nil {
			done()
			done = nil
		}
	}
	defer release()
	claiming := func(old runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		release() // release the claim of an earlier attempt that met a conflict
		before, err := runtime.Encode(c.codec, old)
		if err != nil {
			return nil, nil, err
		}
		obj, ttl, err := update(old, stored)
		if err != nil {
			return nil, nil, err
		}
		after, err := runtime.Encode(c.codec, obj)
		creates := stored.ResourceVersion == 0 // A server-side apply creates this way.
		if err == nil && (creates || !bytes.Equal(before, after)) {
			done, err = c.claim(len(after), creates || c.grows(len(before), len(after)))
		}
		return obj, ttl, err
	}
	return explainFull(c.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, claiming, cached))
}

func (c capped) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	done, err := c.claim(0, false)
	if err != nil {
		return err
	}
	defer done()
	return c.Interface.Delete(ctx, key, out, preconditions, validate, cached, options)
}

// tight reports whether the store, its volume or memory is so full that each write must be measured. That costs one more
// encoding of the object.
func (c capped) tight() bool {
	return c.store.full.Load() || !c.store.volume.ample() || c.outOfMemory()
}

func (c capped) outOfMemory() bool {
	if c.derived() {
		return c.store.memory.Load().critical()
	}
	return c.store.memory.Load().full()
}

// claim admits a write against the quota, memory and the volume.
func (c capped) claim(length int, grows bool) (done func(), _ error) {
	if grows && c.store.full.Load() {
		return nil, errFull
	}
	if grows && c.outOfMemory() {
		return nil, errMemoryFull
	}
	return c.store.volume.claim(length, grows)
}

func explainFull(err error) error {
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return errFull
	}
	return err
}
