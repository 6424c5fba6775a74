package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const (
	// stallTimeout is how long an unjoin waits for the next Work to go, before it gives up on the member.
	stallTimeout = 20 * time.Second
	pollInterval = 500 * time.Millisecond
	// maxListed keeps the Event within its size limit. The log names every object.
	maxListed = 100
)

// progress is how many Works a leaving cluster had, and since when.
type progress struct {
	works int
	since time.Time
}

// unjoin waits for the cluster's Works and their copies to go, and then deletes the execution namespace. It deletes only the
// Works that have no template. The Work reconciler decides about the others.
func (r *Reconciler) unjoin(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	if !controllerutil.ContainsFinalizer(cluster, clustermeta.UnjoinFinalizer) {
		return nil
	}
	name := clusterv1alpha1.ExecutionNamespace(cluster.Name)
	works := slices.DeleteFunc(r.hub.Works.In(name), workmeta.IsReport) // those go with the namespace
	if len(works) > 0 && !clustermeta.Clearing(cluster) {
		r.AddAfter(pollInterval, cluster.Name)
		return r.decideClearing(ctx, cluster, works)
	}
	for _, work := range works {
		if _, templated := workmeta.OriginOf(work); templated {
			continue
		}
		if err := r.hub.Works.Delete(ctx, work); err != nil {
			return err
		}
	}
	if len(works) > 0 {
		r.AddAfter(pollInterval, cluster.Name)
		switch {
		case neverReached(cluster, works):
			return r.drop(ctx, works)
		case r.stalled(cluster.Name, len(works)):
			return r.abandon(ctx, cluster, works)
		}
		return nil
	}
	if namespace := r.hub.Namespaces.Get("", name); namespace != nil {
		// One broken API on the host blocks the deletion of every host namespace, but must not block the unjoin.
		if since := namespace.DeletionTimestamp; since == nil || r.clock.Since(since.Time) < stallTimeout {
			r.AddAfter(pollInterval, cluster.Name)
			return r.hub.Namespaces.Delete(ctx, namespace)
		}
	}

	r.mu.Lock()
	delete(r.leaving, cluster.Name)
	r.mu.Unlock()
	gone := cluster.DeepCopy()
	controllerutil.RemoveFinalizer(gone, clustermeta.UnjoinFinalizer)
	return client.IgnoreNotFound(r.hub.Clusters.Update(ctx, gone))
}

// decideClearing sets the condition that lets a leaving cluster's copies be removed. While one must stay they all do, so that it
// keeps its namespace, its dependencies and its Services.
func (r *Reconciler) decideClearing(ctx context.Context, cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) error {
	condition := metav1.Condition{
		Type: clustermeta.ConditionClearing, Status: metav1.ConditionTrue, Reason: "Unjoining", Message: "Its copies are being removed or released",
		LastTransitionTime: metav1.NewTime(r.clock.Now()),
	}
	if obstacles := r.obstacles(cluster, works); len(obstacles) > 0 {
		condition.Status, condition.Reason = metav1.ConditionFalse, "DispatchingSuspended"
		condition.Message = fmt.Sprintf("No copy is removed from it, because %s. Lift the suspension or, to leave the copies running, run `skein unjoin %s --keep-workloads`",
			bindingmeta.Abridge(obstacles), cluster.Name)
	}
	cluster = cluster.DeepCopy()
	if !meta.SetStatusCondition(&cluster.Status.Conditions, condition) {
		return nil
	}
	return client.IgnoreNotFound(r.hub.Clusters.UpdateStatus(ctx, cluster))
}

func (r *Reconciler) obstacles(cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) (obstacles []string) {
	for _, work := range works {
		origin, templated := workmeta.OriginOf(work)
		b := r.hub.Binding(origin.Key)
		if !templated || b == nil {
			continue
		}
		claim := bindingmeta.RecordOf(b).Policy
		policy := r.hub.Policies.Get(claim.Namespace, claim.Name)
		if policy == nil {
			continue // The template moves nowhere by itself.
		}
		departure := dispatch.Departure{Cluster: cluster, Binding: b, Policy: policy, Works: r.hub.WorksOf(origin.Key)}
		if why := departure.Obstacle(); why != "" {
			obstacles = append(obstacles, why)
		}
	}
	slices.Sort(obstacles)
	return obstacles
}

// neverReached reports whether the hub has tried a member in vain from the start, so that there is no copy to wait for.
func neverReached(cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) bool {
	return cluster.Status.KubernetesVersion == "" && meta.IsStatusConditionFalse(cluster.Status.Conditions, clustermeta.ConditionConnected) &&
		!slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool { return len(work.Status.ManifestStatuses) > 0 })
}

func (r *Reconciler) stalled(cluster string, works int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leaving[cluster].works != works {
		r.leaving[cluster] = progress{works: works, since: r.clock.Now()}
	}
	return r.clock.Since(r.leaving[cluster].since) > stallTimeout
}

// abandon deletes Works whose copies have not been removed, and lists those copies in an Event and the log.
func (r *Reconciler) abandon(ctx context.Context, cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work) error {
	var stayed []string
	for _, work := range works {
		manifests, _ := workmeta.Manifests(work) // one that cannot be read was never applied
		for _, obj := range manifests {
			stayed = append(stayed, obj.GetKind()+" "+klog.KObj(obj).String())
		}
	}
	slices.Sort(stayed)
	klog.FromContext(ctx).Info("Leaving objects behind in a member that did not remove them", "objects", stayed)
	r.hub.Events.Eventf(cluster, corev1.EventTypeWarning, "LeftBehind", "%s did not remove these within %s, so they may still be there: %s",
		cluster.Name, stallTimeout, abridge(stayed))
	return r.drop(ctx, works)
}

// abridge lists the first of the objects that the log names.
func abridge(objects []string) string {
	if more := len(objects) - maxListed; more > 0 {
		objects = append(objects[:maxListed:maxListed], fmt.Sprintf("and %d more, named in the controller's log", more))
	}
	return strings.Join(objects, ", ")
}

// drop deletes Works, and touches no copy.
func (r *Reconciler) drop(ctx context.Context, works []*workv1alpha1.Work) error {
	for _, work := range works {
		work = work.DeepCopy()
		if controllerutil.RemoveFinalizer(work, workmeta.Finalizer) {
			if err := r.hub.Works.Update(ctx, work); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		if err := r.hub.Works.Delete(ctx, work); err != nil { // Without its finalizer, this does nothing in the member.
			return err
		}
	}
	return nil
}
