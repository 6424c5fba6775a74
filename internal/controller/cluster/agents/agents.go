// Package agents is the part of the controller `cluster` that looks after Pull members. It gives each
// agent its rights and its Lease on the host, takes them back, and makes a silent agent's cluster Unknown.
// It never calls a member or an agent.
package agents

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/agent"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// leavingInterval is how often the Works of a cluster that is being unjoined are counted.
const leavingInterval = 500 * time.Millisecond

// Reconciler reconciles Pull clusters, by name.
type Reconciler struct {
	*loop.Loop[string]
	hub   *hubcache.Hub
	host  kubernetes.Interface
	clock clock.PassiveClock
	grace time.Duration
	// pull is false if the controller lacks the rights to serve agents.
	pull bool

	// states has a *clusterState by cluster name. Only that cluster's pass uses it.
	states sync.Map
}

type clusterState struct {
	// granted is the user whom this process has given the cluster's rights.
	granted   string
	heartbeat heartbeat
	// cutOff is true while the host is deleting the host namespace that contains the agent's RoleBinding and Lease.
	cutOff bool
}

// New subscribes a reconciler to the hub. An agent is silent when its Lease has not changed for grace.
func New(h *hubcache.Hub, host kubernetes.Interface, clock clock.PassiveClock, grace time.Duration, pull bool) *Reconciler {
	r := &Reconciler{hub: h, host: host, clock: clock, grace: grace, pull: pull}
	r.Loop = loop.New("agents", 4, r.reconcile)
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.SpecChanged() || agent.Of(c.Old) != agent.Of(c.New) {
			r.AddWithPriority(c.Priority(), c.Latest().Name)
		}
	})
	h.HostNamespaces.Subscribe(func(c informer.Change[*corev1.Namespace]) {
		if cluster, ok := clusterv1alpha1.ClusterOfNamespace(c.Latest().Name); ok {
			r.AddWithPriority(c.Priority(), cluster)
		}
	})
	return r
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	cluster := r.hub.Cluster(name)
	if cluster == nil || cluster.Spec.SyncMode != clusterv1alpha1.Pull || r.emptied(cluster) {
		r.states.Delete(name)
		return r.revokeRights(ctx, cluster)
	}
	if cluster.DeletionTimestamp != nil {
		r.AddAfter(leavingInterval, name) // the agent needs its rights to clear the member
		return nil
	}
	r.AddAfter(r.grace/readsPerGrace, name)
	if !r.pull {
		return r.markUnknown(ctx, cluster.DeepCopy(), "PullModeOff", "No agent can be served while Pull mode is off: "+features.TurnOnPull)
	}
	stored, _ := r.states.LoadOrStore(name, &clusterState{heartbeat: heartbeat{grace: r.grace}})
	state := stored.(*clusterState)
	r.checkHostNamespace(cluster, state)

	if user := agent.Of(cluster); user == "" {
		if err := r.revokeRights(ctx, cluster); err != nil {
			return err
		}
		state.granted = ""
	} else if user != state.granted {
		if err := r.grantRights(ctx, cluster, user); err != nil {
			return err
		}
		state.granted = user
	}
	return r.checkHeartbeat(ctx, name, state)
}

// checkHostNamespace arranges for the agent's rights to be granted again after the host has deleted them with their namespace.
// Until then the agent cannot renew its Lease, so its silence says nothing about its cluster.
func (r *Reconciler) checkHostNamespace(cluster *clusterv1alpha1.Cluster, state *clusterState) {
	hostNamespace := r.hub.HostNamespaces.Get("", clusterv1alpha1.ExecutionNamespace(cluster.Name))
	terminating := hostNamespace != nil && hostNamespace.DeletionTimestamp != nil
	if hostNamespace == nil || terminating {
		state.granted = ""
		state.heartbeat.interrupt()
	}
	if terminating && !state.cutOff {
		r.hub.Events.Eventf(cluster, corev1.EventTypeWarning, "AgentCutOff",
			"The host is deleting its namespace %s, which has the agent's rights. The member keeps what it runs, and gets no changes until that deletion has finished", hostNamespace.Name)
	}
	state.cutOff = terminating
}

// emptied reports whether a cluster is being unjoined, and has no Work left to withdraw.
func (r *Reconciler) emptied(cluster *clusterv1alpha1.Cluster) bool {
	return cluster.DeletionTimestamp != nil && !slices.ContainsFunc(r.hub.Works.In(clusterv1alpha1.ExecutionNamespace(cluster.Name)),
		func(work *workv1alpha1.Work) bool { return !workmeta.IsReport(work) })
}

func (r *Reconciler) grantRights(ctx context.Context, cluster *clusterv1alpha1.Cluster, user string) error {
	cluster = cluster.DeepCopy()
	if controllerutil.AddFinalizer(cluster, agent.Finalizer) {
		if err := r.hub.Clusters.Update(ctx, cluster); err != nil {
			return err
		}
	}
	return grant(ctx, r.host, cluster.Name, user)
}

func (r *Reconciler) revokeRights(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	cluster = cluster.DeepCopy()
	if cluster == nil || !controllerutil.RemoveFinalizer(cluster, agent.Finalizer) {
		return nil
	}
	if err := revoke(ctx, r.host, cluster.Name); !r.pull && apierrors.IsForbidden(err) {
		r.hub.Events.Eventf(cluster, corev1.EventTypeWarning, "AgentRoleKept",
			"Pull mode is off, so Skein may not delete the host's ClusterRole and ClusterRoleBinding %s: delete them if they exist", roleName(cluster.Name))
	} else if err != nil {
		return err
	}
	return client.IgnoreNotFound(r.hub.Clusters.Update(ctx, cluster))
}

// checkHeartbeat sets the cluster's Ready condition to Unknown if the agent has stopped renewing its Lease. It reads the Lease
// from the host each time, because a cache would keep showing an unchanged Lease while the host is down.
func (r *Reconciler) checkHeartbeat(ctx context.Context, name string, state *clusterState) error {
	lease, err := r.host.CoordinationV1().Leases(clusterv1alpha1.ExecutionNamespace(name)).Get(ctx, agent.LeaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		state.granted = ""
	} else if err != nil {
		state.heartbeat.interrupt()
		return err
	}
	cluster := r.hub.Cluster(name).DeepCopy()
	if !state.heartbeat.silent(lease.ResourceVersion, r.clock.Now()) || cluster == nil {
		return nil
	}
	if !meta.IsStatusConditionPresentAndEqual(cluster.Status.Conditions, clusterv1alpha1.ConditionReady, metav1.ConditionUnknown) {
		state.granted = "" // The agent may be silent because it has lost its rights, so grant them again.
	}
	return r.markUnknown(ctx, cluster, "ClusterStatusUnknown",
		fmt.Sprintf("The cluster's agent has been silent for more than %s. If the cluster was rebuilt, run `skein register --replace`", r.grace))
}

// markUnknown stores why it is not known whether a cluster is ready, and changes its argument.
func (r *Reconciler) markUnknown(ctx context.Context, cluster *clusterv1alpha1.Cluster, reason, message string) error {
	unknown := metav1.Condition{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
	if !meta.SetStatusCondition(&cluster.Status.Conditions, unknown) {
		return nil
	}
	if err := r.hub.Clusters.UpdateStatus(ctx, cluster); err != nil {
		return err
	}
	r.hub.Events.Event(cluster, corev1.EventTypeWarning, unknown.Reason, unknown.Message)
	return nil
}
