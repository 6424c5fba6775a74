// Package history notices that the hub's store has gone back in time, as when its volume is put back from a
// snapshot. It keeps the store's latest revision in a Lease on the host, and marks a store that is behind that as restored.
package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// leaseName is in the system namespace. Its holder is the fleet's UID.
	leaseName          = "skein-store"
	revisionAnnotation = fleetv1alpha1.GroupName + "/revision"

	// The first write after an idle period is recorded within pollInterval. A stream of writes is recorded once every
	// recordInterval.
	pollInterval   = 250 * time.Millisecond
	recordInterval = time.Second
	requestLimit   = 5 * time.Second
)

var errWentBack = errors.New("the store has gone back in time under a running server, which must start again")

// Store is the part of the hub's store that is needed.
type Store interface {
	Revision(context.Context) (int64, error)
	MarkRestored(context.Context) error
}

type keeper struct {
	store  Store
	leases coordinationclient.LeaseInterface
	fleet  types.UID
	// seen is the latest revision that was read, and recorded the latest that was written to the host's Lease.
	seen, recorded int64
}

// Keep marks the store as restored if it is behind the host's record, and from then on keeps that record current. The returned
// context ends if the store goes back while the server runs, since the server's caches then contain writes that the store has
// lost. Call stop once the server has stopped writing: it returns why the context ended, if that was why.
func Keep(ctx context.Context, store Store, host coordinationclient.LeasesGetter, fleet types.UID) (_ context.Context, stop func() error, _ error) {
	k := &keeper{store: store, leases: host.Leases(fleetv1alpha1.SystemNamespace), fleet: fleet}
	// Read the Lease before the store's revision. In the other order, another replica could record a newer revision in between,
	// and the store would seem to have gone back.
	lease, err := k.leases.Get(ctx, leaseName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, nil, fmt.Errorf("cannot tell whether the store has gone back in time: check that the host answers, and has this release's RBAC: %w", err)
	}
	if err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == string(fleet) {
		k.seen, _ = strconv.ParseInt(lease.Annotations[revisionAnnotation], 10, 64) // an unreadable record counts as no record
	}
	if _, err := k.read(ctx); err != nil {
		return nil, nil, err
	}
	k.record(ctx)

	ctx, end := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		defer end()
		result <- k.run(ctx)
	}()
	return ctx, func() error {
		end()
		err := <-result
		last := context.WithoutCancel(ctx)
		if _, readErr := k.read(last); readErr == nil {
			k.record(last)
		}
		return err
	}, nil
}

func (k *keeper) run(ctx context.Context) error {
	for pause := pollInterval; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		pause = pollInterval
		wentBack, err := k.read(ctx)
		switch {
		case wentBack:
			return errWentBack
		case err == nil && k.seen != k.recorded: // the server's health shows an etcd that does not answer
			k.record(ctx)
			pause = recordInterval
		}
	}
}

// read updates seen. If the store is behind that, it marks the store first.
func (k *keeper) read(ctx context.Context) (wentBack bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	revision, err := k.store.Revision(ctx)
	if err != nil {
		return false, fmt.Errorf("reading the store's revision: %w", err)
	}
	wentBack = revision < k.seen
	if wentBack {
		klog.FromContext(ctx).Info("The store has gone back in time, so the fleet is put on hold", "revision", revision, "was", k.seen)
		if err := k.store.MarkRestored(ctx); err != nil {
			return false, fmt.Errorf("the store has gone back in time, and cannot be marked as restored: %w", err)
		}
	}
	k.seen = revision
	return wentBack, nil
}

// record writes k.seen to the Lease on the host. It only logs a failure, because serving must not wait for an unavailable host.
func (k *keeper) record(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, Annotations: map[string]string{revisionAnnotation: strconv.FormatInt(k.seen, 10)}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(string(k.fleet))},
	}
	patch, _ := json.Marshal(lease) // a Lease always encodes
	_, err := k.leases.Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = k.leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err != nil {
		klog.FromContext(ctx).V(1).Info("Cannot record the store's revision on the host, and will try again", "err", err)
		return
	}
	k.recorded = k.seen
}
