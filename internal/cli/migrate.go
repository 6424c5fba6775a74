package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/migrate"
)

func newMigrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate --from-kubeconfig KARMADA",
		Short: "Move in from Karmada, without restarting a pod or moving a replica",
		Long: `Copy a Karmada control plane's clusters, templates, policies and placements into the fleet, and adopt what it
runs in the members. Stop Karmada's controllers first. Karmada is only read.

A workload that Skein would render or place differently is suspended: it keeps running untouched, and is listed
with the command that resumes it. A second run finishes an interrupted one, and leaves alone what was copied before.`,
		Example: "  skein migrate --from-kubeconfig karmada.kubeconfig --dry-run",
		Args:    cobra.NoArgs,
	}
	hubFlags := addHubFlags(cmd.Flags())
	path := cmd.Flags().String("from-kubeconfig", "", "Kubeconfig of Karmada's API server, with the right to list everything.")
	contextName := cmd.Flags().String("from-context", "", "Context of Karmada's API server, in --from-kubeconfig.")
	dryRun := cmd.Flags().Bool("dry-run", false, "Print the plan, have the fleet check each object, and store nothing.")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "How long to wait for the adoption, once all is copied.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return errors.New("--from-kubeconfig must name the kubeconfig of Karmada's API server")
		}
		karmada, err := loadKubeconfig("--from", *path, *contextName)
		if err != nil {
			return err
		}
		h, err := hubFlags.hub()
		if err != nil {
			return err
		}
		m, err := migrate.Open(cmd.Context(), karmada, h, *dryRun, func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) })
		if err != nil {
			return err
		}
		report, err := m.Run(cmd.Context())
		if err != nil {
			return err
		}
		if err := report.Write(cmd.OutOrStdout()); err != nil || *dryRun {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		return m.Await(ctx, report.Adoptions)
	}
	return cmd
}
