package scheduler

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/placement"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// doubtTime is how long a write with an unknown outcome is counted as stored, unless the cache shows the outcome sooner. It
// equals the API server's request timeout.
const doubtTime = time.Minute

// writeState is what is known of the write of an assumed binding.
type writeState int

const (
	writeSent writeState = iota
	writeStored
	writeInDoubt
)

// assumption is a binding that the scheduler has planned, and that the cache does not show yet. As with kube-scheduler's assumed
// pods, later plans count its replicas, its quota and its affinity groups, however far the cache lags.
type assumption struct {
	name types.NamespacedName
	// binding has the resourceVersion that the write replaces, which is empty for a new binding.
	binding workv1alpha2.Binding
	demands demands
	// usesQuota is true if this version of the binding takes more of a quota than the version that it replaces.
	usesQuota bool

	state writeState
	// uid is empty until a new binding is stored. version is the resourceVersion that the write returned.
	uid     types.UID
	version string
	// seenOwn is the newest resourceVersion that the cache has shown for this binding, and seenAny the newest for any binding of
	// the same kind.
	seenOwn, seenAny string
	// deleted is the UID of the last binding with this name whose deletion the cache has shown.
	deleted types.UID
	// until is when the assumption expires. Zero means that it does not expire.
	until time.Time
}

func (a *assumption) expires() bool { return !a.until.IsZero() }

// assumeAndStore calls store, which writes the plan's binding. If the spec is new, the binding is assumed before the write.
func (r *Reconciler) assumeAndStore(ctx context.Context, current workv1alpha2.Binding, plan placement.Outcome, store func() error) error {
	b := plan.Binding
	if current != nil && equality.Semantic.DeepEqual(current.GetSpec(), b.GetSpec()) {
		return store()
	}
	written := r.reservations.assume(b, placement.Reservations(ctx, b, r.interpreters), plan.UsesQuota)
	err := store()
	written(err)
	return err
}

// assume makes later plans count b. The caller must then write b, and call written with the result.
func (r *reservations) assume(b workv1alpha2.Binding, demands demands, usesQuota bool) (written func(error)) {
	a := &assumption{
		name: client.ObjectKeyFromObject(b), binding: b.DeepCopyObject().(workv1alpha2.Binding),
		demands: demands, usesQuota: usesQuota, uid: b.GetUID(), seenOwn: b.GetResourceVersion(),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assumed = append(r.assumed, a)

	return func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case err == nil:
			a.state, a.version, a.uid = writeStored, b.GetResourceVersion(), b.GetUID()
			r.forget(func(earlier *assumption) bool { return earlier != a && earlier.name == a.name })
		case refused(err):
			r.forget(func(other *assumption) bool { return other == a })
		default:
			a.state, a.until = writeInDoubt, r.clock.Now().Add(doubtTime)
			r.sweepAfter(reportingLag)
		}
		r.confirm()
	}
}

// refused reports whether a write has certainly not been stored. After a timeout or a server error it may have been.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return utilnet.IsConnectionRefused(err)
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError || code == http.StatusInsufficientStorage
}

// forget drops the assumptions for which wrong returns true. Their capacity is offered to waiting templates only after a delay.
// Otherwise a waiting template whose write is always refused would be retried in a tight loop.
func (r *reservations) forget(wrong func(*assumption) bool) {
	if slices.ContainsFunc(r.assumed, wrong) {
		r.assumed = slices.DeleteFunc(r.assumed, wrong)
		r.sweepAfter(reportingLag)
	}
}

// observe records from an event how far the cache has caught up. Events of the other kind of binding say nothing, because
// namespaced and cluster-scoped bindings have separate watches.
func (a *assumption) observe(c informer.Change[workv1alpha2.Binding]) {
	b := c.Latest()
	if (b.GetNamespace() == "") != (a.name.Namespace == "") {
		return
	}
	if informer.Newer(b.GetResourceVersion(), a.seenAny) {
		a.seenAny = b.GetResourceVersion()
	}
	switch {
	case client.ObjectKeyFromObject(b) != a.name:
	case c.New == nil: // After a relist, the event has the last cached resourceVersion, not that of the deletion.
		a.deleted = b.GetUID()
	case informer.Newer(b.GetResourceVersion(), a.seenOwn):
		a.seenOwn = b.GetResourceVersion()
	}
}

// inCache reports whether the cache shows the outcome of the write. An event from before the write does not count.
func (a *assumption) inCache() bool {
	switch {
	case a.state == writeSent:
		return false
	case a.deleted != "" && a.deleted == a.uid:
		return true
	case a.state == writeStored:
		return !informer.Newer(a.version, a.seenOwn)
	}
	// The write is in doubt. Only one write can replace a resourceVersion, so the next version in the cache either comes from
	// this write or proves that it failed.
	return a.seenOwn != a.binding.GetResourceVersion()
}

// confirm drops the assumptions that the cache has caught up with. From then on the cached binding is counted instead.
func (r *reservations) confirm() {
	r.assumed = slices.DeleteFunc(r.assumed, func(a *assumption) bool {
		if a.inCache() {
			r.markUnreported(a.demands, r.podless[a.name])
			if a.seenOwn != a.version { // The cache has another version, which may need less capacity.
				r.sweepAfter(reportingLag)
			}
			return true
		}
		if a.state == writeStored && !a.expires() && !informer.Newer(a.version, a.seenAny) {
			// The cache has passed this write without showing it, so the informer has relisted. The binding's event is about to
			// come, unless the binding was deleted in the meantime.
			a.until = r.clock.Now().Add(reportingLag)
			r.sweepAfter(reportingLag)
		}
		return false
	})
}

// withAssumed returns the cached bindings of a namespace, which list reads, and the assumed ones for which counts is true. An
// assumed binding that is known to be stored replaces its cached version. Until that is known, both are returned.
func (r *reservations) withAssumed(namespace string, list func() []workv1alpha2.Binding, counts func(*assumption) bool) []workv1alpha2.Binding {
	// No assumption is dropped while the mutex is locked, so a binding cannot be missing from both the cache and the assumptions.
	r.mu.Lock()
	defer r.mu.Unlock()
	bindings := list()
	for _, a := range r.assumed {
		if a.name.Namespace != namespace {
			continue
		}
		if a.state == writeStored {
			bindings = slices.DeleteFunc(bindings, func(b workv1alpha2.Binding) bool { return b.GetName() == a.name.Name })
		}
		if counts(a) {
			bindings = append(bindings, a.binding)
		}
	}
	return bindings
}
