package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func newJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join NAME --cluster-kubeconfig FILE",
		Short: "Add a cluster to the fleet",
		Long: `Add a cluster to the fleet, and wait until it is ready.

This makes a ServiceAccount in the member and stores its token on the host. Run it again to repair that
credential or to change the cluster: what the flags name is updated, and the rest is kept. If the hub cannot
use the address and the token, nothing is left behind.

A cluster that was rebuilt joins again under its name, and gets its copies back.`,
		Example: "  skein join paris --cluster-kubeconfig paris.kubeconfig --region eu-west --labels env=prod",
		Args:    cobra.MatchAll(oneName, clusterName),
	}
	hubFlags, memberFlags, traitFlags := addHubFlags(cmd.Flags()), addMemberFlags(cmd.Flags()), addTraitFlags(cmd.Flags())
	var options membership.JoinOptions
	addAccountFlags(cmd.Flags(), &options.Namespace, &options.Replace)
	cmd.Flags().StringVar(&options.Endpoint, "cluster-api-endpoint", "", "URL at which the hub reaches the member's API server, if not the kubeconfig's.")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "How long to wait for the cluster to be ready.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, name := cmd.Context(), args[0]
		if !memberFlags.given() {
			return errors.New("say which cluster to join, with --cluster-kubeconfig or --cluster-context")
		}
		traits, err := traitFlags.traits()
		if err := errors.Join(err, membership.CheckNamespace(options.Namespace)); err != nil {
			return err
		}
		if options.Endpoint != "" && !strings.HasPrefix(options.Endpoint, "https://") {
			return errors.New("--cluster-api-endpoint must be https://HOST[:PORT][/PATH]")
		}
		options.Traits, options.Timeout = traits, max(*timeout, time.Nanosecond)
		member, err := memberFlags.config(hubFlags)
		if err != nil {
			return err
		}
		fleet, err := openFleet(ctx, hubFlags)
		if err != nil {
			return err
		}
		if err := fleet.Join(ctx, name, member, options); err != nil {
			return err
		}
		warnOfLosses(ctx, cmd, fleet, name)
		fmt.Fprintf(cmd.OutOrStdout(), "cluster %q is joined and ready\n", name)
		return nil
	}
	return cmd
}

// addAccountFlags adds the flags that join and register share.
func addAccountFlags(flags *pflag.FlagSet, namespace *string, replace *bool) {
	flags.StringVar(namespace, "cluster-namespace", "", "The member's namespace for Skein's account, in which nobody else may work. By default, the one that has it, or else "+clustermeta.AccountNamespace+".")
	flags.BoolVar(replace, "replace", false, "The cluster was rebuilt: let it take the place of the one that has this name, and is not ready.")
}

func warnOfLosses(ctx context.Context, cmd *cobra.Command, fleet *membership.Fleet, name string) {
	if losses := fleet.Losses(ctx, name); losses != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "Warning: cluster %q: %s\n", name, printers.EscapeTerminal(losses))
	}
}

func openFleet(ctx context.Context, flags hubFlags) (*membership.Fleet, error) {
	hub, err := flags.hub()
	if err != nil {
		return nil, err
	}
	return membership.Open(ctx, hub)
}

func clusterName(_ *cobra.Command, args []string) error {
	if name := args[0]; len(validation.IsDNS1123Label(name)) > 0 || len(name) > clusterv1alpha1.MaxNameLength {
		return fmt.Errorf("%q cannot name a cluster: use at most %d lower-case letters, digits and inner hyphens", name, clusterv1alpha1.MaxNameLength)
	}
	return nil
}

type traitFlags struct {
	set                   *pflag.FlagSet
	labels, taints, zones []string
	provider, region      string
}

func addTraitFlags(flags *pflag.FlagSet) *traitFlags {
	f := &traitFlags{set: flags}
	flags.StringSliceVar(&f.labels, "labels", nil, "Labels of the cluster, as KEY=VALUE,KEY=VALUE.")
	flags.StringSliceVar(&f.taints, "taint", nil, "A taint of the cluster, as KEY[=VALUE]:EFFECT. May be repeated.")
	flags.StringVar(&f.provider, "provider", "", "Cloud provider of the cluster.")
	flags.StringVar(&f.region, "region", "", "Region of the cluster.")
	flags.StringSliceVar(&f.zones, "zone", nil, "A zone that the cluster spans. May be repeated.")
	return f
}

func (f *traitFlags) traits() (membership.Traits, error) {
	labelSet, err := labels.ConvertSelectorToLabelsMap(strings.Join(f.labels, ","))
	if err != nil {
		return membership.Traits{}, fmt.Errorf("--labels takes KEY=VALUE,KEY=VALUE: %w", err)
	}
	added, removed, err := taints.ParseTaints(f.taints)
	if err != nil {
		return membership.Traits{}, fmt.Errorf("--taint takes KEY[=VALUE]:EFFECT: %w", err)
	}
	if len(removed) > 0 {
		return membership.Traits{}, errors.New("--taint only adds taints: remove one with `skein taint`")
	}
	traits := membership.Traits{Labels: labelSet, Taints: added, Zones: f.zones}
	if f.set.Changed("provider") {
		traits.Provider = &f.provider
	}
	if f.set.Changed("region") {
		traits.Region = &f.region
	}
	return traits, nil
}
