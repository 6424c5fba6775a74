package controller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/controller/cluster/agentcsr"
	"github.com/skein-dev/skein/internal/controller/cluster/agents"
	"github.com/skein-dev/skein/internal/controller/cluster/clusterprofile"
	"github.com/skein-dev/skein/internal/controller/cluster/lifecycle"
	"github.com/skein-dev/skein/internal/controller/cluster/remedy"
	"github.com/skein-dev/skein/internal/controller/cluster/unifiedauth"
	"github.com/skein-dev/skein/internal/controller/namespace/hostnamespace"
	"github.com/skein-dev/skein/internal/controller/namespace/housekeeping"
	"github.com/skein-dev/skein/internal/controller/propagation/bindingstatus"
	"github.com/skein-dev/skein/internal/controller/propagation/policystatus"
	"github.com/skein-dev/skein/internal/controller/propagation/rebalancer"
	"github.com/skein-dev/skein/internal/controller/propagation/restore"
	"github.com/skein-dev/skein/internal/controller/propagation/rollout"
	"github.com/skein-dev/skein/internal/controller/propagation/scheduler"
	"github.com/skein-dev/skein/internal/controller/propagation/stranded"
	"github.com/skein-dev/skein/internal/controller/propagation/work"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/monitor"
	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
	"github.com/skein-dev/skein/internal/controller/runtime/statuswriter"
	"github.com/skein-dev/skein/internal/model/template"
)

// process runs the hub's controllers.
type process struct {
	supervisor
	config     hubcache.Config
	pull       bool
	agentGrace time.Duration
	scheduling scheduler.Options
	hpaPeriod  time.Duration
	// term is the current term as leader, or nil if leader election is off.
	term *sharding.Term
}

func (p *process) work(ctx context.Context, term *sharding.Term) {
	p.term = term
	if term != nil && term.Selection != nil {
		p.supervise(ctx, p.startShard)
	} else {
		p.supervise(ctx, p.start)
	}
}

func (p *process) start(ctx context.Context) ([]func(context.Context) error, error) {
	h, err := hubcache.New(ctx, p.config)
	if err != nil {
		return nil, err
	}
	controllers, err := p.assemble(ctx, h)
	if err != nil {
		return nil, err
	}
	return controllers, h.Start(ctx)
}

// assemble subscribes the enabled controllers to the hub, and returns their Run functions.
func (p *process) assemble(ctx context.Context, h *hubcache.Hub) ([]func(context.Context) error, error) {
	interpreters, err := h.WatchInterpreters(p.config.Fleet, p.config.Fleet, p.config.Host)
	if err != nil {
		return nil, err
	}
	h.InterpretWith(ctx, interpreters)
	host, err := kubernetes.NewForConfig(p.config.Host)
	if err != nil {
		return nil, err
	}
	members, statuses, now := p.ownMembers(ctx, h, host), statuswriter.New(h), clock.RealClock{}
	h.OnCredential(members.pool.CredentialChanged)
	p.listing = func() bool { return h.Templates.Listing() || members.pool.Listing() }
	hostNamespaces, err := hostnamespace.New(h, p.config, now)
	if err != nil {
		return nil, err
	}
	controllers := []func(context.Context) error{
		members.run,
		monitor.New(ctx, h, interpreters, members.pool, now).Run,
		scheduler.New(ctx, h, interpreters, statuses, now, p.schedulerOptions()).Run,
		answerProbes(h).Run,
		policystatus.New(h).Run,
		hostNamespaces.Run,
		restore.New(h, now).Run,
	}
	controllers = append(controllers, p.everyKind(h)...)
	if p.enabled.Has(nameCluster) {
		controllers = append(controllers, lifecycle.New(h, now).Run, agents.New(h, host, now, p.agentGrace, p.pull).Run)
	}
	if p.pull && p.enabled.Has(nameAgentCSRApproving) {
		controllers = append(controllers, agentcsr.New(h, host, now).Run)
	}
	if p.enabled.Has(nameUnifiedAuth) {
		auth, err := unifiedauth.New(h, p.config.Host)
		if err != nil {
			return nil, err
		}
		controllers = append(controllers, auth.Run)
	}
	if p.enabled.Has(nameClusterProfile) {
		profiles, err := clusterprofile.New(h, p.config.Host, clusterprofile.DiscoveryInterval)
		if err != nil {
			return nil, err
		}
		controllers = append(controllers, profiles.Run)
	}
	if p.enabled.Has(nameBinding) {
		controllers = append(controllers, work.New(h, interpreters, statuses).Run, rollout.New(h, interpreters, now).Run)
	}
	if p.enabled.Has(nameBindingStatus) {
		controllers = append(controllers, bindingstatus.New(h, interpreters, statuses, now).Run)
	}
	if p.enabled.Has(nameRemedy) {
		controllers = append(controllers, remedy.New(h).Run)
	}
	if p.enabled.Has(nameWorkloadRebalancer) {
		controllers = append(controllers, rebalancer.New(h, now).Run)
	}
	controllers = append(controllers, p.autoscalers(h, interpreters, now)...)
	controllers = append(controllers, p.inMembers(members.view, members.pool, interpreters)...)
	sharing, err := p.sharing(h)
	return append(controllers, sharing...), err
}

// everyKind returns the controllers that look at templates of all kinds, including those that no policy selects.
func (p *process) everyKind(h *hubcache.Hub) []func(context.Context) error {
	warnings := stranded.New(h)
	observe := func(kind schema.GroupVersionKind, obj metav1.Object, gone bool) {
		if template.CascadeOf(obj) != metav1.DeletePropagationBackground {
			h.Templates.Watch(kind.GroupKind()) // Only Skein's own controllers can end such a deletion.
		}
		warnings.Observe(kind, obj, gone)
	}
	return []func(context.Context) error{warnings.Run, func(ctx context.Context) error { return housekeeping.Run(ctx, p.config.Fleet, observe) }}
}

// schedulerOptions returns the scheduler's flags, together with the names in --controllers that turn on parts of the scheduler.
func (p *process) schedulerOptions() scheduler.Options {
	o := p.scheduling
	o.Namespaces = p.enabled.Has(nameNamespace)
	o.Exposures = p.enabled.Has(nameMultiClusterService)
	o.Failover.IgnoreTaints = !p.enabled.Has(nameCluster)
	o.Failover.IgnoreHealth = !p.enabled.Has(nameApplicationFailover)
	o.Failover.KeepOldCopies = !p.enabled.Has(nameGracefulEviction)
	return o
}
