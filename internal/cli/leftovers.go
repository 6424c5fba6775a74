package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/leftovers"
)

func newLeftoversCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leftovers",
		Short: "List what stays in members without being placed there",
		Long: `List the retained copies, such as the volume claims of a workload that has moved, the claims that StatefulSets have left behind,
and the strays, which have the fleet's mark and no Work. It covers the whole fleet, unless --namespace or --cluster narrows it.`,
		Example: "  skein leftovers\n  skein leftovers -n shop --cluster paris -o yaml",
		Args:    cobra.NoArgs,
	}
	hubFlags := addHubFlagsButCluster(cmd.Flags())
	cluster := cmd.Flags().String("cluster", "", "List only what is in this member.")
	output := addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write, err := output.writer()
		if err != nil {
			return err
		}
		client, err := skeinClient(cmd.Context(), hubFlags)
		if err != nil {
			return err
		}
		list, err := leftovers.Read(cmd.Context(), client, *cluster)
		if err != nil {
			return err
		}
		if namespace := *hubFlags.Namespace; namespace != "" {
			list.Items = slices.DeleteFunc(list.Items, func(l leftovers.Leftover) bool { return l.Namespace != namespace })
		}
		if len(list.Items) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "No leftovers: no copy is retained, and no member has reported a stray.")
		}
		return write(list, cmd.OutOrStdout())
	}
	cmd.AddCommand(newDeleteLeftoverCommand())
	return cmd
}

func newDeleteLeftoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete CLUSTER KIND/NAME",
		Short: "Delete one retained copy or stray, with its data",
		Long: `Delete from one member an object that "skein leftovers" lists, and wait until it has gone. This cannot be undone.
The template, and its copies in other clusters, stay.`,
		Example: "  skein leftovers delete paris pvc/data -n shop",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || !strings.Contains(args[1], "/") {
				return fmt.Errorf("one cluster and one object are needed: %s", cmd.UseLine())
			}
			return clusterName(cmd, args[:1])
		},
	}
	hubFlags := addHubFlagsButCluster(cmd.Flags())
	timeout := cmd.Flags().Duration("timeout", time.Minute, "How long to wait for the member to delete it.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return fmt.Errorf("--timeout: %s leaves no time: give one such as 1m", *timeout)
		}
		client, err := skeinClient(cmd.Context(), hubFlags)
		if err != nil {
			return err
		}
		list, err := leftovers.Read(cmd.Context(), client, args[0])
		if err != nil {
			return err
		}
		leftover, err := findLeftover(cmd, hubFlags, list, args[0], args[1])
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if err := leftovers.Delete(ctx, client, leftover); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is deleted from %s\n", leftover.Key().Title(), leftover.Cluster)
		return nil
	}
	return cmd
}

// findLeftover looks up KIND/NAME. It first tries the kind as the list prints it, which works even for a kind that the hub does not
// serve, and then resolves the kind as kubectl would.
func findLeftover(cmd *cobra.Command, flags hubFlags, list *leftovers.List, cluster, object string) (leftovers.Leftover, error) {
	namespace, _, err := flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return leftovers.Leftover{}, err
	}
	i := slices.IndexFunc(list.Items, func(l leftovers.Leftover) bool {
		return object == l.Key().GroupKind().String()+"/"+l.Name && (l.Namespace == "" || l.Namespace == namespace)
	})
	if i >= 0 {
		return list.Items[i], nil
	}
	hub, err := flags.connect(cmd)
	if err != nil {
		return leftovers.Leftover{}, err
	}
	key, err := hub.Resolve(namespace, []string{object})
	if err != nil {
		return leftovers.Leftover{}, err
	}
	i = slices.IndexFunc(list.Items, func(l leftovers.Leftover) bool { return l.Key() == key })
	if i < 0 {
		return leftovers.Leftover{}, fmt.Errorf("%s is no leftover in %s: it is still placed there, or Skein does not track it. "+
			"See `skein leftovers`, and delete anything else, such as what an unjoin released, in the member", key.Title(), cluster)
	}
	return list.Items[i], nil
}
