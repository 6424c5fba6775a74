package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/model/probe"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	fleetclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/fleet/v1alpha1"
)

const probePollInterval = 50 * time.Millisecond

var errUnanswered = errors.New("the probe was not answered")

// probeFlow sends a probe, and returns how long the leading controller took to answer it. It takes back a probe that gets no
// answer, also if ctx is cancelled.
func probeFlow(ctx context.Context, fleets fleetclient.FleetInterface, patience time.Duration) (_ time.Duration, err error) {
	// A write that was cancelled could still arrive, after the attempt to take it back. The client's timeout bounds these.
	id, uncancelled := rand.Text(), context.WithoutCancel(ctx)
	defer func() {
		if err != nil { // If this fails too, the controller removes the probe once it works again.
			_ = editStatus(uncancelled, fleets, func(fleet *fleetv1alpha1.Fleet) bool { return probe.Withdraw(fleet, id) })
		}
	}()
	sent := time.Now()
	if err := editStatus(uncancelled, fleets, func(fleet *fleetv1alpha1.Fleet) bool { probe.Send(fleet, id, sent); return true }); err != nil {
		return 0, err
	}
	err = wait.PollUntilContextTimeout(ctx, probePollInterval, patience, true, func(context.Context) (bool, error) {
		// Use the outer context, so that the poll's timeout is not reported as a failed request.
		fleet, err := fleets.Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		return !probe.Waiting(fleet, id), nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = errUnanswered
	}
	return time.Since(sent), err
}

// editStatus stores the Fleet's status if edit reports a change.
func editStatus(ctx context.Context, fleets fleetclient.FleetInterface, edit func(*fleetv1alpha1.Fleet) bool) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		fleet, err := fleets.Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
		if err == nil && edit(fleet) {
			_, err = fleets.UpdateStatus(ctx, fleet, metav1.UpdateOptions{})
		}
		return err
	})
}

func (o observations) flow() Finding {
	const part = "changes"
	switch err := o.probe.err; {
	case err == nil:
		return Finding{OK, part, "reach the leading controller, which answered a probe in " + o.probe.value.Round(time.Millisecond).String(), ""}
	case apierrors.IsForbidden(err):
		return Finding{Warning, part, "not checked: " + err.Error(), "use a kubeconfig that may update fleets/status, as an administrator's may"}
	case errors.Is(err, errUnanswered):
		return Finding{Trouble, part, fmt.Sprintf("do not reach members: no controller answered a probe in %s", patience),
			"see " + logsOf(install.Controller) + ", and let its pods reach port 8443 of those of " + install.Server}
	default:
		return Finding{Trouble, part, "a probe cannot be stored or read back: " + err.Error(), "see " + logsOf(install.Server)}
	}
}
