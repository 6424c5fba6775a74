package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/cluster/certrotation"
	"github.com/skein-dev/skein/internal/controller/cluster/relay"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const reconnectInterval = 2 * time.Second

// agentProcess runs the controllers of one Pull member, inside that member.
type agentProcess struct {
	supervisor
	endpoints
	election election
	secret   cache.ObjectName
	config   *rest.Config
	member   kubernetes.Interface
}

func newAgentCommand() *cobra.Command {
	var a agentProcess
	var kubeconfig, secret string
	var controllers []string
	command := &cobra.Command{
		Use:   "agent --hub-secret NAMESPACE/NAME",
		Short: "Run the agent of a Pull member",
		Long: "Fetches one cluster's Works from the host, applies them, and reports back. It only dials outward. The hub reaches the\n" +
			"member's API server through the agent's tunnel, unless --controllers has -tunnel.\n\n" +
			"Controllers: " + agentNames.String() + ".",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			a.enabled, err = agentNames.read(command, controllers)
			if err := errors.Join(err, a.probing.Validate(), a.election.validate()); err != nil {
				return err
			}
			a.secret.Namespace, a.secret.Name, _ = strings.Cut(secret, "/")
			if a.secret.Namespace == "" || a.secret.Name == "" {
				return errors.New("--hub-secret must name the Secret that `skein register` made, as NAMESPACE/NAME")
			}
			if a.config, err = loadKubeconfig(kubeconfig); err != nil {
				return fmt.Errorf("--kubeconfig must name a kubeconfig of the member: %w", err)
			}
			if a.member, err = kubernetes.NewForConfig(a.config); err != nil {
				return err
			}
			a.contact = newContact(a.election.leaseDuration)
			return a.serve(command.Context(), a.config, a.endpoints, a.followSecret)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Kubeconfig of the member. In a pod, leave it out.")
	flags.StringVar(&secret, "hub-secret", "", "The member's Secret that contains the agent's credential for the host, as NAMESPACE/NAME.")
	flags.StringSliceVar(&controllers, "controllers", []string{"*"}, controllersUsage)
	a.addFlags(flags)
	a.election.addFlags(flags)
	a.probing.AddFlags(flags)
	return command
}

// followSecret runs the agent with the credential in the Secret, and restarts it whenever the Secret changes.
func (a *agentProcess) followSecret(ctx context.Context) error {
	a.starting.Store(true)
	follow(ctx, a.member.CoreV1(), a.secret, func(ctx context.Context, secret *corev1.Secret) {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			a.starting.Store(true)
			if err := a.connect(ctx, secret); err != nil && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "The agent cannot connect, and will try again")
			}
		}, reconnectInterval)
	})
	return nil
}

// connect runs the controllers whenever this process is the holder of the cluster's Lease. The renewals of that Lease are also
// the agent's heartbeat to the hub.
func (a *agentProcess) connect(ctx context.Context, secret *corev1.Secret) error {
	if secret == nil {
		return fmt.Errorf("the member has no Secret %s: run `skein register`", a.secret)
	}
	credential, err := agentcredential.Read(secret)
	if err != nil {
		return err
	}
	if err := a.confirmCluster(ctx, credential); err != nil {
		return err
	}
	a.starting.Store(false)
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	go a.contact.keep(ctx, pingBy(credential.Config()), nil)
	candidate := sharding.Candidate{Namespace: clusterv1alpha1.ExecutionNamespace(credential.Cluster), LeaseName: agent.LeaseName, Identity: identity(a.probeAddress)}
	return a.election.lead(ctx, credential.Config(), candidate, func(ctx context.Context, _ *sharding.Term) {
		a.supervise(ctx, func(ctx context.Context) ([]func(context.Context) error, error) {
			return a.start(ctx, credential, secret)
		})
	})
}

// confirmCluster checks that the agent runs in the cluster that registered. Otherwise a Secret that was copied to another
// cluster, as by the restore of a backup, would make two clusters act as one member.
func (a *agentProcess) confirmCluster(ctx context.Context, credential agentcredential.Credential) error {
	hub, err := versioned.NewForConfig(credential.Config())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.election.renewDeadline())
	defer cancel()
	cluster, err1 := hub.ClusterV1alpha1().Clusters().Get(ctx, credential.Cluster, metav1.GetOptions{})
	system, err2 := a.member.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if cluster.Spec.ID != string(system.UID) {
		return fmt.Errorf("this is not the cluster that registered as %q: register it under a name of its own or, if it was rebuilt, with --replace", cluster.Name)
	}
	return nil
}

func (a *agentProcess) start(ctx context.Context, credential agentcredential.Credential, secret *corev1.Secret) ([]func(context.Context) error, error) {
	view, err := hubcache.NewAgentView(ctx, credential.Config(), credential.Cluster)
	if err != nil {
		return nil, err
	}
	// The fleet's CRDs are templates, which an agent may not read. The member has a copy of each that matters here.
	interpreters, err := view.WatchInterpreters(credential.Config(), a.config)
	if err != nil {
		return nil, err
	}
	address := memberconfig.Local(a.config, a.secret.Namespace)
	members := member.NewPool(ctx, view.UID, nil, func(string) (memberconfig.Address, error) { return address, nil })
	a.listing = members.Listing
	controllers := a.inMembers(view, members, interpreters)
	if a.enabled.Has(nameTunnel) {
		controllers = append(controllers, func(ctx context.Context) error {
			return relay.Run(ctx, credential.Config(), credential.Cluster, a.config)
		})
	}
	if a.enabled.Has(nameCertRotation) {
		controllers = append(controllers, func(ctx context.Context) error { return certrotation.Run(ctx, a.member.CoreV1(), secret) })
	}
	return controllers, view.Start(ctx)
}
