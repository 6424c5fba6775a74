package sharding

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
)

// ErrNotOwner is returned for an action that only the process that owns a member may take.
var ErrNotOwner = errors.New("this controller no longer owns the member")

// An ownership is this process's right to act in one member, from acquiring the member Lease until releasing the member.
type ownership struct {
	term *Term
	// version is the resourceVersion of the member Lease as this process wrote it.
	version string
	// stopControllers stops the member's controllers, and returns when they have stopped.
	stopControllers func()

	ending atomic.Bool
	// writing is read-locked for the duration of each write to the member.
	writing sync.RWMutex
}

func (o *ownership) valid() bool { return o != nil && !o.ending.Load() && o.term.running() }

// end waits for the writes that are under way, and then stops the member's controllers. It does not cancel those writes, because
// a cancelled request may still be stored later.
func (o *ownership) end() {
	o.ending.Store(true)
	o.writing.Lock()
	defer o.writing.Unlock()
	o.stopControllers()
}

// Owns reports whether this process may act in a member now.
func (k *Keeper) Owns(cluster string) bool { return k.ownershipOf(cluster).valid() }

// Guard returns a transport that writes to a member only while this process owns it.
func (k *Keeper) Guard(cluster string, next http.RoundTripper) http.RoundTripper {
	return guard{keeper: k, cluster: cluster, next: next}
}

type guard struct {
	keeper  *Keeper
	cluster string
	next    http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return g.next.RoundTrip(request)
	}
	if o := g.keeper.ownershipOf(g.cluster); o != nil && o.writing.TryRLock() {
		defer o.writing.RUnlock()
		if o.valid() {
			return g.next.RoundTrip(request)
		}
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, ErrNotOwner
}
