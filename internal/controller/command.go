// Package controller is the controller process: its flags, its election and the wiring of its
// reconcilers, which are in the packages below.
package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/controller/cluster/clusterstatus"
	"github.com/skein-dev/skein/internal/controller/propagation/scheduler"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/gcpace"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// gcPace is below Go's 100% because most of a large heap is caches, which would otherwise take twice their size.
var gcPace = gcpace.Pace{Percent: 40, Headroom: 48 << 20}

type options struct {
	kubeconfig    string
	server        string
	serverCAFile  string
	controllers   []string
	selector      string
	part          sharding.Part
	dedicatedHost bool
	hostKinds     []string
	pull          bool
	leaderElect   bool
	election      election
	endpoints     endpoints
	agentGrace    time.Duration
	hpaPeriod     time.Duration
	probing       clusterstatus.Probing
	scheduling    scheduler.Options
}

// NewCommand returns the command that runs the controllers until its context ends.
func NewCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "controller",
		Short: "Run Skein's controllers",
		Long: "Claims templates, schedules them, and keeps the member clusters as the policies say.\n\n" +
			"Controllers: " + hubNames.String() + ".\n\nUnder `agent`: " + agentNames.String() + ".",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			enabled, err := hubNames.read(command, o.controllers)
			if err := errors.Join(err, o.probing.Validate(), o.scheduling.Validate(), o.election.validate()); err != nil {
				return err
			}
			if renewDeadline := o.election.renewDeadline(); o.agentGrace < renewDeadline {
				return fmt.Errorf("--cluster-monitor-grace-period must be at least %s, which an agent may take to renew its Lease", renewDeadline)
			}
			if o.hpaPeriod < time.Second {
				return errors.New("--horizontal-pod-autoscaler-sync-period must be at least 1s")
			}
			gcPace.Keep()
			return o.run(command.Context(), enabled)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig of the host cluster. In a pod, leave it out.")
	flags.StringVar(&o.server, "server", "", "URL of Skein's API server, which is called with the host's credentials. Without it, requests go through the host, which is slower.")
	flags.StringVar(&o.serverCAFile, "server-ca-file", "", "CA certificates that verify --server. Without it, those that the server keeps in its Secret on the host.")
	flags.StringSliceVar(&o.controllers, "controllers", []string{"*"}, controllersUsage)
	flags.BoolVar(&o.dedicatedHost, "dedicated-host", false, "Treat every host object as a template, and write its status. Only for a host whose workload controllers are off.")
	flags.StringSliceVar(&o.hostKinds, "host-kinds", features.Every(), "The host's resources that this process may list, and whose objects can be templates. The chart sets it from hostObjects.kinds.")
	flags.BoolVar(&o.pull, "pull", true, "Whether this process has the rights to serve Pull members. The chart sets it from pull.enabled.")
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "Work only while holding the Lease "+fleetv1alpha1.SystemNamespace+"/"+sharding.FleetLease+" on the host, or that of its shard.")
	flags.StringVar(&o.selector, "cluster-selector", "", "Run only the controllers that act in members, for the Push clusters whose labels match. A process without this flag or --shard must run too, for the fleet-wide controllers and the other members.")
	flags.Var(&o.part, "shard", "Like --cluster-selector, but for one of N shares of the Push clusters, such as 2/3, into which they fall by name. The chart sets it from controller.shards.")
	flags.DurationVar(&o.agentGrace, "cluster-monitor-grace-period", 40*time.Second, "How long an agent may be silent before its cluster is Unknown.")
	flags.DurationVar(&o.hpaPeriod, "horizontal-pod-autoscaler-sync-period", 15*time.Second, "How often each FederatedHPA's metrics are read.")
	o.election.addFlags(flags)
	o.endpoints.addFlags(flags)
	command.AddCommand(newAgentCommand())
	o.probing.AddFlags(flags)
	o.scheduling.AddFlags(flags)
	return command
}

