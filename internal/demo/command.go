package demo

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/demo/balancer"
	"github.com/skein-dev/skein/internal/demo/etcd"
	"github.com/skein-dev/skein/internal/demo/nodes"
)

// NewCommand returns `skein demo`.
func NewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a fleet on this machine",
		Long: `Run a fleet on this machine: a host with Skein in it, and members.

Each cluster is a real kube-apiserver and kube-controller-manager, found beside skein or on PATH.
Only the nodes are simulated, so no container runs.`,
		// Without these two, cobra answers a mistyped subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	dir := cmd.PersistentFlags().String("dir", ".demo", "Directory of the demo's kubeconfigs, logs and data.")
	cmd.AddCommand(
		newUpCommand(dir),
		newDownCommand(dir),
		newOutageCommand(dir, "stop", "Stop a process or a whole cluster, keeping its data", "stopped", Stop),
		newOutageCommand(dir, "start", "Start a process or a whole cluster again", "ready", Start),
		balancer.NewCommand(),
		etcd.NewCommand(),
		nodes.NewCommand(),
	)
	return cmd
}

func newUpCommand(dir *string) *cobra.Command {
	var options Options
	var kubernetes []string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start an empty fleet, and return when it is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := Up(cmd.Context(), *dir, options, kubernetes, cmd.ErrOrStderr()); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The fleet is ready: kubectl --kubeconfig %s get clusters\n", filepath.Join(*dir, "fleet.kubeconfig"))
			return nil
		},
	}
	cmd.Flags().IntVar(&options.Members, "members", 3, "Number of member clusters.")
	cmd.Flags().IntVar(&options.Pull, "pull", 0, "How many of them, counted from the last, register in Pull mode.")
	cmd.Flags().BoolVar(&options.Bare, "bare", false, "Run no workload controllers in the members, for benchmarks.")
	cmd.Flags().BoolVar(&options.HA, "ha", false, "Run Skein on an etcd cluster of three, with two API servers and two controllers.")
	cmd.Flags().StringVar(&options.ControllerFlags, "controller-flags", "", "Further flags of Skein's controller, separated by spaces. They override the demo's own.")
	cmd.Flags().StringSliceVar(&kubernetes, "kubernetes", nil, "Directories that contain kube-apiserver and kube-controller-manager. The host and the members take them in turn.")
	return cmd
}

func newDownCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "End every process that up started",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			wasUp, err := Down(cmd.Context(), *dir)
			switch {
			case err != nil:
				return err
			case wasUp:
				fmt.Fprintf(cmd.OutOrStdout(), "The demo in %s is down.\n", *dir)
			default:
				fmt.Fprintf(cmd.OutOrStdout(), "No demo is up in %s.\n", *dir)
			}
			return nil
		},
	}
}

func newOutageCommand(dir *string, verb, short, outcome string, do func(ctx context.Context, dir, name string) error) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Example: fmt.Sprintf("  skein demo %s member2\n  skein demo %[1]s hub-controller", verb),
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := do(cmd.Context(), *dir, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is %s.\n", args[0], outcome)
			return nil
		},
	}
}
