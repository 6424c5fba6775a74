package hubcache

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// View has the caches that the controllers which act in members need. The View of the fleet's leader contains every cluster. The
// View of an agent, or of one member of a shard, contains only one.
type View struct {
	// UID is the fleet's UID, with which Skein labels its copies in the members.
	UID types.UID

	Clusters *Collection[*clusterv1alpha1.Cluster]
	Works    *Collection[*workv1alpha1.Work]

	// RestoreHold says whether deletions in members must wait for an operator.
	RestoreHold *Hold

	// Events are recorded in the fleet, where `kubectl describe` finds them. An agent's must be about its Cluster.
	Events record.EventRecorder

	// owns is nil unless several processes share the members.
	owns      func(cluster string) bool
	mode      clusterv1alpha1.SyncMode
	informers []runner
}

// runner is an informer of any type.
type runner interface {
	Run(context.Context)
	AwaitSync(context.Context) error
}

// Cluster returns the named cluster, or nil.
func (v *View) Cluster(name string) *clusterv1alpha1.Cluster { return v.Clusters.Get("", name) }

// Serves reports whether this process is responsible for acting in a cluster. The cluster may be nil.
func (v *View) Serves(cluster *clusterv1alpha1.Cluster) bool {
	return cluster != nil && cluster.Spec.SyncMode == v.mode && (v.owns == nil || v.owns(cluster.Name))
}

// Owning returns a view of the same caches that serves only the clusters for which owns is true at the time.
func (v *View) Owning(owns func(cluster string) bool) *View {
	narrowed := *v
	narrowed.owns = owns
	return &narrowed
}

func (v *View) addInformer(m runner) { v.informers = append(v.informers, m) }

// Start fills the caches, and returns when they and their subscribers have seen everything once.
func (v *View) Start(ctx context.Context) error {
	for _, m := range v.informers {
		go m.Run(ctx)
	}
	for _, m := range v.informers {
		if err := m.AwaitSync(ctx); err != nil {
			return err
		}
	}
	return nil
}
