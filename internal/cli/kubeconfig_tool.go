package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"

	"github.com/skein-dev/skein/internal/cli/deployer"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

// toolFlags make `skein kubeconfig` print a deployment tool's Secret.
type toolFlags struct {
	tool    deployer.Tool
	account deployer.Account
	server  string
}

func addToolFlags(flags *pflag.FlagSet) *toolFlags {
	f := &toolFlags{}
	flags.StringVar((*string)(&f.tool), "for", "", "Make an account for this tool, argocd or flux, and print its Secret.")
	flags.StringVar(&f.account.Name, "account", "", "With --for, the account's name. The default is the tool's.")
	flags.StringSliceVar(&f.account.Namespaces, "target-namespaces", nil, "With --for, the only namespaces that the account may deploy to. The default is the whole fleet.")
	flags.StringVar(&f.server, "tool-server", "", "With --for, the host's address as the tool reaches it: https://kubernetes.default.svc if it runs in the host. The default is the kubeconfig's.")
	return f
}

// complete checks the flags, and fills in their defaults.
func (f *toolFlags) complete(flags *pflag.FlagSet) error {
	if !flags.Changed("for") {
		for _, name := range []string{"account", "target-namespaces", "tool-server"} {
			if flags.Changed(name) {
				return fmt.Errorf("--%s needs --for argocd or --for flux", name)
			}
		}
		return nil
	}
	if f.tool != deployer.ArgoCD && f.tool != deployer.Flux {
		return fmt.Errorf("--for must be argocd or flux, not %q", f.tool)
	}
	f.account.Name = cmp.Or(f.account.Name, string(f.tool))
	if len(validation.IsDNS1123Label(f.account.Name)) > 0 {
		return fmt.Errorf("--account: %q cannot name an account: use at most 63 lower-case letters, digits and inner dashes", f.account.Name)
	}
	// An unset variable in a script must not grant the whole fleet.
	if flags.Changed("target-namespaces") && len(f.account.Namespaces) == 0 {
		return errors.New("--target-namespaces is empty: name some, or leave the flag out for the whole fleet")
	}
	for _, name := range f.account.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--target-namespaces: %q cannot name a namespace: separate names by commas alone", name)
		}
	}
	return nil
}

func (f *toolFlags) printSecret(cmd *cobra.Command, hub hubconfig.Hub, namespace string) error {
	route, err := deployer.RouteTo(hub.Host, f.server)
	if err != nil {
		return err
	}
	if err := hub.Check(cmd.Context()); err != nil {
		return err
	}
	hub.Host.QPS = -1
	host, err := kubernetes.NewForConfig(hub.Host)
	if err != nil {
		return err
	}
	issued, err := f.account.Grant(cmd.Context(), host)
	if err != nil {
		return err
	}
	secret, err := f.tool.Secret(namespace, f.account, route, issued)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The ServiceAccount %s/%s may deploy to %s.\nTo revoke it, delete the host's ClusterRoleBinding %[2]s.\n",
		deployer.Namespace, f.account.ObjectName(), cmp.Or(strings.Join(f.account.Namespaces, ", "), "the whole fleet"))
	_, err = cmd.OutOrStdout().Write(secret)
	return err
}
