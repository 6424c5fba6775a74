package sharding

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// FleetLease is the Lease of the processes that belong to no shard.
const FleetLease = "skein-controller"

// A Candidate is a process that takes part in a leader election.
type Candidate struct {
	// Namespace and LeaseName name the Lease of the election.
	Namespace, LeaseName string
	Identity             string
	// Selection is nil unless the process belongs to a shard.
	Selection *Selection
}

// NewCandidate returns a candidate on the hub: for the fleet Lease if selection is nil, and otherwise for that shard's Lease.
func NewCandidate(identity string, selection *Selection) Candidate {
	c := Candidate{Namespace: fleetv1alpha1.SystemNamespace, LeaseName: FleetLease, Identity: identity, Selection: selection}
	if selection != nil {
		c.LeaseName += selection.leaseSuffix()
	}
	return c
}

// A Term is one unbroken period as leader. It has a deadline on the local clock, so a process that wakes from a freeze knows that
// its term is over before the leader elector notices.
type Term struct {
	Candidate
	clock clock.PassiveClock
	end   func()

	mu       sync.Mutex
	deadline time.Time
}

// NewTerm returns a term that begins when the Lease is won through Elect's client. It calls end if a renewal comes too late.
func NewTerm(candidate Candidate, clock clock.PassiveClock, end func()) *Term {
	return &Term{Candidate: candidate, clock: clock, end: end}
}

func (t *Term) running() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clock.Now().Before(t.deadline)
}

// extend moves the deadline. If the deadline has already passed it ends the term instead, because other processes may have taken
// over the members.
func (t *Term) extend(deadline time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.deadline.IsZero() || t.clock.Now().Before(t.deadline) {
		t.deadline = deadline
	} else {
		t.end()
	}
}

// Elect returns the client with which to run the election, so that each renewal of the Lease extends the term.
func (t *Term) Elect(client coordinationclient.LeasesGetter) coordinationclient.LeasesGetter {
	return electionLock{LeaseInterface: client.Leases(t.Namespace), term: t}
}

// electionLock is a Lease client that reports to a Term each write of the leader elector.
type electionLock struct {
	coordinationclient.LeaseInterface
	term *Term
}

func (b electionLock) Leases(string) coordinationclient.LeaseInterface { return b }

func (b electionLock) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return b.renew(lease, func() (*coordinationv1.Lease, error) { return b.LeaseInterface.Create(ctx, lease, options) })
}

func (b electionLock) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return b.renew(lease, func() (*coordinationv1.Lease, error) { return b.LeaseInterface.Update(ctx, lease, options) })
}

// renew calls write, which stores the Lease, and extends the term if that succeeds. The term is counted from before the request
// was sent, which is earlier than any other process can have seen the renewal.
func (b electionLock) renew(lease *coordinationv1.Lease, write func() (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	t, sent := b.term, b.term.clock.Now()
	if holder(lease) != t.Identity { // The elector is giving up the Lease.
		t.extend(sent)
		return write()
	}
	if t.Selection != nil {
		t.Selection.annotate(&lease.ObjectMeta)
	}
	written, err := write()
	if err == nil {
		t.extend(sent.Add(duration(lease) * 4 / 5)) // The last fifth lets writes that are under way finish.
	}
	return written, err
}

// duration is how long others must wait for a Lease's holder.
func duration(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
