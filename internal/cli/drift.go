package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/drift"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

func newDriftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "List the copies that were changed or deleted in their members",
		Long: `List the copies that were changed or deleted in their members: which fields, by which field manager, and
whether they have been repaired. It covers the whole fleet, unless --namespace or --cluster narrows it.

Values are shown only to those who may read Works, and a Secret's never.`,
		Example: "  skein drift\n  skein drift -n shop --cluster paris -o yaml",
		Args:    cobra.NoArgs,
	}
	hubFlags := addHubFlagsButCluster(cmd.Flags())
	cluster := cmd.Flags().String("cluster", "", "List only the drift in this member.")
	output := addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write, err := output.writer()
		if err != nil {
			return err
		}
		hub, err := hubFlags.hub()
		if err != nil {
			return err
		}
		if err := hub.Check(cmd.Context()); err != nil {
			return err
		}
		client, err := versioned.NewForConfig(hub.Host)
		if err != nil {
			return err
		}
		found, err := drift.Read(cmd.Context(), client, *hubFlags.Namespace, *cluster)
		if err != nil {
			return err
		}
		if len(found.Items) == 0 {
			scope := "the fleet"
			if *hubFlags.Namespace != "" {
				scope = "namespace " + *hubFlags.Namespace
			}
			if *cluster != "" {
				scope += " on " + *cluster
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "No drift in %s: no member has reported a change to a copy since it was last sent.\n", scope)
		}
		return write(found, cmd.OutOrStdout())
	}
	return cmd
}
