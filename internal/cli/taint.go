package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/membership"
)

func newCordonCommand() *cobra.Command {
	return withTaintEdit(membership.Cordon, "cordoned", &cobra.Command{
		Use:   "cordon NAME",
		Short: "Keep new workloads away from a cluster",
		Long:  "Keep new workloads away from a cluster. Those that are there stay, and follow edits.",
	})
}

func newUncordonCommand() *cobra.Command {
	return withTaintEdit(membership.Uncordon, "uncordoned", &cobra.Command{
		Use:   "uncordon NAME",
		Short: "Open a cordoned or drained cluster to workloads again",
		Long:  "Open a cordoned or drained cluster to workloads again. Divided replicas return only by failback or a WorkloadRebalancer.",
	})
}

func withTaintEdit(edit membership.TaintEdit, done string, cmd *cobra.Command) *cobra.Command {
	hubFlags := addHubFlags(cmd.Flags())
	cmd.Args = cobra.MatchAll(oneName, clusterName)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return editTaints(cmd, hubFlags, args[0], edit, done) }
	return cmd
}

func newTaintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "taint [cluster] NAME (KEY[=VALUE]:EFFECT | KEY[:EFFECT]-)...",
		Short: "Add or remove taints of a cluster",
		Long: `Add or remove taints of a cluster, as kubectl taint does for a node.

NoSchedule keeps away the workloads that do not tolerate it. NoExecute also evicts them.`,
		Example: "  skein taint paris gpu=only:NoSchedule\n  skein taint paris gpu-",
	}
	hubFlags := addHubFlags(cmd.Flags())
	overwrite := cmd.Flags().Bool("overwrite", false, "Let a taint that is there get another value.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, words := taintArguments(args)
		if len(words) == 0 {
			return fmt.Errorf("a NAME and at least one taint are needed: %s", cmd.UseLine())
		}
		edit, err := membership.ParseTaintEdit(words, *overwrite)
		if err := cmp.Or(clusterName(cmd, []string{name}), err); err != nil {
			return err
		}
		done := "tainted"
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.HasSuffix(word, "-") }) {
			done = "untainted"
		}
		return editTaints(cmd, hubFlags, name, edit, done)
	}
	return cmd
}

// taintArguments splits the arguments into a name and taints, and skips the word "cluster" that kubectl wants before the name. A
// name never looks like a taint.
func taintArguments(args []string) (name string, words []string) {
	if len(args) > 1 && (args[0] == "cluster" || args[0] == "clusters") && clusterName(nil, args[1:]) == nil {
		args = args[1:]
	}
	if len(args) == 0 {
		return "", nil
	}
	return strings.TrimPrefix(args[0], "cluster/"), args[1:]
}

func editTaints(cmd *cobra.Command, flags hubFlags, name string, edit membership.TaintEdit, done string) error {
	fleet, err := openFleet(cmd.Context(), flags)
	if err != nil {
		return err
	}
	changed, err := fleet.EditTaints(cmd.Context(), name, edit)
	if err != nil {
		return err
	}
	if !changed {
		done = "already " + done
	}
	fmt.Fprintf(cmd.OutOrStdout(), "cluster %q is %s\n", name, done)
	return nil
}
