// Package clusterstatus probes each member that this process serves, and reports on its Cluster: readiness, version, APIs,
// capacity and the fact labels. It reads members and writes only Clusters.
package clusterstatus

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// capacityDelay gathers a burst of pod events into one write.
const capacityDelay = time.Second

// Reconciler is the controller `clusterStatus`.
type Reconciler struct {
	*loop.PerMember[string]
	hub     *hubcache.View
	members *member.Pool
	clock   clock.PassiveClock
	probing Probing

	// states has a *clusterState by cluster name. Only that cluster's pass uses it.
	states sync.Map
}

// clusterState is what is remembered of a member between passes.
type clusterState struct {
	streak   streak
	topology topology
	// shown is a version of the Cluster that is known to show what was seen. It may be nil.
	shown *clusterv1alpha1.Cluster
	seen  observation
}

// New subscribes a reconciler to the hub and the members.
func New(h *hubcache.View, members *member.Pool, clock clock.PassiveClock, probing Probing) *Reconciler {
	r := &Reconciler{hub: h, members: members, clock: clock, probing: probing}
	r.PerMember = loop.NewPerMember("clusterStatus", loop.Limits{Member: 1, Fleet: 256}, func(ctx context.Context, name, _ string) error {
		return r.reconcile(ctx, name)
	})
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.SpecChanged() || !maps.Equal(c.Old.Labels, c.New.Labels) {
			r.probe(c.Latest().Name)
		}
	})
	members.OnAddress(r.probe)
	members.OnAPIs(r.probe)
	members.OnCapacity(func(name string) { r.For(name).AddAfter(capacityDelay, name) })
	return r
}

func (r *Reconciler) probe(name string) { r.For(name).Add(name) }

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	cluster := r.hub.Cluster(name)
	if !r.hub.Serves(cluster) {
		r.states.Delete(name)
		return nil
	}
	r.For(name).AddAfter(r.probing.Interval, name)
	stored, _ := r.states.LoadOrStore(name, &clusterState{})
	state := stored.(*clusterState)

	probed := cluster.Generation
	seen, err := r.observe(ctx, name, state)
	if errors.Is(err, errStarting) {
		return nil
	}
	cluster = r.hub.Cluster(name)
	if !r.hub.Serves(cluster) { // Read the Cluster again, because observing can take seconds.
		return nil
	}
	lasted := state.streak.extend(err == nil, r.clock.Now())
	if err == nil && cluster == state.shown && reflect.DeepEqual(seen, state.seen) {
		return nil
	}
	updated := cluster.DeepCopy()
	switch {
	case !r.probing.thresholdMet(cluster, err == nil, lasted):
	case err == nil:
		seen.describe(updated)
	default:
		meta.SetStatusCondition(&updated.Status.Conditions, notReady(err))
	}
	noteConnection(updated, probed, seen, err)
	state.shown = nil
	if err == nil && isReady(cluster) && cluster.Generation == probed && equality.Semantic.DeepEqual(cluster, updated) {
		state.shown, state.seen = cluster, seen
		return nil
	}
	return r.report(ctx, cluster, updated)
}

// report writes the labels before the status, so that a cluster is never ready without its facts.
func (r *Reconciler) report(ctx context.Context, cluster, updated *clusterv1alpha1.Cluster) error {
	status := updated.Status.DeepCopy()
	if !maps.Equal(cluster.Labels, updated.Labels) {
		if err := r.hub.Clusters.Update(ctx, updated); err != nil {
			return err
		}
	}
	updated.Status = *status
	if !equality.Semantic.DeepEqual(cluster.Status, updated.Status) {
		if err := r.hub.Clusters.UpdateStatus(ctx, updated); err != nil {
			return err
		}
	}

	condition := meta.FindStatusCondition(updated.Status.Conditions, clusterv1alpha1.ConditionReady)
	kind := corev1.EventTypeNormal
	if condition.Status != metav1.ConditionTrue {
		kind = corev1.EventTypeWarning
	}
	if !meta.IsStatusConditionPresentAndEqual(cluster.Status.Conditions, condition.Type, condition.Status) {
		r.hub.Events.Event(cluster, kind, condition.Reason, condition.Message)
	}
	return nil
}

func isReady(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
}
