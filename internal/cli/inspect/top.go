package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/cli-runtime/pkg/printers"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/skein-dev/skein/internal/kube/metricsapi"
)

const mebibyte = 1 << 20

// A usage is one row of top: the cells that name a pod or a cluster, and what it uses.
type usage struct {
	names []string
	used  corev1.ResourceList
	// allocatable is the sum over the cluster's nodes that have metrics.
	allocatable corev1.ResourceList
}

func newTop(connect Connect) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show the CPU and memory that pods or clusters use",
		Long: `Show the CPU and memory that pods or clusters use, from each member's metrics.k8s.io.

Members that fail or do not answer are named on standard error, and the exit code is then 1.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTopPods(connect), newTopClusters(connect))
	return cmd
}

func newTopPods(connect Connect) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pods [NAME | -l SELECTOR]",
		Aliases: []string{"pod", "po"},
		Short:   "Show what pods use, in every member",
		Example: "  skein top pods -l app=web --sort-by cpu",
		Args:    cobra.MaximumNArgs(1),
	}
	var selector string
	cmdutil.AddLabelSelectorFlagVar(cmd, &selector)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "Show the pods of every namespace.")
	t := addTop(cmd, connect)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := labels.Parse(selector); err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		namespace, _, err := t.flags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
		first := 1
		if *everywhere {
			namespace, first = metav1.NamespaceAll, 0
		}
		header := []string{"NAMESPACE", "NAME", "CLUSTER", "CPU(cores)", "MEMORY(bytes)"}
		return t.run(cmd, header[first:], func(ctx context.Context, cluster string, client *metricsapi.Client) ([]usage, error) {
			pods, err := client.PodUsage(ctx, namespace, selector)
			var rows []usage
			for _, pod := range pods {
				row := usage{names: []string{pod.Namespace, pod.Name, cluster}[first:]}
				for _, c := range pod.Containers {
					row.used = quota.Add(row.used, c.Usage)
				}
				if len(args) == 0 || args[0] == pod.Name {
					rows = append(rows, row)
				}
			}
			return rows, err
		})
	}
	return cmd
}

func newTopClusters(connect Connect) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "clusters",
		Aliases: []string{"cluster"},
		Short:   "Show what each member's nodes use, of what they can allocate",
		Args:    cobra.NoArgs,
	}
	t := addTop(cmd, connect)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return t.run(cmd, []string{"NAME", "CPU(cores)", "MEMORY(bytes)", "CPU(%)", "MEMORY(%)"}, clusterUsage)
	}
	return cmd
}

func clusterUsage(ctx context.Context, cluster string, client *metricsapi.Client) ([]usage, error) {
	measured, err := client.NodeUsage(ctx)
	if err != nil {
		return nil, err
	}
	allocatable, err := client.Allocatable(ctx)
	if err != nil {
		return nil, err
	}
	row := usage{names: []string{cluster}, allocatable: corev1.ResourceList{}}
	for _, node := range measured {
		row.used, row.allocatable = quota.Add(row.used, node.Usage), quota.Add(row.allocatable, allocatable[node.Name])
	}
	return []usage{row}, nil
}

// top is what both commands share.
type top struct {
	*members
	sortBy    string
	noHeaders bool
}

func addTop(cmd *cobra.Command, connect Connect) *top {
	t := &top{members: addMembers(cmd, connect, everyByDefault)}
	cmd.Flags().StringVar(&t.sortBy, "sort-by", "", "Put the busiest first, by cpu or memory.")
	cmd.Flags().BoolVar(&t.noHeaders, "no-headers", false, "Leave out the row of headers.")
	return t
}

func (t *top) run(cmd *cobra.Command, header []string, ask func(context.Context, string, *metricsapi.Client) ([]usage, error)) error {
	if !slices.Contains([]string{"", "cpu", "memory"}, t.sortBy) {
		return fmt.Errorf("--sort-by takes cpu or memory, not %q", t.sortBy)
	}
	byMember := make([][]usage, len(t.names))
	failure := t.each(cmd, t.timeout(), func(i int, f cmdutil.Factory) error {
		config, err := f.ToRESTConfig()
		if err != nil {
			return err
		}
		client, err := metricsapi.NewClient(config)
		if err == nil {
			byMember[i], err = ask(cmd.Context(), t.names[i], client)
		}
		return err
	})
	rows := slices.Concat(byMember...)
	if len(rows) == 0 {
		if failure == nil {
			cmd.PrintErrln("No resources found")
		}
		return failure
	}
	return errors.Join(t.print(cmd.OutOrStdout(), header, rows), failure)
}

func (t *top) print(out io.Writer, header []string, rows []usage) error {
	slices.SortFunc(rows, func(a, b usage) int {
		mine, theirs := a.used[corev1.ResourceName(t.sortBy)], b.used[corev1.ResourceName(t.sortBy)]
		return cmp.Or(theirs.Cmp(mine), slices.Compare(a.names, b.names))
	})
	table := printers.GetNewTabWriter(out)
	if !t.noHeaders {
		fmt.Fprintln(table, strings.Join(header, "\t"))
	}
	for _, row := range rows {
		cpu, memory := row.used.Cpu().MilliValue(), row.used.Memory().Value()
		cells := slices.Concat(row.names, []string{fmt.Sprintf("%dm", cpu), fmt.Sprintf("%dMi", memory/mebibyte)})
		if row.allocatable != nil {
			cells = append(cells, percent(cpu, row.allocatable.Cpu().MilliValue()), percent(memory, row.allocatable.Memory().Value()))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func percent(part, whole int64) string {
	if whole == 0 {
		return "<unknown>"
	}
	return fmt.Sprintf("%d%%", 100*part/whole)
}
