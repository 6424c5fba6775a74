package demo

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/model/clustermeta"
)

// pulls is true of the members that have an agent.
func (c cluster) pulls() bool { return !c.isHub() && c.index > c.Members-c.Pull }

// agent stands in for the pod of the Deployment that register makes, since no container runs here.
// It has the same Secret and the same ServiceAccount.
func (c cluster) agent() component {
	kubeconfig := c.file("agent.kubeconfig")
	agent := c.component("agent", "http://"+c.address(skeinHealthPort)+"/healthz", append([]string{c.Programs.Skein, "controller", "agent",
		"--kubeconfig=" + kubeconfig,
		"--hub-secret=" + clustermeta.AccountNamespace + "/" + membership.AgentName(c.Fleet),
		"--controllers=*,certRotation",
		"--health-probe-bind-address=" + c.address(skeinHealthPort),
		"--metrics-bind-address=" + c.address(skeinMetricsPort),
	}, quickProbes...)...).after(c.apiServer())
	agent.prepare = func(ctx context.Context) error {
		if err := c.writeAccountKubeconfig(ctx, kubeconfig, clustermeta.AccountNamespace, membership.AccountName(c.Fleet)); err != nil {
			return fmt.Errorf("%s has no agent to start; is it registered? %w", c.name, err)
		}
		return nil
	}
	return agent
}

// register follows the same steps as a user: a token, a certificate request, and the agent's objects in the member.
func (c cluster) register(ctx context.Context, fleet *membership.Fleet, config *rest.Config, member kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	invitation, err := fleet.Invite(ctx, c.name, membership.Traits{}, time.Now().Add(waitTimeout))
	if err != nil {
		return err
	}
	registration := membership.Registration{Name: c.name, Member: config, Agent: membership.AgentSettings{Image: image}}
	if _, err := registration.Register(ctx, invitation); err != nil {
		return err
	}
	if err := fleet.DeleteToken(ctx, invitation.Token); err != nil {
		return err
	}
	// The agent runs as a local process, so a simulated pod would only use up capacity.
	_, err = member.AppsV1().Deployments(clustermeta.AccountNamespace).Patch(ctx, membership.AgentName(c.Fleet),
		types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{})
	if err != nil {
		return err
	}
	return c.agent().start(ctx)
}
