package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/drain"
	"github.com/skein-dev/skein/internal/cli/membership"
)

func newDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Move every workload out of a cluster",
		Long: `Cordon a cluster, evict its workloads, and wait until they have left.

Each old copy runs until its replacement is healthy, unless its policy says otherwise. A workload with nowhere
to go stays, and the command fails. Volume claims and other data stay, and are listed.
The cluster goes on draining after the command ends, until skein uncordon.`,
		Example: "  skein drain paris --dry-run",
		Args:    cobra.MatchAll(oneName, clusterName),
	}
	hubFlags := addHubFlags(cmd.Flags())
	dryRun := cmd.Flags().Bool("dry-run", false, "Only say what would move where, and what could not.")
	timeout := cmd.Flags().Duration("timeout", 15*time.Minute, "How long to wait for the workloads to leave.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return fmt.Errorf("--timeout: %s leaves no time: give one such as 5m", *timeout)
		}
		ctx, name := cmd.Context(), args[0]
		hub, err := hubFlags.connect(cmd)
		if err != nil {
			return err
		}
		// Forecast before tainting, so that a user without the rights to follow a drain does not begin one.
		forecast, err := drain.Survey(ctx, hub, name)
		if err != nil {
			return err
		}
		if *dryRun {
			fmt.Fprint(cmd.OutOrStdout(), forecast)
			if err := forecast.Blocked(); err != nil {
				return err
			}
			when := ""
			if forecast.Waits() {
				when = " once the disruption budgets allow"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "cluster %q can be drained%s (dry run)\n", name, when)
			return nil
		}
		if err := editTaints(cmd, hubFlags, name, membership.Drain, "draining"); err != nil {
			return err
		}
		if err := drain.Follow(ctx, hub, forecast, *timeout, cmd.ErrOrStderr()); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "cluster %q is drained\n", name)
		return nil
	}
	return cmd
}
