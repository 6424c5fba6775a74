package sharding

import (
	"context"
	"flag"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestMain(m *testing.M) {
	// The property gets the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const theMember = "member1"

// A world is a host's Leases, one member, and processes that take a step only when they are told to.
type world struct {
	coordinationclient.LeaseInterface
	ctx       context.Context
	clock     *clocktesting.FakeClock
	cluster   *clusterv1alpha1.Cluster
	leases    map[string]*coordinationv1.Lease
	history   []informer.Change[*coordinationv1.Lease]
	processes []*process
	// meanwhile, if set, happens just before the next write of a member Lease.
	meanwhile func()
}

func newWorld(ctx context.Context) *world {
	return &world{
		ctx: klog.NewContext(ctx, klog.Logger{}), clock: clocktesting.NewFakeClock(time.Unix(1e9, 0)), leases: map[string]*coordinationv1.Lease{},
		cluster: &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: theMember}, Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Push}},
	}
}

func (w *world) Leases(string) coordinationclient.LeaseInterface { return w }

func (w *world) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	if w.leases[name] == nil {
		return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), name)
	}
	return w.leases[name].DeepCopy(), nil
}

func (w *world) Create(_ context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return lease, w.swap(lease.Name, "", lease)
}

func (w *world) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return lease, w.swap(lease.Name, lease.ResourceVersion, lease)
}

func (w *world) Delete(_ context.Context, name string, options metav1.DeleteOptions) error {
	return w.swap(name, *options.Preconditions.ResourceVersion, nil)
}

func (w *world) swap(name, version string, lease *coordinationv1.Lease) error {
	if happen := w.meanwhile; happen != nil && strings.HasPrefix(name, memberLeasePrefix) {
		w.meanwhile = nil
		happen()
	}
	old := w.leases[name]
	if old == nil && version != "" || old != nil && old.ResourceVersion != version {
		return apierrors.NewConflict(coordinationv1.Resource("leases"), name, nil)
	}
	if lease != nil {
		lease.ResourceVersion = strconv.Itoa(len(w.history) + 1)
	}
	w.leases[name] = lease.DeepCopy()
	w.history = append(w.history, informer.Change[*coordinationv1.Lease]{Old: old, New: w.leases[name]})
	return nil
}

func (w *world) label(set labels.Set) {
	w.cluster = w.cluster.DeepCopy()
	w.cluster.Labels = maps.Clone(set)
}

// run lets some processes work for some seconds. The others are frozen.
func (w *world) run(seconds int, awake ...*process) {
	for range seconds {
		w.clock.Step(time.Second)
		for _, p := range awake {
			p.runElection()
			p.look()
			p.act()
		}
	}
}

// writers names the processes whose writes would reach the member.
func (w *world) writers() string {
	var names []string
	for _, p := range w.processes {
		if p.write(func() {}) == nil {
			names = append(names, p.term.Identity)
		}
	}
	return strings.Join(names, " ")
}

// A process is a keeper with caches of its own.
type process struct {
	*Keeper
	world   *world
	cluster *clusterv1alpha1.Cluster
	watched int
	over    bool
}

// parseSelection reads "SELECTOR" or "SELECTOR;PART", and returns nil for the empty text.
func parseSelection(text string) *Selection {
	if text == "" {
		return nil
	}
	selector, part, _ := strings.Cut(text, ";")
	return new(selectionOf(map[string]string{selectorAnnotation: selector, partAnnotation: part}))
}

func (w *world) start(identity, selection string) *process {
	p := &process{world: w}
	p.begin(NewCandidate(identity, parseSelection(selection)))
	w.processes = append(w.processes, p)
	return p
}

func (p *process) begin(candidate Candidate) {
	p.watched, p.over = 0, false
	p.Keeper = NewKeeper(NewTerm(candidate, p.world.clock, func() { p.over = true }), p.world, p)
	p.lifetime, p.serve = p.world.ctx, func(ctx context.Context, _ string) { <-ctx.Done() }
}

// runElection is one round of an election: it renews the Lease, or takes one that has expired.
func (p *process) runElection() {
	w := p.world
	if p.over {
		p.begin(p.term.Candidate)
	}
	lease := w.leases[p.term.LeaseName].DeepCopy()
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: p.term.LeaseName}}
	} else if holder(lease) != p.term.Identity && w.clock.Since(lease.Spec.RenewTime.Time) < duration(lease) {
		return
	}
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &p.term.Identity, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(w.clock.Now()))}
	_, _ = p.term.Elect(w).Leases("").Update(w.ctx, lease, metav1.UpdateOptions{})
}

// look brings the caches up to date.
func (p *process) look() {
	for _, change := range p.world.history[p.watched:] {
		p.cache.observe(change)
	}
	p.cluster, p.watched = p.world.cluster, len(p.world.history)
}

// act is one pass of each loop, once elected. A conflict is left for the next.
func (p *process) act() {
	if p.term.deadline.IsZero() {
		return
	}
	for _, shardLease := range slices.Sorted(maps.Keys(p.cache.shardLeases)) {
		if shardLease != p.term.LeaseName {
			_ = p.reconcileShardLease(p.world.ctx, shardLease)
		}
	}
	_ = p.reconcile(p.world.ctx, theMember)
}

type transport func()

func (t transport) RoundTrip(*http.Request) (*http.Response, error) {
	t()
	return &http.Response{Body: http.NoBody}, nil
}

func (p *process) write(inMember transport) error {
	response, err := p.Guard(theMember, inMember).RoundTrip(httptest.NewRequest(http.MethodPatch, "/", nil))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (p *process) Subscribe(func(informer.Change[*clusterv1alpha1.Cluster])) {}
func (p *process) Get(_, _ string) *clusterv1alpha1.Cluster                  { return p.cluster }
func (p *process) All() []*clusterv1alpha1.Cluster                           { return nil }

func (p *process) UpdateStatus(_ context.Context, cluster *clusterv1alpha1.Cluster) error {
	p.world.cluster = p.world.cluster.DeepCopy()
	p.world.cluster.Status = cluster.Status
	return nil
}
