// Package hubcache has the controllers' caches of the hub, and their clients for writing to it. Skein's own kinds and the fleet's
// namespaces come from Skein's API server, host namespaces and credentials from the host, and templates from both. It never
// touches a member.
package hubcache

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/witness"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	fleetclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/fleet/v1alpha1"
)

const byTemplate = "template"

// Config says where the hub is.
type Config struct {
	// Fleet reaches the fleet endpoint, and Host the host's own API server.
	Fleet, Host *rest.Config
	// HostKinds are the resources that may be listed on the host.
	HostKinds     features.HostKinds
	DedicatedHost bool
}

// Hub is one consistent set of caches. They are empty until Start is called.
type Hub struct {
	View

	Policies       *Collection[policyv1alpha1.Propagator]
	Overrides      *Collection[policyv1alpha1.Overrider]
	Bindings       *Collection[workv1alpha2.Binding]
	Namespaces     *Collection[*corev1.Namespace]
	HostNamespaces *Collection[*corev1.Namespace]
	Credentials    *Collection[*corev1.Secret]
	Templates      *templatecache.Cache

	TaintPolicies     *Collection[*policyv1alpha1.ClusterTaintPolicy]
	Remedies          *Collection[*remedyv1alpha1.Remedy]
	Rebalancers       *Collection[*appsv1alpha1.WorkloadRebalancer]
	FederatedHPAs     *Collection[*autoscalingv1alpha1.FederatedHPA]
	CronFederatedHPAs *Collection[*autoscalingv1alpha1.CronFederatedHPA]
	Quotas            *Collection[*policyv1alpha1.FederatedResourceQuota]
	Services          *Collection[*networkingv1alpha1.MultiClusterService]
	Rollouts          *Collection[fleetv1alpha1.Rollout]
	Tenants           *Collection[*fleetv1alpha1.Tenant]
	Snapshots         *Collection[fleetv1alpha1.Snapshot]

	// Claims indexes Policies by what they select.
	Claims *claim.Index

	host       client.Client
	fleets     fleetclient.FleetInterface
	tenants    fleetclient.TenantInterface
	namespaces corev1client.NamespaceInterface
	tenancy    tenantRules

	newStandIn func(newest fleetv1alpha1.Snapshot, replicas *int32) (*template.Template, error)
	// standIns has a *template.Template by the UID of the snapshot that it was made from.
	standIns sync.Map
}

