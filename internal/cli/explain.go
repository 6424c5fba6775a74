package cli

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/explain"
	"github.com/skein-dev/skein/internal/cli/simulate"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain (KIND/NAME | KIND NAME)",
		Short: "Say why a template is where it is",
		Long: `Say which policy owns a template and why it won, and for each cluster: whether it was chosen and why,
its share, the overrides applied and its health.

It reads with your own rights, and says what it could not read.`,
		Example: "  skein explain deployment/web\n  skein explain cm settings -n shop -o yaml",
		Args:    oneTemplate,
	}
	hubFlags := addHubFlags(cmd.Flags())
	output := addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		write, err := output.writer()
		if err != nil {
			return err
		}
		hub, err := hubFlags.connect(cmd)
		if err != nil {
			return err
		}
		namespace, _, err := hubFlags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
		key, err := hub.Resolve(namespace, args)
		if err != nil {
			return err
		}
		fleet, err := simulate.Read(cmd.Context(), hub, []string{key.Namespace}, time.Now())
		if err != nil {
			return err
		}
		explanation, err := explain.Template(cmd.Context(), fleet, key)
		if err != nil {
			return err
		}
		return write(explanation, cmd.OutOrStdout())
	}
	return cmd
}

// connect opens the hub for a command that reads the fleet, and passes on the server's warnings.
func (f hubFlags) connect(cmd *cobra.Command) (*simulate.Hub, error) {
	hub, err := f.hub()
	if err != nil {
		return nil, err
	}
	warnings := rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
	hub.Host.WarningHandler, hub.Fleet.WarningHandler = warnings, warnings
	return simulate.Connect(cmd.Context(), hub)
}
