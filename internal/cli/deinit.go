package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func newDeinitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deinit",
		Short: "Remove Skein from the host, and leave the members' workloads running",
		Long: `Remove Skein from the host: its processes, APIServices and roles. No member is touched.

The namespace skein-system stays, with the data, the encryption key and the members' credentials, so that
` + "`skein init`" + ` brings the fleet back as it was. This works while Skein is down, and can be run again.`,
		Args: cobra.NoArgs,
	}
	hubFlags := addHubFlags(cmd.Flags())
	purge := cmd.Flags().Bool("purge", false, "Also delete the namespace skein-system and all that is in it, and deployment tools' accounts. The fleet's data is lost.")
	timeout := cmd.Flags().Duration("timeout", 3*time.Minute, "How long to wait in all.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		host, err := connectToHost(hubFlags)
		if err != nil {
			return err
		}
		removal, err := host.Remove(ctx, *purge, waitingOn(cmd.ErrOrStderr()))
		if err != nil {
			return fmt.Errorf("%w; run `skein deinit` again to finish", err)
		}
		out := cmd.OutOrStdout()
		fmt.Fprintln(out, "Skein is removed from the host. Members keep their workloads, and Skein's ServiceAccounts and agents:\n"+
			"to remove those, delete the ClusterRoleBinding skein-FLEET_UID in each.")
		if removal.Kept {
			fmt.Fprintln(out, "The data and its key are kept: `skein init` brings the fleet back, and `skein deinit --purge` deletes skein-system.")
		}
		if removal.HelmRelease != "" {
			fmt.Fprintf(out, "Helm still lists its release: run `helm uninstall %s`.\n", removal.HelmRelease)
		}
		return nil
	}
	return cmd
}
