package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

var errNoCluster = errors.New("the kubeconfig is missing, or its context names no cluster in it: give the host's or the fleet's with --kubeconfig, or choose a --context")

// hubFlags are kubectl's own. They belong to each command, not to the root, because the servers have other meanings for them.
type hubFlags struct {
	*genericclioptions.ConfigFlags
}

func addHubFlags(flags *pflag.FlagSet) hubFlags {
	f := hubFlags{genericclioptions.NewConfigFlags(true)}
	f.AddFlags(flags)
	return f
}

func connectToHub(cmd *cobra.Command) (*genericclioptions.ConfigFlags, func() (hubconfig.Hub, error)) {
	f := addHubFlags(cmd.Flags())
	return f.ConfigFlags, f.hub
}

// addHubFlagsButCluster is for commands in which --cluster names a member, and not an entry of the kubeconfig.
func addHubFlagsButCluster(flags *pflag.FlagSet) hubFlags {
	f := hubFlags{genericclioptions.NewConfigFlags(true)}
	f.ClusterName = nil
	f.AddFlags(flags)
	return f
}

func (f hubFlags) hub() (hubconfig.Hub, error) {
	config, err := f.ToRESTConfig()
	if err != nil {
		return hubconfig.Hub{}, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	// kubectl falls back to this address when nothing names a server.
	if config.Host == clientcmd.ClusterDefaults.Server && *f.APIServer == "" {
		return hubconfig.Hub{}, errNoCluster
	}
	config.QPS = -1
	return hubconfig.New(config), nil
}

// memberFlags say how to reach a member as its administrator.
type memberFlags struct {
	kubeconfig, context string
}

func addMemberFlags(flags *pflag.FlagSet) *memberFlags {
	f := &memberFlags{}
	flags.StringVar(&f.kubeconfig, "cluster-kubeconfig", "", "Kubeconfig of the member, with an administrator's credentials.")
	flags.StringVar(&f.context, "cluster-context", "", "Context of the member, in --cluster-kubeconfig or else in the hub's kubeconfig.")
	return f
}

func (f *memberFlags) given() bool { return f.kubeconfig != "" || f.context != "" }

func (f *memberFlags) config(hub hubFlags) (*rest.Config, error) {
	return loadKubeconfig("--cluster", cmp.Or(f.kubeconfig, *hub.KubeConfig), f.context)
}

// loadKubeconfig reads what the flags PREFIX-kubeconfig and PREFIX-context name.
func loadKubeconfig(prefix, path, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("%s-kubeconfig: %w", prefix, err)
	}
	// Avoid the deferred loader: in a pod, it would take an empty file to mean the pod's own cluster.
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s-kubeconfig: %s selects no cluster: check the file, or choose one with %[1]s-context", prefix, rules.GetDefaultFilename())
	} else if err != nil {
		return nil, fmt.Errorf("%s-kubeconfig: %w", prefix, err)
	}
	return config, nil
}
