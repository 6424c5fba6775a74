package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/kube/informer"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// reservationLog drives reservations whose replicas are all in east.
type reservationLog struct {
	*reservations
	t     *testing.T
	clock *clocktesting.FakeClock
	swept chan struct{}
}

func newReservationLog(t *testing.T) reservationLog {
	clock, swept := clocktesting.NewFakeClock(time.Now()), make(chan struct{})
	return reservationLog{newReservations(clock, func() { swept <- struct{}{} }), t, clock, swept}
}

func version(name, resourceVersion string) workv1alpha2.Binding {
	b := &workv1alpha2.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: resourceVersion}}
	if resourceVersion != "" {
		b.UID = types.UID(name)
	}
	return b
}

func inEast(replicas int32) demands {
	if replicas == 0 {
		return nil
	}
	return demands{"east": {Replicas: replicas}}
}

// cached is the cache's event for a version of a binding.
func (l reservationLog) cached(name, resourceVersion string, replicas int32) {
	l.observe(informer.Change[workv1alpha2.Binding]{New: version(name, resourceVersion)}, inEast(replicas))
}

// decide assumes a successor to a version of web, and returns what ends its write.
func (l reservationLog) decide(replaces string, replicas int32) func(stored string, err error) {
	b := version("web", replaces)
	written := l.assume(b, inEast(replicas), false)
	return func(stored string, err error) {
		if err == nil {
			b.SetResourceVersion(stored)
			b.SetUID("web")
		}
		written(err)
	}
}

// pass moves the clock on, and waits until the capacity has been offered.
func (l reservationLog) pass(d time.Duration) {
	l.t.Helper()
	if !l.clock.HasWaiters() {
		l.t.Fatal("No offer of capacity is due")
	}
	l.clock.Step(d)
	<-l.swept
}

func (l reservationLog) expect(when string, want int32) {
	l.t.Helper()
	var got int32
	for _, demand := range l.byCluster()["east"] {
		got += demand.Replicas
	}
	if got != want {
		l.t.Errorf("%s: %d reserved, want %d", when, got, want)
	}
}

func TestReplicasCountUntilTheirClusterCanHaveReportedThem(t *testing.T) {
	l := newReservationLog(t)
	l.cached("web", "1", 5)
	l.expect("once placed", 5)
	l.cached("web", "2", 2)
	l.expect("once three have pods", 5)
	l.pass(reportingLag)
	l.expect("once their cluster can have reported them", 2)
	l.cached("web", "3", 0)
	l.pass(reportingLag)
	l.expect("once all have", 0)
}

func TestReplicasCountOnceFromTheirDecision(t *testing.T) {
	l := newReservationLog(t)
	written := l.decide("", 5)
	l.expect("while the write is on its way", 5)
	l.cached("web", "7", 5)
	l.expect("when the event comes before the answer", 5)
	written("7", nil)
	l.expect("after both", 5)
	if len(l.assumed) > 0 || l.clock.HasWaiters() {
		t.Error("The ordinary course leaves an assumption or a timer behind")
	}
}

func TestOnlyTheWriteOrSomethingNewerEndsAnAssumption(t *testing.T) {
	l := newReservationLog(t)
	l.decide("9", 5)("12", nil)
	l.cached("web", "9", 1)
	l.cached("other", "11", 0)
	l.observe(informer.Change[workv1alpha2.Binding]{New: &workv1alpha2.ClusterResourceBinding{ObjectMeta: metav1.ObjectMeta{Name: "web", ResourceVersion: "20"}}}, nil)
	l.decide("9", 5)("", apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("stale")))
	l.pass(time.Hour)
	l.expect("after older events, the other kind's, and a retry that was refused", 5)

	l.cached("web", "13", 2)
	l.expect("when a relist shows that three have pods", 5)
	l.pass(reportingLag)
	l.expect("once their cluster can have reported them", 2)
}

func TestAnAssumedBindingThatWasDeletedUnseenIsForgotten(t *testing.T) {
	for name, relist := range map[string]func(reservationLog){
		"the cache had it": func(l reservationLog) {
			l.observe(informer.Change[workv1alpha2.Binding]{Old: version("web", "9")}, nil)
		},
		"it never did": func(l reservationLog) { l.cached("other", "13", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newReservationLog(t)
			l.decide("9", 5)("12", nil)
			relist(l)
			l.pass(reportingLag)
			l.expect("after the relist", 0)
		})
	}
}

func TestAFailedWriteCountsUnlessItWasCertainlyNotStored(t *testing.T) {
	for _, c := range []struct {
		err  error
		want int32
	}{
		{apierrors.NewAlreadyExists(schema.GroupResource{}, "web"), 0},
		{apierrors.NewTooManyRequests("busy", 1), 0},
		{&apierrors.StatusError{ErrStatus: metav1.Status{Code: 507}}, 0},
		{fmt.Errorf("dial: %w", syscall.ECONNREFUSED), 0},
		{fmt.Errorf("read: %w", syscall.ECONNRESET), 5},
		{apierrors.NewInternalError(errors.New("etcdserver: request timed out")), 5},
		{apierrors.NewTimeoutError("slow", 1), 5},
		{context.DeadlineExceeded, 5},
	} {
		l := newReservationLog(t)
		l.decide("", 5)("", c.err)
		l.pass(reportingLag)
		l.expect(c.err.Error(), c.want)
	}
}

func TestADoubtEndsWithTheNextVersionOrInTime(t *testing.T) {
	for name, c := range map[string]struct {
		settle func(reservationLog)
		want   int32
	}{
		"an older event settles nothing": {func(l reservationLog) { l.cached("web", "9", 0) }, 5},
		"it was stored":                  {func(l reservationLog) { l.cached("web", "10", 5) }, 5},
		"another write was":              {func(l reservationLog) { l.cached("web", "10", 0) }, 0},
		"the retry was":                  {func(l reservationLog) { l.decide("9", 2)("10", nil) }, 2},
		"nothing is heard":               {func(l reservationLog) { l.pass(doubtTime - reportingLag) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			l := newReservationLog(t)
			l.decide("9", 5)("", context.DeadlineExceeded)
			c.settle(l)
			l.pass(reportingLag)
			l.expect("afterwards", c.want)
		})
	}
}

func TestAnAssumedBindingReplacesTheCachedOneOnlyOnceItIsStored(t *testing.T) {
	l := newReservationLog(t)
	cached := version("web", "9")
	list := func(namespace string) []workv1alpha2.Binding {
		return l.withAssumed(namespace, func() []workv1alpha2.Binding { return []workv1alpha2.Binding{cached} }, func(*assumption) bool { return true })
	}
	written := l.decide("9", 5)
	if got := list("shop"); len(got) != 2 {
		t.Errorf("While the write is on its way: got %d versions, want both", len(got))
	}
	written("10", nil)
	if got := list("shop"); len(got) != 1 || got[0] == cached {
		t.Errorf("Once it is stored: got %v, want only the assumed version", got)
	}
	if got := list("other"); !slices.Equal(got, []workv1alpha2.Binding{cached}) {
		t.Errorf("In another namespace: got %v, want only what is cached", got)
	}
}
