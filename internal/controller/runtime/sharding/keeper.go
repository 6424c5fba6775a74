package sharding

import (
	"context"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Clusters is what a Keeper needs of the cache of Clusters.
type Clusters interface {
	Subscribe(func(informer.Change[*clusterv1alpha1.Cluster]))
	Get(namespace, name string) *clusterv1alpha1.Cluster
	All() []*clusterv1alpha1.Cluster
	UpdateStatus(context.Context, *clusterv1alpha1.Cluster) error
}

// Serve runs the controllers of one member until ctx ends.
type Serve func(ctx context.Context, cluster string)

// A Keeper acquires and releases members during one term. A shard's Keeper wants the members that its Selection matches. The fleet
// leader's Keeper wants those that no shard selects.
type Keeper struct {
	serve    Serve
	term     *Term
	leases   coordinationclient.LeaseInterface
	clusters Clusters
	cache    *leaseCache

	memberQueue, shardQueue *loop.Loop[string]
	// owned has an *ownership by cluster name.
	owned sync.Map
	// lifetime is the context of the members' controllers, which must outlast the pass that starts them.
	lifetime context.Context
	serving  sync.WaitGroup
}

// NewKeeper subscribes a keeper to the Clusters.
func NewKeeper(term *Term, host coordinationclient.LeasesGetter, clusters Clusters) *Keeper {
	k := &Keeper{term: term, leases: host.Leases(term.Namespace), clusters: clusters}
	k.cache = &leaseCache{clock: term.clock, shardLeases: map[string]shardLease{}, memberLeases: map[string]string{}}
	k.memberQueue, k.shardQueue = loop.New("memberLeases", 16, k.reconcile), loop.New("shardLeases", 1, k.reconcileShardLease)
	clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.SpecChanged() || !maps.Equal(c.Old.Labels, c.New.Labels) {
			k.memberQueue.Add(c.Latest().Name)
		}
	})
	return k
}

// Run calls serve for each member that it acquires, and acquires none if serve is nil. It works until ctx ends, and returns once
// every call of serve has returned. The member Leases are left in place, and become free when the term ends.
func (k *Keeper) Run(ctx context.Context, serve Serve) error {
	defer k.serving.Wait()
	loops, ctx := errgroup.WithContext(ctx)
	k.lifetime, k.serve = ctx, serve
	leases := informer.New[*coordinationv1.Lease](informer.From(k.leases, &coordinationv1.Lease{}, metav1.ListOptions{}))
	leases.Subscribe(k.leaseChanged)
	go leases.Run(ctx)
	loops.Go(func() error { return k.shardQueue.Run(ctx) })
	loops.Go(func() error {
		if err := leases.AwaitSync(ctx); err != nil {
			return err
		}
		return k.memberQueue.Run(ctx)
	})
	return loops.Wait()
}

func (k *Keeper) leaseChanged(c informer.Change[*coordinationv1.Lease]) {
	cluster, shardLease := k.cache.observe(c)
	switch {
	case cluster != "":
		k.memberQueue.Add(cluster)
	case shardLease != "" && shardLease != k.term.LeaseName:
		k.shardQueue.Add(shardLease)
		if len(c.Versions()) == 1 || holder(c.Old) != holder(c.New) {
			k.queueAll()
		}
	}
}

func (k *Keeper) queueAll() {
	for _, cluster := range k.clusters.All() {
		k.memberQueue.AddLowPriority(cluster.Name)
	}
}

func (k *Keeper) ownershipOf(cluster string) *ownership {
	stored, _ := k.owned.Load(cluster)
	o, _ := stored.(*ownership)
	return o
}

func (k *Keeper) wants(cluster *clusterv1alpha1.Cluster) bool {
	switch {
	case k.serve == nil || cluster == nil || cluster.Spec.SyncMode != clusterv1alpha1.Push:
		return false
	case k.term.Selection != nil:
		return k.term.Selection.Matches(cluster)
	}
	return !k.cache.selected(cluster)
}

