package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/apply"
	"github.com/skein-dev/skein/internal/cli/promote"
	"github.com/skein-dev/skein/internal/cli/simulate"
)

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote (KIND/NAME | KIND NAME) --cluster NAME",
		Short: "Take what already runs in a member under management, without restarting it",
		Long: `Copy an object, and what it refers to, from a member into the fleet, with a policy that keeps it in that
member. The member's objects are adopted in place. Edit the policy to send them to other clusters too.

The member is read as you, through its proxy, unless --cluster-kubeconfig is given.`,
		Example: "  skein promote deployment/web -n shop --cluster member1",
		Args:    oneTemplate,
	}
	var p promote.Promotion
	hubFlags, memberFlags := addHubFlagsButCluster(cmd.Flags()), addMemberFlags(cmd.Flags())
	cmd.Flags().StringVar(&p.Cluster, "cluster", "", "The member that has the object.")
	cmd.Flags().BoolVar(&p.Dependencies, "dependencies", true, "Promote the ConfigMaps, Secrets, claims and ServiceAccount that it refers to as well.")
	dryRun := cmd.Flags().Bool("dry-run", false, "Have the fleet check the templates and their policy, and store nothing.")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "How long to wait for the adoption.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if p.Cluster == "" {
			return errors.New("--cluster must name the member that has the object")
		}
		h, err := hubFlags.hub()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if p.Fleet, err = connectToPin(cmd, h, *dryRun); err != nil {
			return err
		}
		if err := p.Fleet.Check(ctx, apply.Settings{Clusters: []string{p.Cluster}}); err != nil {
			return err
		}
		member := h.Member(p.Cluster)
		if memberFlags.given() {
			if member, err = memberFlags.config(hubFlags); err != nil {
				return err
			}
		}
		if p.Member, err = client.New(member, client.Options{}); err != nil {
			return err
		}
		namespace, _, err := hubFlags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
		live, err := simulate.Fetch(member, namespace, args)
		if err != nil {
			return fmt.Errorf("reading %s from %s: %w", strings.Join(args, " "), p.Cluster, err)
		}
		reader, err := simulate.Connect(ctx, h)
		if err != nil {
			return err
		}
		fleet, err := simulate.Read(ctx, reader, []string{namespace}, time.Now())
		if err != nil {
			return err
		}
		p.Kinds = fleet.Kinds()
		if err := p.Run(ctx, live); err != nil || *dryRun {
			return err
		}
		return p.Await(ctx)
	}
	return cmd
}
