package sharding

import (
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	memberLeasePrefix = "skein-member-"
	// shardLeaseAnnotation is on a member Lease, and names the shard Lease of its holder.
	shardLeaseAnnotation = fleetv1alpha1.GroupName + "/controller-lease"
)

// A leaseCache is what a watch has shown of the shard Leases and member Leases. It may be stale, so it only decides which process
// should try to acquire a member, and never which process owns it.
type leaseCache struct {
	clock clock.PassiveClock

	mu          sync.Mutex
	shardLeases map[string]shardLease
	// memberLeases has, by cluster name, the name of the shard Lease that the cluster's member Lease refers to.
	memberLeases map[string]string
}

type shardLease struct {
	selection Selection
	// version is the Lease's resourceVersion, and expires is when that version expires by this process's clock.
	version string
	expires time.Time
}

// observe records a change to a Lease. It returns the cluster's name for a member Lease, the Lease's name for a shard Lease, and
// neither for any other Lease.
func (l *leaseCache) observe(c informer.Change[*coordinationv1.Lease]) (cluster, shardLeaseName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lease := c.Latest()
	if cluster, isMemberLease := strings.CutPrefix(lease.Name, memberLeasePrefix); isMemberLease {
		l.memberLeases[cluster] = lease.Annotations[shardLeaseAnnotation]
		if c.New == nil {
			delete(l.memberLeases, cluster)
		}
		return cluster, ""
	}
	_, isShard := lease.Annotations[selectorAnnotation]
	if !isShard && lease.Name != FleetLease {
		return "", ""
	}
	if c.New == nil {
		delete(l.shardLeases, lease.Name)
	} else if l.shardLeases[lease.Name].version != lease.ResourceVersion {
		l.shardLeases[lease.Name] = shardLease{selection: selectionOf(lease.Annotations), version: lease.ResourceVersion, expires: l.clock.Now().Add(duration(lease))}
	}
	return "", lease.Name
}

// expiry returns the last resourceVersion that was seen of a shard Lease, or "", and how long ago that version expired. overdue
// is negative if it has not expired.
func (l *leaseCache) expiry(name string) (version string, overdue time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen := l.shardLeases[name]
	return seen.version, l.clock.Since(seen.expires)
}

// shardLeaseOf returns the name of the shard Lease that a cluster's member Lease refers to, or "".
func (l *leaseCache) shardLeaseOf(cluster string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.memberLeases[cluster]
}

// selected reports whether some shard selects a cluster.
func (l *leaseCache) selected(cluster *clusterv1alpha1.Cluster) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.shardLeases {
		if o.selection.Matches(cluster) {
			return true
		}
	}
	return false
}