func (k *Keeper) reconcile(ctx context.Context, name string) error {
	cluster := k.clusters.Get("", name)
	wanted, owned, namedShardLease := k.wants(cluster), k.ownershipOf(name) != nil, k.cache.shardLeaseOf(name)
	if !wanted {
		k.release(ctx, name)
	}
	leadsFleet := k.term.Selection == nil
	orphaned := leadsFleet && cluster == nil && namedShardLease != ""
	if wanted || owned || namedShardLease == k.term.LeaseName || orphaned {
		if err := k.syncMemberLease(ctx, name, wanted); err != nil {
			return err
		}
	}
	if leadsFleet && cluster != nil {
		return k.reportServed(ctx, cluster, wanted)
	}
	return nil
}

// syncMemberLease acquires a member's Lease if wanted is true, and deletes it otherwise. It leaves alone a Lease that another
// process may be acting on.
func (k *Keeper) syncMemberLease(ctx context.Context, name string, wanted bool) error {
	memberLease, err := k.leases.Get(ctx, memberLeasePrefix+name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		memberLease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: memberLeasePrefix + name}}
	} else if err != nil {
		return err
	}
	if o := k.ownershipOf(name); o != nil && o.version == memberLease.ResourceVersion {
		return nil
	}
	k.release(ctx, name) // If this process owned the member, someone has changed its Lease by hand.
	free, err := k.isFree(ctx, memberLease)
	switch {
	case err != nil || !free || !k.term.running():
		return err
	case wanted:
		return k.acquire(ctx, name, memberLease)
	case memberLease.ResourceVersion == "":
		return nil
	}
	return k.deleteLease(ctx, memberLease.Name, memberLease.ResourceVersion)
}

// isFree reports whether no other process can be acting on a member Lease. It reads the shard Lease from the host and not from
// the cache, because to a process whose watch hangs every shard Lease looks expired.
func (k *Keeper) isFree(ctx context.Context, memberLease *coordinationv1.Lease) (bool, error) {
	name := memberLease.Annotations[shardLeaseAnnotation]
	if name == "" || name == k.term.LeaseName {
		return true, nil
	}
	version, overdue := k.cache.expiry(name)
	shardLease, err := k.leases.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	return holder(shardLease) != holder(memberLease) || shardLease.ResourceVersion == version && overdue >= 0, nil
}

// acquire writes the member Lease, and starts the member's controllers. It writes even a Lease that already names this process,
// so that a rival which has just found the Lease free gets a conflict.
func (k *Keeper) acquire(ctx context.Context, name string, memberLease *coordinationv1.Lease) (err error) {
	metav1.SetMetaDataAnnotation(&memberLease.ObjectMeta, shardLeaseAnnotation, k.term.LeaseName)
	memberLease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &k.term.Identity, AcquireTime: new(metav1.NewMicroTime(k.term.clock.Now()))}
	if memberLease.ResourceVersion == "" {
		memberLease, err = k.leases.Create(ctx, memberLease, metav1.CreateOptions{})
	} else {
		memberLease, err = k.leases.Update(ctx, memberLease, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Taking the member")
	lifetime, stop := context.WithCancel(k.lifetime)
	stopped := make(chan struct{})
	k.owned.Store(name, &ownership{term: k.term, version: memberLease.ResourceVersion, stopControllers: func() { stop(); <-stopped }})
	k.serving.Go(func() {
		defer close(stopped)
		k.serve(lifetime, name)
	})
	return nil
}

func (k *Keeper) release(ctx context.Context, name string) {
	if o := k.ownershipOf(name); o != nil {
		o.end()
		k.owned.Delete(name)
		klog.FromContext(ctx).Info("Left the member")
	}
}

// deleteLease deletes a Lease, unless it has changed.
func (k *Keeper) deleteLease(ctx context.Context, name, version string) error {
	return client.IgnoreNotFound(k.leases.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}}))
}
