package clusterstatus

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// errStarting means that a new connection has not discovered the member's APIs yet. OnAPIs queues the cluster once it has.
var errStarting = errors.New("discovery is under way")

// observation is the result of one successful probe of a member.
type observation struct {
	// answered is true, even if the probe failed, once the member has accepted the credential.
	answered bool
	version  string
	apis     *apicatalog.APIs
	nodes    []*corev1.Node
	demand   member.Demand
	topology string
}

func (r *Reconciler) observe(ctx context.Context, name string, state *clusterState) (seen observation, err error) {
	m, err := r.members.Connect(name)
	if err != nil {
		return seen, err
	}
	seen.version, err = m.Probe(ctx)
	if seen.answered = err == nil || apierrors.IsInternalError(err); err != nil {
		return seen, err
	}
	if seen.nodes, seen.demand, err = m.Capacity(ctx); err != nil {
		return seen, err
	}
	slices.SortFunc(seen.nodes, byName) // so that two observations can be compared
	seen.apis = m.APIs()
	if seen.apis == nil {
		return seen, errStarting
	}
	seen.topology = state.topology.policy(ctx, m, seen.nodes, r.clock.Now())
	return seen, nil
}

// describe writes the observation into cluster. Conditions that others have set stay.
func (o observation) describe(cluster *clusterv1alpha1.Cluster) {
	cluster.Labels = withFacts(cluster.Labels, o)
	status := &cluster.Status
	status.KubernetesVersion = cmp.Or(o.version, status.KubernetesVersion)
	status.APIEnablements = enablements(o.apis, status.APIEnablements)
	status.NodeSummary, status.ResourceSummary, status.NodePools = capacity(o.nodes, o.demand)

	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "ClusterReady", Message: "The cluster is ready",
	})
	complete := metav1.Condition{
		Type: clusterv1alpha1.ConditionCompleteAPIEnablements, Status: metav1.ConditionTrue, Reason: "Complete", Message: "Every API group answers",
	}
	if !o.apis.Complete() {
		complete.Status, complete.Reason = metav1.ConditionFalse, "Partial"
		complete.Message = "Some API groups do not answer: see `kubectl get apiservices` in the member"
	}
	meta.SetStatusCondition(&status.Conditions, complete)
}

// enablements lists the APIs that the member serves. A group whose discovery failed keeps its previous entries.
func enablements(apis *apicatalog.APIs, previous []clusterv1alpha1.APIEnablement) []clusterv1alpha1.APIEnablement {
	var list []clusterv1alpha1.APIEnablement
	for _, resource := range apis.All() {
		if version := resource.GroupVersion().String(); len(list) == 0 || list[len(list)-1].GroupVersion != version {
			list = append(list, clusterv1alpha1.APIEnablement{GroupVersion: version})
		}
		last := &list[len(list)-1]
		last.Resources = append(last.Resources, clusterv1alpha1.APIResource{Name: resource.Resource, Kind: resource.Kind})
	}
	for _, old := range previous {
		listed := slices.ContainsFunc(list, func(e clusterv1alpha1.APIEnablement) bool { return e.GroupVersion == old.GroupVersion })
		if !listed && !apis.Knows((&metav1.TypeMeta{APIVersion: old.GroupVersion}).GroupVersionKind().Group) {
			list = append(list, old)
		}
	}
	return list
}

// noteConnection records whether a Push member has answered at the generation of its Cluster that was probed. An outage that
// follows an answer is left to the Ready condition, which has thresholds.
func noteConnection(cluster *clusterv1alpha1.Cluster, probed int64, seen observation, err error) {
	last := meta.FindStatusCondition(cluster.Status.Conditions, clustermeta.ConditionConnected)
	if cluster.Spec.SyncMode != clusterv1alpha1.Push || cluster.Generation != probed ||
		last != nil && last.ObservedGeneration == probed && last.Status == metav1.ConditionTrue {
		return
	}
	condition := metav1.Condition{Status: metav1.ConditionTrue, Reason: "Answered", Message: "The cluster has accepted the hub's credential since the spec last changed"}
	if !seen.answered {
		condition = notReady(err)
	}
	condition.Type, condition.ObservedGeneration = clustermeta.ConditionConnected, probed
	meta.SetStatusCondition(&cluster.Status.Conditions, condition)
}

// notReady returns the condition for a failed probe. Its message is the same on each attempt, so the status is written only once.
func notReady(err error) metav1.Condition {
	condition := metav1.Condition{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "ClusterNotReady", Message: err.Error()}
	var transport *url.Error
	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		condition.Message = "The cluster refuses Skein's credential: run `skein join` again"
	case apierrors.IsInternalError(err):
		condition.Message = "The cluster's API server answers, but its /readyz fails"
	case errors.As(err, &untrusted):
		condition.Reason = "ClusterNotReachable"
		condition.Message = "The cluster cannot be reached: " + whyUntrusted(untrusted) + ". If its certificate was replaced, or it was rebuilt, run `skein join` again"
	case errors.As(err, &transport):
		cause := transport.Err
		for errors.Unwrap(cause) != nil { // the outer errors name a port that differs on each attempt
			cause = errors.Unwrap(cause)
		}
		condition.Reason, condition.Message = "ClusterNotReachable", "The cluster cannot be reached: "+cause.Error()
	}
	return condition
}

// whyUntrusted leaves out the present time, which the error for an expired certificate has.
func whyUntrusted(err *tls.CertificateVerificationError) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err.Err); ok && invalid.Reason == x509.Expired {
		return "x509: certificate has expired or is not yet valid"
	}
	return err.Err.Error()
}
