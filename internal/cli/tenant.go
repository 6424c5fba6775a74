package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/tenant"
)

func newTenantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tenant",
		Short: "Give a team its namespaces, clusters and rights",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCreateTenantCommand(), newListTenantsCommand(), newDeleteTenantCommand())
	return cmd
}

// addTenantFlags adds kubectl's flags but for --namespace, and returns what connects once they are parsed.
func addTenantFlags(cmd *cobra.Command) func() (*tenant.Hub, error) {
	flags := hubFlags{genericclioptions.NewConfigFlags(true)}
	flags.Namespace = nil
	flags.AddFlags(cmd.Flags())
	return func() (*tenant.Hub, error) {
		hub, err := flags.hub()
		if err != nil {
			return nil, err
		}
		warnings := rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
		hub.Host.WarningHandler, hub.Fleet.WarningHandler = warnings, warnings
		return tenant.Connect(cmd.Context(), hub)
	}
}

func newCreateTenantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME --namespace NAMESPACE --clusters SELECTOR --group GROUP",
		Short: "Onboard a team: its Tenant, namespaces, rights and quota",
		Long: `Make a Tenant and its namespaces, give groups fleet access and a role in those, and set a quota if one is given.

Run again, it sets the clusters and the quota, and adds the namespaces and rights. It takes none of those away.`,
		Example: "  skein tenant create payments --namespace payments --clusters env=staging --group payments-team\n" +
			"  skein tenant create search -n search,index --clusters paris,lisbon --group search --quota cpu=20,memory=64Gi --dry-run -o yaml",
		Args: oneName,
	}
	var o tenant.Onboarding
	connect, flags := addTenantFlags(cmd), cmd.Flags()
	flags.StringSliceVarP(&o.Namespaces, "namespace", "n", nil, "The team's namespaces, separated by commas. Those that do not exist are made.")
	flags.StringArrayVar(&o.Groups, "group", nil, "A group of the host's users that gets the role. Repeat it for more.")
	flags.StringVar(&o.Role, "role", "edit", "The groups' role in the fleet: view, edit or admin. It gives nothing on the host.")
	clusters := flags.String("clusters", "", "The clusters that the namespaces may use: a label selector, or names separated by commas.")
	quota := flags.StringToString("quota", nil, "What each namespace may request across the fleet, as cpu=20,memory=64Gi.")
	dryRun := flags.Bool("dry-run", false, "Only print what would be applied.")
	output := flags.StringP("output", "o", "", "With --dry-run, yaml prints the objects.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var clustersErr, quotaErr error
		o.Name = args[0]
		o.Clusters, clustersErr = tenant.ParseClusters(*clusters)
		o.Quota, quotaErr = tenant.ParseQuota(*quota)
		switch err := errors.Join(clustersErr, quotaErr, o.Validate()); {
		case err != nil:
			return err
		case *dryRun && *output == "yaml":
			return o.WriteYAML(cmd.OutOrStdout())
		case *output != "":
			return errors.New("--output takes only yaml, and needs --dry-run")
		case *dryRun:
			o.WritePlan(cmd.OutOrStdout())
			return nil
		}
		hub, err := connect()
		if err != nil {
			return err
		}
		if err := hub.Create(cmd.Context(), o, cmd.OutOrStdout()); err != nil {
			return err
		}
		if len(o.Groups) > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "With their own credentials for the host, the team gets a kubeconfig from: skein kubeconfig")
		}
		return nil
	}
	return cmd
}

func newListTenantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the Tenants, with their namespaces and clusters",
		Args:  cobra.NoArgs,
	}
	connect, output := addTenantFlags(cmd), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write, err := output.writer()
		if err != nil {
			return err
		}
		hub, err := connect()
		if err != nil {
			return err
		}
		list, err := hub.List(cmd.Context())
		if err != nil {
			return err
		}
		if len(list.Items) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "No Tenants: make one with `skein tenant create`.")
		}
		return write(list, cmd.OutOrStdout())
	}
	return cmd
}

func newDeleteTenantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a Tenant, and the rights that came with it",
		Long: `Name what would spread to other clusters without a Tenant, ask, and then delete the Tenant and the rights that
"skein tenant create" gave. The namespaces stay, with all that is in them.`,
		Args: oneName,
	}
	connect := addTenantFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "Do not ask.")
	dryRun := cmd.Flags().Bool("dry-run", false, "Only name what would spread.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := connect()
		if err != nil {
			return err
		}
		spread, err := hub.Spread(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		for _, line := range spread {
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
		if *dryRun {
			return nil
		}
		if !*yes && !confirmed(cmd, fmt.Sprintf("Delete Tenant %s?", args[0])) {
			return errors.New("nothing is deleted: answer yes, or give --yes")
		}
		return hub.Delete(cmd.Context(), args[0], cmd.OutOrStdout())
	}
	return cmd
}

// confirmed asks a question. No answer, as in a script, and an interrupt count as no.
func confirmed(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question+" [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
