// Package cli defines the commands of skein. It parses flags, loads kubeconfigs and prints; the work is done by the packages that
// it calls. Results go to standard output, and progress and warnings to standard error.
package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/skein-dev/skein/internal/cli/inspect"
)

// NewCommand returns the root command, without the servers and the demo, which cmd/skein adds to it.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "skein",
		Short: "Run applications across many Kubernetes clusters",
		Long: `Skein runs applications across many Kubernetes clusters, from a cluster that you already have.

Commands that talk to Skein take either the host's kubeconfig or the fleet's.`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// kubectl finds a plugin, and its completions, by these names.
	switch filepath.Base(os.Args[0]) {
	case "kubectl-skein":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl skein"}
	case "kubectl_complete-skein":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	root.AddCommand(
		newInitCommand(),
		newDeinitCommand(),
		newDoctorCommand(),
		newJoinCommand(),
		newUnjoinCommand(),
		newTokenCommand(),
		newRegisterCommand(),
		newUnregisterCommand(),
		newCordonCommand(),
		newUncordonCommand(),
		newTaintCommand(),
		newDrainCommand(),
		newTenantCommand(),
		newRolloutCommand(),
		newKubeconfigCommand(),
		newStatusCommand(),
		newDashboardCommand(),
		newExplainCommand(),
		newWaitCommand(),
		newDriftCommand(),
		newLeftoversCommand(),
		newPreviewCommand(),
		newInterpretCommand(),
		newApplyCommand(),
		newPromoteCommand(),
		newMigrateCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newRotateKeyCommand(),
		newVersionCommand(),
	)
	root.AddCommand(inspect.Commands(connectToHub, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})...)
	return root
}

// oneName accepts exactly one argument, and otherwise shows how the command is called.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("one NAME is needed, not %d: %s", len(args), cmd.UseLine())
	}
	return nil
}

// oneTemplate accepts KIND/NAME or KIND NAME.
func oneTemplate(cmd *cobra.Command, args []string) error {
	if len(args) == 2 || len(args) == 1 && strings.Contains(args[0], "/") {
		return nil
	}
	return fmt.Errorf("one template is needed: %s", cmd.UseLine())
}
