package robustness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A harm is what a fault does: to processes, to a link, or to a member.
type harm string

const (
	// kill is kill -9.
	kill harm = "kill"
	// cut closes a link's connections, and refuses new ones.
	cut harm = "cut"
	// stall passes requests on and swallows their answers.
	stall harm = "stall"
	slow  harm = "slow"
	// loseNodes deletes all of a member's nodes, as when its node pool is replaced.
	loseNodes harm = "delete the nodes of"
	// goBack kills a member, and puts back the etcd that was saved.
	goBack harm = "put back the etcd of"
)

// Targets, besides the demo's own names for processes and clusters. A Push member's name is also its link from the hub.
const (
	// leader is whichever controller holds the Lease at the time.
	leader = "the leading controller"
	// controllers is their link to Skein's API server.
	controllers = "the controllers"
	// agent is the process, and its link to the host.
	agent = pullMember + "-agent"
)

var toxics = map[harm]string{
	stall: `{"type": "timeout", "attributes": {"timeout": 0}}`,
	slow:  `{"type": "latency", "attributes": {"latency": 400, "jitter": 300}}`,
}

type fault struct {
	harm   harm
	target string
}

func (f fault) String() string {
	if f.onLink() {
		return fmt.Sprintf("%s the link of %s", f.harm, f.target)
	}
	return fmt.Sprintf("%s %s", f.harm, f.target)
}

func (f fault) onLink() bool { return f.harm == cut || f.harm == stall || f.harm == slow }

// overlaps is true of faults that are not to be open at once: two of one process or link, or two that would cost etcd its quorum.
func (f fault) overlaps(other fault) bool {
	const store = "hub-store"
	return f.target == other.target && f.onLink() == other.onLink() || strings.HasPrefix(f.target, store) && strings.HasPrefix(other.target, store)
}

func (f fault) play(ctx context.Context, p *player) error {
	p.past.inflict(f)
	p.auditor.follow(p.past)
	switch f.harm {
	case loseNodes:
		return p.loseNodes(ctx, f.target)
	case goBack:
		return p.putBackMember(ctx, f.target)
	case kill:
		return p.fleet.kill(ctx, f.target)
	case cut:
		p.fleet.links[f.target].Stop()
		return nil
	default:
		_, err := p.fleet.links[f.target].Toxics.AddToxicJson(strings.NewReader(toxics[f.harm]))
		return err
	}
}

// restore ends a fault. It does not wait for a process to be ready, so what follows meets it starting.
type restore struct{ fault fault }

func (r restore) String() string { return fmt.Sprintf("restore (%s)", r.fault) }

func (r restore) play(ctx context.Context, p *player) error {
	p.past.mend(func(f fault) bool { return f == r.fault })
	p.auditor.follow(p.past)
	if r.fault.onLink() {
		return mend(ctx, p.fleet.links[r.fault.target])
	}
	delete(p.fleet.killed, r.fault.target)
	return p.fleet.revive()
}

// loseNodes holds down the process that would register them again, and gives Skein a moment to notice.
func (p *player) loseNodes(ctx context.Context, member string) error {
	if err := p.fleet.killAs(ctx, member, func(p *program) bool { return p.Name == member+"-nodes" }); err != nil {
		return err
	}
	err := p.await(ctx, func(ctx context.Context) error {
		return p.fleet.members[member].client.DeleteAllOf(ctx, &corev1.Node{})
	})
	p.linger(ctx, func(ctx context.Context) bool {
		cluster, _ := peek(ctx, p.hub, ref{"Cluster", member}).(*clusterv1alpha1.Cluster)
		return cluster != nil && (cluster.Status.NodeSummary == nil || cluster.Status.NodeSummary.TotalNum == 0)
	})
	return err
}

// heal ends every fault.
type heal struct{}

func (heal) String() string { return "heal" }

func (heal) play(ctx context.Context, p *player) error {
	p.past.mend(func(fault) bool { return true })
	p.auditor.follow(p.past)
	return p.fleet.heal(ctx)
}

func (f *fleet) heal(ctx context.Context) error {
	clear(f.killed)
	err := f.revive()
	for _, link := range f.links {
		err = errors.Join(err, mend(ctx, link))
	}
	return err
}

func (f *fleet) kill(ctx context.Context, target string) error {
	victim := func(p *program) bool {
		return p.Name == target || slices.Contains(members, target) && strings.HasPrefix(p.Name, target+"-") && p.Name != agent
	}
	if target == leader {
		lease, err := f.host.CoordinationV1().Leases(fleetv1alpha1.SystemNamespace).Get(ctx, "skein-controller", metav1.GetOptions{})
		if err != nil {
			return err
		}
		victim = func(p *program) bool {
			return p.runs("controller") && strings.HasSuffix(ptr.Deref(lease.Spec.HolderIdentity, ""), p.flag("--health-probe-bind-address"))
		}
	}
	return f.killAs(ctx, target, victim)
}

// killAs kills some programs, and holds them down until the fault of a target ends.
func (f *fleet) killAs(ctx context.Context, target string, victim func(*program) bool) error {
	for _, p := range f.programs {
		if victim(p) {
			f.killed[target] = append(f.killed[target], p)
			if err := p.Kill(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// link opens a way to a server that faults can harm, and returns its URL.
func (f *fleet) link(name, server string) (string, error) {
	owner := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(owner, name, "127.0.0.1:0", strings.TrimPrefix(server, "https://"))
	f.links[name] = proxy
	err := proxy.Start()
	return "https://" + proxy.Listen, err
}

func mend(ctx context.Context, link *toxiproxy.Proxy) error {
	link.Toxics.ResetToxics(ctx)
	if link.Enabled {
		return nil
	}
	return link.Start()
}
