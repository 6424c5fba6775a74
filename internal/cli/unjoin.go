package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/cli/membership"
)

func newUnjoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Remove a cluster from the fleet",
		Long: `Remove a cluster from the fleet, with what Skein placed in it and Skein's ServiceAccount there.

Volume claims, volumes and deletion-protected objects stay, and are listed. Nothing that Skein did not create is deleted. If the member does not answer, it is removed from the fleet
all the same, and what stayed in it is listed.`,
		Example: "  skein unjoin paris --keep-workloads",
		Args:    cobra.MatchAll(oneName, clusterName),
	}
	var options membership.UnjoinOptions
	hubFlags, memberFlags := addHubFlags(cmd.Flags()), addMemberFlags(cmd.Flags())
	cmd.Flags().BoolVar(&options.KeepWorkloads, "keep-workloads", false, "Leave what Skein placed running in the cluster.")
	timeout := cmd.Flags().Duration("timeout", 3*time.Minute, "How long to wait for the cluster to be cleared.")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if memberFlags.given() {
			if options.Member, err = memberFlags.config(hubFlags); err != nil {
				return err
			}
		}
		fleet, err := openFleet(ctx, hubFlags)
		if err != nil {
			return err
		}
		options.Waiting = printWaiting(cmd)
		departure, err := fleet.Unjoin(ctx, args[0], options)
		for _, sentence := range departure.Stayed {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", sentence)
		}
		if err != nil {
			return err
		}
		outcome := "is unjoined"
		if !departure.WasJoined {
			outcome = "is not in the fleet"
		} else if options.KeepWorkloads {
			outcome += "; its workloads stayed, and Skein no longer manages them"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "cluster %q %s\n", args[0], outcome)
		return nil
	}
	return cmd
}

func printWaiting(cmd *cobra.Command) func(why string) {
	return func(why string) { fmt.Fprintln(cmd.ErrOrStderr(), "Waiting:", printers.EscapeTerminal(why)) }
}
