package interpreter

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Tools read these reasons of the Progressing condition, which k8s.io/api does not name.
const (
	reasonRolledOut = "NewReplicaSetAvailable"
	reasonTimedOut  = "ProgressDeadlineExceeded"
)

type deployment struct{ scalable }

func (deployment) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	drop(obj, inAnnotations, "deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history")
	return nil
}

func (deployment) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	d, err := decodeWithoutPod[appsv1.Deployment](live)
	if err != nil {
		return nil, err
	}
	return reflectWorkload(live, deploymentRolledOut(d), "replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas")
}

func (deployment) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	d, err := decodeWithoutPod[appsv1.Deployment](live)
	switch {
	case err != nil:
		return Verdict{}, err
	case d.Status.ObservedGeneration < d.Generation:
		return unseen, nil
	case deploymentRolledOut(d):
		return Healthy, nil
	}
	v := unready(d.Status.AvailableReplicas, d.Status.UpdatedReplicas, d.Status.Replicas, ptr.Deref(d.Spec.Replicas, 1))
	for _, c := range d.Status.Conditions {
		if c.Reason == reasonTimedOut || c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			v = Failed("%s; %s: %s", v.Message, c.Reason, c.Message)
		}
	}
	return v, nil
}

// unready is the verdict on a workload that has existing pods and wants wanted, of which too few are ready or updated.
func unready(ready, updated, existing, wanted int32) Verdict {
	all := max(existing, wanted)
	if updated < existing {
		return Progressing("%d of %d replicas are ready; a rollout has reached %d of %d", ready, all, updated, all)
	}
	return Progressing("%d of %d replicas are ready", ready, all)
}

// deploymentRolledOut makes the same check as `kubectl rollout status`, except for the generation.
func deploymentRolledOut(d *appsv1.Deployment) bool {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason == reasonTimedOut {
			return false
		}
	}
	updated := d.Status.UpdatedReplicas
	return updated >= ptr.Deref(d.Spec.Replicas, 1) && updated >= d.Status.Replicas && d.Status.AvailableReplicas >= updated
}

func (deployment) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = appsv1.DeploymentStatus
	d, err := decodeWithoutPod[appsv1.Deployment](in.Template)
	if err != nil {
		return nil, err
	}
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.AvailableReplicas })
	d.Status = status{
		Replicas:            t.replicas(func(s status) int32 { return s.Replicas }),
		UpdatedReplicas:     t.replicas(func(s status) int32 { return s.UpdatedReplicas }),
		ReadyReplicas:       t.replicas(func(s status) int32 { return s.ReadyReplicas }),
		AvailableReplicas:   t.replicas(func(s status) int32 { return s.AvailableReplicas }),
		UnavailableReplicas: t.sum(func(s status) int32 { return s.UnavailableReplicas }),
	}
	progress := deploymentProgressing(s, d.Spec.Paused)
	cs := append(conditions{deploymentAvailable(s), progress}, s.anywhere(string(appsv1.DeploymentReplicaFailure))...)
	timedOut := progress.Reason == reasonTimedOut
	if !timedOut || in.Stalled != "" { // Reconciling would hide the failure from kstatus.
		cs = append(cs, s.reconciling()...)
	}
	d.Status.ObservedGeneration = s.observedGeneration(!timedOut && deploymentRolledOut(d))
	return encode(&d.Status, cs)
}

func deploymentAvailable(s *statusSet[appsv1.DeploymentStatus]) condition {
	const available = string(appsv1.DeploymentAvailable)
	isAvailable := func(m member[appsv1.DeploymentStatus]) bool { return m.Conditions.isTrue(available) }
	if s.everywhere(isAvailable) {
		return s.condition(available, metav1.ConditionTrue, "MinimumReplicasAvailable", "available in every member")
	}
	return s.condition(available, metav1.ConditionFalse, "MinimumReplicasUnavailable", waitingFor(s.failing(isAvailable)))
}

func deploymentProgressing(s *statusSet[appsv1.DeploymentStatus], paused bool) condition {
	const progressing = string(appsv1.DeploymentProgressing)
	if s.Stalled != "" { // This is the one reason at which kubectl, Argo CD and Flux all give up.
		return s.condition(progressing, metav1.ConditionFalse, reasonTimedOut, s.Stalled)
	}
	for _, m := range s.members {
		if c := m.Conditions.get(progressing); m.observed() && c.Reason == reasonTimedOut {
			return c.from(m.Cluster)
		}
	}
	done := member[appsv1.DeploymentStatus].settled
	switch {
	case s.all(done):
		return s.condition(progressing, metav1.ConditionTrue, reasonRolledOut, "rolled out in every member")
	case paused:
		return s.condition(progressing, metav1.ConditionUnknown, "DeploymentPaused", "Deployment is paused")
	default:
		return s.condition(progressing, metav1.ConditionTrue, "ReplicaSetUpdated", waitingFor(s.failing(done)))
	}
}