// New connects to the hub for as long as ctx lasts.
func New(ctx context.Context, config Config) (*Hub, error) {
	c, err := connect(config)
	if err != nil {
		return nil, err
	}
	skein, fleet, host, toFleet, toHost := c.skein, c.fleet, c.host, anyKind{c.toFleet}, anyKind{c.toHost}
	templates, err := templatecache.New(ctx, config.Fleet, config.Host, config.HostKinds, config.DedicatedHost)
	if err != nil {
		return nil, err
	}
	self, err := skein.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the fleet from Skein's server: %w", err)
	}

	events := newBroadcaster(ctx)
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: fleet.CoreV1().Events(metav1.NamespaceAll)})
	h := &Hub{Templates: templates, Claims: claim.NewIndex(), host: c.toHost, fleets: skein.FleetV1alpha1().Fleets()}
	h.UID, h.mode, h.Events = self.UID, clusterv1alpha1.Push, events.NewRecorder(c.toFleet.Scheme(), corev1.EventSource{Component: "skein"})
	h.RestoreHold = newHold(h, skein.FleetV1alpha1().Fleets(), clock.RealClock{})

	server, err := witness.New(config.Fleet)
	if err != nil {
		return nil, err
	}
	const all = metav1.NamespaceAll
	var every metav1.ListOptions
	policy, work := skein.PolicyV1alpha1(), c.bindings
	h.Clusters = collect[*clusterv1alpha1.Cluster](h, toFleet, informer.Witnessed(informer.From(skein.ClusterV1alpha1().Clusters(), &clusterv1alpha1.Cluster{}, every), server))
	h.Policies = collect[policyv1alpha1.Propagator](h, toFleet,
		informer.From(policy.PropagationPolicies(all), &policyv1alpha1.PropagationPolicy{}, every),
		informer.From(policy.ClusterPropagationPolicies(), &policyv1alpha1.ClusterPropagationPolicy{}, every))
	h.Policies.Subscribe(h.indexClaims)
	h.Overrides = collect[policyv1alpha1.Overrider](h, toFleet,
		informer.From(policy.OverridePolicies(all), &policyv1alpha1.OverridePolicy{}, every),
		informer.From(policy.ClusterOverridePolicies(), &policyv1alpha1.ClusterOverridePolicy{}, every))
	h.Bindings = collect[workv1alpha2.Binding](h, toFleet,
		informer.Witnessed(informer.From(work.ResourceBindings(all), &workv1alpha2.ResourceBinding{}, every), server),
		informer.From(work.ClusterResourceBindings(), &workv1alpha2.ClusterResourceBinding{}, every))
	if err := h.watchWorks(config.Fleet, all, server); err != nil {
		return nil, err
	}
	h.TaintPolicies = collect[*policyv1alpha1.ClusterTaintPolicy](h, toFleet, informer.From(policy.ClusterTaintPolicies(), &policyv1alpha1.ClusterTaintPolicy{}, every))
	h.Remedies = collect[*remedyv1alpha1.Remedy](h, toFleet, informer.From(skein.RemedyV1alpha1().Remedies(), &remedyv1alpha1.Remedy{}, every))
	h.Rebalancers = collect[*appsv1alpha1.WorkloadRebalancer](h, toFleet, informer.From(skein.AppsV1alpha1().WorkloadRebalancers(), &appsv1alpha1.WorkloadRebalancer{}, every))
	h.Quotas = collect[*policyv1alpha1.FederatedResourceQuota](h, toFleet,
		informer.From(policy.FederatedResourceQuotas(all), &policyv1alpha1.FederatedResourceQuota{}, every))
	h.Services = collect[*networkingv1alpha1.MultiClusterService](h, toFleet,
		informer.From(skein.NetworkingV1alpha1().MultiClusterServices(all), &networkingv1alpha1.MultiClusterService{}, every))
	h.Namespaces = collect[*corev1.Namespace](h, toFleet, informer.From(fleet.CoreV1().Namespaces(), &corev1.Namespace{}, every))
	h.HostNamespaces = collect[*corev1.Namespace](h, toHost, informer.From(host.CoreV1().Namespaces(), &corev1.Namespace{}, every))
	h.Credentials = collect[*corev1.Secret](h, toHost, informer.From(host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace), &corev1.Secret{}, every))

	autoscaling := skein.AutoscalingV1alpha1()
	h.FederatedHPAs = collect[*autoscalingv1alpha1.FederatedHPA](h, toFleet, informer.From(autoscaling.FederatedHPAs(all), &autoscalingv1alpha1.FederatedHPA{}, every))
	h.CronFederatedHPAs = collect[*autoscalingv1alpha1.CronFederatedHPA](h, toFleet, informer.From(autoscaling.CronFederatedHPAs(all), &autoscalingv1alpha1.CronFederatedHPA{}, every))
	h.indexAutoscalers()

	own := skein.FleetV1alpha1()
	h.Rollouts = collect[fleetv1alpha1.Rollout](h, toFleet,
		informer.From(own.RolloutPolicies(all), &fleetv1alpha1.RolloutPolicy{}, every),
		informer.From(own.ClusterRolloutPolicies(), &fleetv1alpha1.ClusterRolloutPolicy{}, every))
	h.Snapshots = collect[fleetv1alpha1.Snapshot](h, toFleet,
		informer.From(own.RolloutSnapshots(all), &fleetv1alpha1.RolloutSnapshot{}, every),
		informer.From(own.ClusterRolloutSnapshots(), &fleetv1alpha1.ClusterRolloutSnapshot{}, every))
	h.indexRollouts()
	h.tenants, h.namespaces = own.Tenants(), fleet.CoreV1().Namespaces()
	h.Tenants = collect[*fleetv1alpha1.Tenant](h, toFleet, informer.From(h.tenants, &fleetv1alpha1.Tenant{}, every))
	h.followTenants()
	h.InterpretWith(ctx, interpreter.NewRegistry())

	h.Bindings.Index(byTemplate, func(b workv1alpha2.Binding) []string { return []string{bindingmeta.KeyOf(b).String()} })
	h.followSelectors()
	h.Works.Index(byOwner, owners)
	h.Works.Index(byReported, reported)
	h.Works.Index(byTemplate, func(w *workv1alpha1.Work) []string {
		if origin, ok := workmeta.OriginOf(w); ok {
			return []string{origin.Key.String()}
		}
		return nil
	})
	return h, nil
}

// indexClaims keeps each policy in Claims as it was at its last spec change, because lazy activation depends on the
// resourceVersion of that change.
func (h *Hub) indexClaims(c informer.Change[policyv1alpha1.Propagator]) {
	switch {
	case c.New == nil:
		h.Claims.Delete(claim.Reference(c.Old))
	case c.SpecChanged():
		h.Claims.Set(c.New)
	}
}

// PatchHostNamespace stores how edited differs from old, unless someone has written since. It uses a patch because an update
// would drop the fields that the host has and this program does not know.
func (h *Hub) PatchHostNamespace(ctx context.Context, old, edited *corev1.Namespace) error {
	return h.HostNamespaces.await(ctx, edited, h.host.Patch(ctx, edited, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{})))
}

// Start fills the caches, and returns when they and their subscribers have seen everything once.
func (h *Hub) Start(ctx context.Context) error {
	go h.Templates.Run(ctx)
	return h.View.Start(ctx)
}

// PublishSettings stores the scheduler's settings in the Fleet's status, unless they are there already.
func (h *Hub) PublishSettings(ctx context.Context, settings *fleetv1alpha1.SchedulerSettings) error {
	fleet, err := h.fleets.Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil || equality.Semantic.DeepEqual(fleet.Status.Scheduler, settings) {
		return err
	}
	fleet.Status.Scheduler = settings
	_, err = h.fleets.UpdateStatus(ctx, fleet, metav1.UpdateOptions{})
	return err
}
