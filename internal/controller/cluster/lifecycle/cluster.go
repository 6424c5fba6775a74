// Package lifecycle handles a Cluster's joining and leaving. It creates the execution namespace, sets the taints that the
// cluster's readiness and the taint policies call for, reports the data that a rebuilt member has lost, and on unjoin clears away the
// cluster's Works. It writes to the hub only.
package lifecycle

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/plan/failover"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Reconciler is the controller `cluster`.
type Reconciler struct {
	*loop.Loop[string]
	hub   *hubcache.Hub
	clock clock.PassiveClock

	mu      sync.Mutex
	leaving map[string]progress
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, clock clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, clock: clock, leaving: map[string]progress{}}
	r.Loop = loop.New("cluster", 4, r.reconcile)
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) { r.AddWithPriority(c.Priority(), c.Latest().Name) })
	h.TaintPolicies.Subscribe(func(c informer.Change[*policyv1alpha1.ClusterTaintPolicy]) {
		for _, cluster := range h.Clusters.All() {
			r.AddWithPriority(c.Priority(), cluster.Name)
		}
	})
	h.Namespaces.Subscribe(func(c informer.Change[*corev1.Namespace]) {
		if cluster, ok := clusterv1alpha1.ClusterOfNamespace(c.Latest().Name); ok {
			r.AddWithPriority(c.Priority(), cluster)
		}
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	cluster := r.hub.Cluster(name)
	if cluster == nil {
		return nil
	}
	if cluster.DeletionTimestamp != nil {
		return r.unjoin(ctx, cluster)
	}

	updated := cluster.DeepCopy()
	controllerutil.AddFinalizer(updated, clustermeta.UnjoinFinalizer)
	updated.Spec.Taints = failover.Taints(cluster, r.hub.TaintPolicies.All())
	updated.Spec.Taints = readinessTaints(updated)
	if !equality.Semantic.DeepEqual(cluster, updated) {
		if err := r.hub.Clusters.Update(ctx, updated); err != nil {
			return err
		}
	}
	if namespace := clusterv1alpha1.ExecutionNamespace(name); r.hub.Namespaces.Get("", namespace) == nil {
		return r.hub.Namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}
	return r.reportLoss(ctx, updated)
}

// readinessTaints returns the cluster's taints, with the not-ready or unreachable taint that its readiness calls for, and without
// the other. The effect is NoSchedule, so an outage keeps new workloads away and evicts nothing.
func readinessTaints(cluster *clusterv1alpha1.Cluster) []corev1.Taint {
	var wanted *corev1.Taint
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
		wanted = &corev1.Taint{Key: clusterv1alpha1.TaintNotReady, Effect: corev1.TaintEffectNoSchedule, TimeAdded: &ready.LastTransitionTime}
		if ready.Status == metav1.ConditionUnknown {
			wanted.Key = clusterv1alpha1.TaintUnreachable
		}
	}
	taints := slices.DeleteFunc(slices.Clone(cluster.Spec.Taints), func(taint corev1.Taint) bool {
		ours := taint.Effect == corev1.TaintEffectNoSchedule && (taint.Key == clusterv1alpha1.TaintNotReady || taint.Key == clusterv1alpha1.TaintUnreachable)
		return ours && (wanted == nil || taint.Key != wanted.Key)
	})
	if wanted != nil && !slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return taint.MatchTaint(wanted) }) {
		taints = append(taints, *wanted)
	}
	return taints
}
