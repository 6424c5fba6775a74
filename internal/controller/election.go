package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
)

var (
	errNotRenewed  = errors.New("the Lease was not renewed in time: the host did not answer, this process was paused or starved, or another holds it")
	errWorkStopped = errors.New("the controllers have stopped")
)

// An election is configured by the Lease's duration alone. The renew deadline and the retry period keep the proportions of
// Kubernetes' defaults of 15, 10 and 2 seconds.
type election struct{ leaseDuration time.Duration }

func (e *election) addFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&e.leaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"How long a standby waits for a silent leader. A leader that cannot renew its Lease for two thirds of this stops working.")
}

// validate refuses a duration that a Lease cannot record, because a standby would then take over early.
func (e *election) validate() error {
	if e.leaseDuration < time.Second || e.leaseDuration%time.Second != 0 {
		return fmt.Errorf("--leader-elect-lease-duration: a Lease cannot last %s: give whole seconds, such as 15s", e.leaseDuration)
	}
	return nil
}

func (e *election) renewDeadline() time.Duration { return e.leaseDuration * 2 / 3 }

// lead runs work whenever this process is the holder of the Lease. Losing the Lease, as when the host is down, ends the work but
// not the process, which rejoins the election.
func (e *election) lead(ctx context.Context, host *rest.Config, candidate sharding.Candidate, work func(context.Context, *sharding.Term)) error {
	leases, err := coordinationv1.NewForConfig(host)
	for err == nil && ctx.Err() == nil {
		err = e.serveTerm(ctx, leases, candidate, work)
	}
	return err
}

// serveTerm waits to be elected, and gives up the Lease only after the work has stopped.
func (e *election) serveTerm(ctx context.Context, leases coordinationv1.LeasesGetter, candidate sharding.Candidate, work func(context.Context, *sharding.Term)) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	lapse := func() { end(errNotRenewed) }
	term, elected := sharding.NewTerm(candidate, clock.RealClock{}, lapse), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: candidate.LeaseName,
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: candidate.Namespace, Name: candidate.LeaseName},
			Client:     term.Elect(leases),
			LockConfig: resourcelock.ResourceLockConfig{Identity: candidate.Identity},
		},
		LeaseDuration: e.leaseDuration, RenewDeadline: e.renewDeadline(), RetryPeriod: e.renewDeadline() / 5,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: lapse,
		},
	})
	if err != nil {
		return err
	}
	candidacy, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() { elector.Run(candidacy); close(resigned) }()
	defer func() { resign(); <-resigned }()

	select {
	case <-ctx.Done():
	case <-elected:
		// Log the end at once, since the work may be slow to stop.
		logged := make(chan struct{})
		context.AfterFunc(ctx, func() {
			defer close(logged)
			klog.FromContext(ctx).Info("The term as leader has ended", "lease", klog.KRef(candidate.Namespace, candidate.LeaseName), "reason", whyEnded(ctx))
		})
		work(ctx, term)
		end(errWorkStopped)
		<-logged
	}
	return nil
}

// whyEnded reads the cause of a term's end. Only the signal that stops the process gives none.
func whyEnded(term context.Context) string {
	if cause := context.Cause(term); !errors.Is(cause, context.Canceled) {
		return cause.Error()
	}
	return "the process is stopping"
}

// identity names this process in the Lease. No two live processes share a host name and a port, so a fixed probe port gives a
// stable identity, with which a killed and restarted process takes its Lease back at once.
func identity(probeAddress string) string {
	hostname, err := os.Hostname()
	if _, port, _ := net.SplitHostPort(probeAddress); err != nil || hostname == "localhost" || port == "" || port == "0" {
		return hostname + "_" + string(uuid.NewUUID())
	}
	return hostname + "_" + probeAddress
}