func (o options) run(ctx context.Context, enabled sets.Set[string]) error {
	selection, err := o.selection(enabled)
	if err != nil {
		return err
	}
	config, err := o.hubConfig()
	if err != nil {
		return err
	}
	p := &process{supervisor: supervisor{enabled: enabled, probing: o.probing}, config: config, pull: o.pull, agentGrace: o.agentGrace, hpaPeriod: o.hpaPeriod, scheduling: o.scheduling}
	p.contact = newContact(o.election.leaseDuration)
	var throughHost ping
	if o.server != "" {
		throughHost = pingBy(config.Host)
	}
	work, keepContact := p.work, func(ctx context.Context) { p.contact.keep(ctx, pingBy(config.Fleet), throughHost) }
	if o.server != "" && o.serverCAFile == "" {
		host, err := corev1client.NewForConfig(config.Host)
		if err != nil {
			return err
		}
		work = func(ctx context.Context, term *sharding.Term) { p.workTrusting(ctx, term, host) }
		keepContact = func(ctx context.Context) { p.contact.keepTrusting(ctx, config.Fleet, host, throughHost) }
	}
	return p.serve(ctx, config.Host, o.endpoints, func(ctx context.Context) error {
		go keepContact(ctx)
		if !o.leaderElect {
			work(ctx, nil)
			return nil
		}
		// A process that is cut off makes way for a standby. While the server is down for all, the leader stays, and repairs
		// drift from its caches.
		candidate := sharding.NewCandidate(identity(o.endpoints.probeAddress), selection)
		return p.contact.unlessCutOff(ctx, func(ctx context.Context) error { return o.election.lead(ctx, config.Host, candidate, work) })
	})
}

// selection reads --shard and --cluster-selector. It returns nil for a process that is not part of a shard.
func (o options) selection(enabled sets.Set[string]) (*sharding.Selection, error) {
	flag := "--cluster-selector"
	if o.part != (sharding.Part{}) {
		flag = "--shard"
	} else if o.selector == "" {
		return nil, nil
	}
	selector, err := labels.Parse(o.selector)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--cluster-selector must be a label selector, such as region=east: %w", err)
	case !o.leaderElect:
		return nil, fmt.Errorf("%s needs --leader-elect, by which a member is kept from having two writers", flag)
	case !enabled.HasAny(perMember...):
		return nil, fmt.Errorf("--controllers leaves %s nothing to run: turn on some of %s", flag, strings.Join(perMember, ", "))
	case o.selector != "" && selector.Empty():
		return nil, errors.New("--cluster-selector is blank: give one such as region=east, or leave it out")
	}
	return &sharding.Selection{Labels: selector, Part: o.part}, nil
}

// loadKubeconfig loads a kubeconfig, or uses the pod's ServiceAccount if path is empty.
func loadKubeconfig(path string) (*rest.Config, error) {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, nil).ClientConfig()
}

func (o options) hubConfig() (hubcache.Config, error) {
	host, err := loadKubeconfig(o.kubeconfig)
	if err != nil {
		return hubcache.Config{}, fmt.Errorf("--kubeconfig must name a kubeconfig of the host cluster: %w", err)
	}
	// There is no client-side rate limit: the number of workers bounds concurrent requests, and the servers have their own flow
	// control.
	host.QPS, host.UserAgent, host.WarningHandlerWithContext = -1, "skein-controller", rest.NoWarnings{}
	// Both servers are near, and a compressed watch costs each end CPU and a buffer of its own.
	host.DisableCompression = true

	fleet := rest.CopyConfig(host)
	if o.server != "" {
		fleet.Host, fleet.ServerName, fleet.Insecure, fleet.CAData, fleet.CAFile = o.server, "", false, nil, o.serverCAFile
	}
	fleet.Host = strings.TrimSuffix(fleet.Host, "/") + fleetv1alpha1.ProxyPath
	hubconfig.TemplatesOnly(fleet)
	return hubcache.Config{Fleet: fleet, Host: host, HostKinds: o.hostKinds, DedicatedHost: o.dedicatedHost}, nil
}
