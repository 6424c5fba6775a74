package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/cli/membership"
)

type registerFlags struct {
	hub        hubFlags
	member     *memberFlags
	traits     *traitFlags
	caHashes   []string
	agent      *agentFlags
	namespace  string
	replace    bool
	useAccount bool
	timeout    time.Duration
	wait       bool
}

func newRegisterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "register NAME --cluster-kubeconfig FILE [--image IMAGE]",
		Short: "Add a cluster to the fleet in Pull mode",
		Long: `Add a cluster to the fleet in Pull mode, in which an agent in it dials the host, and nothing dials the cluster.

With the --server, --token and --ca-cert-hash that ` + "`skein token create`" + ` printed, this verifies the host, gets the
agent a certificate and installs it. For a host that signs no client certificates, give --service-account
and the host's kubeconfig instead.

A second run replaces the agent's credential, changes what its flags name, and keeps the rest.`,
		Args: cobra.MatchAll(oneName, clusterName),
	}
	flags := cmd.Flags()
	f := &registerFlags{hub: addHubFlags(flags), member: addMemberFlags(flags), traits: addTraitFlags(flags), agent: addAgentFlags(flags)}
	addAccountFlags(flags, &f.namespace, &f.replace)
	flags.StringSliceVar(&f.caHashes, "ca-cert-hash", nil, "The host's certificate authority, as sha256:HEX of its public key. May be repeated.")
	flags.BoolVar(&f.useAccount, "service-account", false, "Give the agent the token of a ServiceAccount on the host, made with your own rights there.")
	flags.BoolVar(&f.wait, "wait", true, "Wait for the agent and the cluster to be ready.")
	flags.DurationVar(&f.timeout, "timeout", 3*time.Minute, "How long to wait in all.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
		defer cancel()
		agent, err := f.register(ctx, args[0])
		if err != nil {
			return err
		}
		outcome := "registered"
		if f.wait {
			if err := agent.AwaitReady(ctx, waitingOn(cmd.ErrOrStderr())); err != nil {
				return err
			}
			outcome += " and ready"
		}
		warnOfLosses(ctx, cmd, agent.Fleet, args[0])
		fmt.Fprintf(cmd.OutOrStdout(), "cluster %q is %s\n", args[0], outcome)
		return nil
	}
	return cmd
}

func (f *registerFlags) register(ctx context.Context, name string) (*membership.Agent, error) {
	traits, err1 := f.traits.traits()
	settings, err2 := f.agent.settings()
	if err := errors.Join(err1, err2, membership.CheckNamespace(f.namespace)); err != nil {
		return nil, err
	}
	invitation := membership.Invitation{Server: *f.hub.APIServer, Token: *f.hub.BearerToken, CAHashes: f.caHashes, ProxyURL: *f.hub.ProxyURL}
	switch {
	case !f.member.given():
		return nil, errors.New("say which cluster to register, with --cluster-kubeconfig or --cluster-context")
	case f.useAccount && (len(f.caHashes) > 0 || ptr.Deref(settings.CertRotation, false)):
		return nil, errors.New("--service-account uses no certificate: leave out --ca-cert-hash and --cert-rotation")
	case f.useAccount:
	case invitation.Server == "" || invitation.Token == "" || len(invitation.CAHashes) == 0:
		return nil, fmt.Errorf("give the --server, --token and --ca-cert-hash that `skein token create %s` prints, or else --service-account", name)
	case len(traits.Labels)+len(traits.Taints)+len(traits.Zones) > 0 || traits.Provider != nil || traits.Region != nil:
		return nil, errors.New("labels, taints and location come from the token: give them to `skein token create`")
	}

	member, err := f.member.config(f.hub)
	if err != nil {
		return nil, err
	}
	registration := membership.Registration{Name: name, Member: member, Agent: settings, Namespace: f.namespace, Replace: f.replace}
	if !f.useAccount {
		return registration.Register(ctx, invitation)
	}
	fleet, err := openFleet(ctx, f.hub)
	if err != nil {
		return nil, err
	}
	return fleet.RegisterWithAccount(ctx, registration, traits)
}

// newUnregisterCommand is unjoin with the member's kubeconfig required: without it, a Pull cluster's agent cannot be removed.
func newUnregisterCommand() *cobra.Command {
	cmd := newUnjoinCommand()
	cmd.Use = "unregister NAME --cluster-kubeconfig FILE"
	cmd.Short = "Remove a Pull cluster from the fleet, and its agent from it"
	cmd.Long = `Remove a Pull cluster from the fleet. Its agent takes out what Skein placed, and is then removed itself.
The agent's credential is no longer valid after that.

This needs your own rights on the host as well as in the member: an agent cannot delete its Cluster.`
	cmd.Example = "  skein unregister paris --cluster-kubeconfig paris.kubeconfig"
	cmd.MarkFlagsOneRequired("cluster-kubeconfig", "cluster-context")
	return cmd
}
