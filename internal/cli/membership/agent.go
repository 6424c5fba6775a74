package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// An Agent is one that has just been installed in a member.
type Agent struct {
	// Fleet has the agent's own rights.
	Fleet *Fleet

	cluster  string
	pods     podcheck.Namespace
	baseline podcheck.Baseline
}

// AwaitReady returns when the agent's pods are up to date, one works with the new credential, and the cluster is ready. The last
// alone proves nothing, since it outlasts an earlier agent. It calls waiting with each new obstacle.
func (a *Agent) AwaitReady(ctx context.Context, waiting func(obstacle string)) error {
	deployment := AgentName(a.Fleet.uid)
	renewed := a.leaseCheck()
	err := podcheck.Await(ctx, a.baseline, waiting, func(ctx context.Context) error {
		pods := a.pods.RolledOut(ctx, deployment)
		if pods != nil && !errors.Is(pods, podcheck.ErrScaledToZero) {
			renewed = a.leaseCheck() // An earlier pod's renewals prove nothing.
			return pods
		}
		if lease := renewed(ctx); pods == nil || lease == nil { // Scaled to zero, the agent runs outside a pod.
			return lease
		}
		return pods
	})
	if err != nil {
		return fmt.Errorf("cluster %q is registered, but its agent is not ready: %w\nin the member, see `kubectl -n %s describe pods` and `kubectl -n %[3]s logs -l %s=%s`; "+
			"to correct a setting, run this again with it", a.cluster, err, a.pods.Name, instanceLabel, deployment)
	}
	return a.Fleet.AwaitReady(ctx, a.cluster)
}

// leaseCheck returns a check that passes once the agent's Lease has been renewed after its first call. By then no earlier credential
// has the right to do that.
func (a *Agent) leaseCheck() func(context.Context) error {
	var first *metav1.MicroTime
	return func(ctx context.Context) error {
		lease, err := a.Fleet.host.CoordinationV1().Leases(clusterv1alpha1.ExecutionNamespace(a.cluster)).Get(ctx, agent.LeaseName, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("reading the agent's Lease: %w", err)
		}
		renewal := cmp.Or(lease.Spec.RenewTime, &metav1.MicroTime{})
		// To give up a Lease also sets the time of its renewal.
		if first = cmp.Or(first, renewal); first.Equal(renewal) || ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			return fmt.Errorf("the agent has not reached the host at %s with its new credential", a.Fleet.config.Host)
		}
		return nil
	}
}
