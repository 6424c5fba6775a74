package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/apply"
	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|- (--cluster NAME,... | --all-clusters)",
		Short: "Apply manifests to the fleet, with a policy that sends them to clusters",
		Long: `Apply manifests to the fleet, each with a generated policy that sends a whole copy of it, and of what it
refers to, to the clusters named. Applying it again with other clusters moves it.`,
		Example: "  skein apply -f shop.yaml --cluster member1,member2",
		Args:    cobra.NoArgs,
	}
	var files resource.FilenameOptions
	settings := apply.Settings{Dependencies: true}
	hubFlags := addHubFlagsButCluster(cmd.Flags())
	cmd.Flags().StringSliceVarP(&files.Filenames, "filename", "f", nil, "File or directory of manifests, or - for standard input.")
	cmd.Flags().BoolVarP(&files.Recursive, "recursive", "R", false, "Read directories recursively.")
	everywhere := cmd.Flags().Bool("all-clusters", false, "Send the manifests to every cluster, also those that join later.")
	cmd.Flags().StringSliceVar(&settings.Clusters, "cluster", nil, "Member clusters to send the manifests to.")
	dryRun := cmd.Flags().Bool("dry-run", false, "Have the fleet check the manifests and their policies, and store nothing.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if len(files.Filenames) == 0 || *everywhere == (len(settings.Clusters) > 0) {
			return errors.New("give the manifests with -f, and either --cluster NAME,... or --all-clusters")
		}
		var in apply.Manifests
		if in.Objects, err = manifest.Read(files); err != nil {
			return err
		}
		h, err := hubFlags.hub()
		if err != nil {
			return err
		}
		if in.Namespace, in.Enforced, err = hubFlags.ToRawKubeConfigLoader().Namespace(); err != nil {
			return err
		}
		fleet, err := connectToPin(cmd, h, *dryRun)
		if err != nil {
			return err
		}
		return fleet.Apply(cmd.Context(), in, settings)
	}
	return cmd
}

func connectToPin(cmd *cobra.Command, h hubconfig.Hub, dryRun bool) (apply.Fleet, error) {
	if err := h.Check(cmd.Context()); err != nil {
		return apply.Fleet{}, err
	}
	// A policy is written just before its template, so the server would warn that the policy matches nothing.
	h.Fleet.WarningHandlerWithContext = rest.NoWarnings{}
	return apply.Connect(h.Fleet, dryRun, func(line string) {
		if dryRun {
			line += " (dry run)"
		}
		fmt.Fprintln(cmd.OutOrStdout(), line)
	})
}
