package sharding

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// retireAfter gives a shard's standby, or its restarted process, time to take over an expired Lease before the shard counts as
// gone.
const retireAfter = 15 * time.Second

// reconcileShardLease queues every member once another leader's shard Lease has expired. The fleet's leader also deletes a shard
// Lease that has been expired for retireAfter.
func (k *Keeper) reconcileShardLease(ctx context.Context, shardLease string) error {
	version, overdue := k.cache.expiry(shardLease)
	switch {
	case version == "":
		return nil
	case overdue < 0:
		k.shardQueue.AddAfter(-overdue, shardLease)
		return nil
	}
	k.queueAll()
	switch {
	case k.term.Selection != nil:
		return nil
	case overdue < retireAfter:
		k.shardQueue.AddAfter(retireAfter-overdue, shardLease)
		return nil
	}
	if err := k.deleteLease(ctx, shardLease, version); !apierrors.IsConflict(err) {
		return err
	}
	return nil // The Lease has been renewed, as the watch will show.
}

// reportServed sets the Served condition of a Cluster, which is False if no process wants it. A Cluster that has always been
// wanted gets no condition.
func (k *Keeper) reportServed(ctx context.Context, cluster *clusterv1alpha1.Cluster, wanted bool) error {
	condition := metav1.Condition{Type: clustermeta.ConditionServed, Status: metav1.ConditionTrue, Reason: "Selected", Message: "A controller selects the cluster"}
	if !wanted && cluster.Spec.SyncMode == clusterv1alpha1.Push && !k.cache.selected(cluster) {
		condition.Status, condition.Reason = metav1.ConditionFalse, "NoController"
		condition.Message = "No running controller selects the cluster, so it gets no changes and its status is stale: " +
			"label it to match a --cluster-selector, or start a controller that selects it"
	} else if meta.FindStatusCondition(cluster.Status.Conditions, condition.Type) == nil {
		return nil
	}
	condition.LastTransitionTime = metav1.NewTime(k.term.clock.Now())
	cluster = cluster.DeepCopy()
	if !meta.SetStatusCondition(&cluster.Status.Conditions, condition) {
		return nil
	}
	return client.IgnoreNotFound(k.clusters.UpdateStatus(ctx, cluster))
}
