package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

func newKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig for the fleet endpoint",
		Long: `Print a kubeconfig for the fleet endpoint, where kubectl, helm and GitOps tools apply templates.

It has one context, with the same credentials that you use for the host.

With --for, make an account on the host for Argo CD or Flux instead, and print the Secret that the tool reads. That needs
the host's administrator. The Secret contains a token that does not expire, and is for the namespace argocd or flux-system
unless you give --namespace. Running it again prints the same token, and sets the account's namespaces anew. To revoke the
account, delete the host's ClusterRoleBinding skein-deployer-ACCOUNT.`,
		Example: `  skein kubeconfig >fleet.kubeconfig
  skein kubeconfig --for argocd | kubectl apply -f -
  skein kubeconfig --for flux --account shop --target-namespaces shop --tool-server https://kubernetes.default.svc`,
		Args: cobra.NoArgs,
	}
	// ConfigFlags offers the same flags, but does not expose the merged kubeconfig that results from them.
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	cmd.Flags().StringVar(&rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the host's kubeconfig.")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(overrides, cmd.Flags(), names)
	tool := addToolFlags(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := tool.complete(cmd.Flags()); err != nil {
			return err
		}
		file, err := rules.Load()
		if err != nil {
			return fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
		selected := clientcmd.NewDefaultClientConfig(*file, overrides)
		config, err := selected.ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return errNoCluster
		} else if err != nil {
			return fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
		if tool.tool != "" {
			return tool.printSecret(cmd, hubconfig.New(config), overrides.Context.Namespace)
		}
		// A host that is out of reach just now is no reason to withhold the file.
		if err := hubconfig.New(config).Check(cmd.Context()); errors.Is(err, hubconfig.ErrNotInstalled) {
			return err
		} else if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", err)
		}
		host, err := selected.MergedRawConfig()
		if err != nil {
			return err
		}
		fleet, err := hubconfig.FleetKubeconfig(&host)
		if err != nil {
			return err
		}
		text, err := clientcmd.Write(*fleet)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}
