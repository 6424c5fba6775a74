package interpreter

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

const podReady = string(corev1.PodReady)

type pod struct{ podBearing }

func (pod) Replicas(_ context.Context, template *unstructured.Unstructured) (*Replicas, error) {
	return replicasOf(template, 1)
}

func (pod) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	drop(obj, inSpec, "ephemeralContainers") // No Pod can be created with them.
	return nil
}

// Retain sends the live spec, which the member's admission and scheduler have filled in and which
// is immutable, with only those changes that Kubernetes allows in a running Pod.
func (pod) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	wanted, images := mapAt(desired.Object, "spec"), map[string]any{}
	for _, container := range Containers(desired) {
		images[textAt(container, "name")] = container["image"]
	}
	if err := keep(desired, live, "spec"); err != nil {
		return err
	}
	for _, container := range Containers(desired) {
		if image, ok := images[textAt(container, "name")]; ok {
			container["image"] = image
		}
	}
	spec := mapAt(desired.Object, "spec")
	if deadline, ok := wanted["activeDeadlineSeconds"]; ok {
		spec["activeDeadlineSeconds"] = deadline
	}
	for _, toleration := range listAt(wanted, "tolerations") {
		if have := listAt(spec, "tolerations"); !hasItem(have, toleration) {
			spec["tolerations"] = append(have, toleration)
		}
	}
	// Scheduling gates can only be removed. Gates that were added in the member are left out of the apply, so they stay with
	// their own field manager.
	if gates := listAt(spec, "schedulingGates"); gates != nil {
		spec["schedulingGates"] = slices.DeleteFunc(gates, func(gate any) bool { return !hasItem(listAt(wanted, "schedulingGates"), gate) })
	}
	return nil
}

// FixedPart returns a copy of a Pod without the fields that Retain lets an edit change, or nil for another kind. The pull policy is
// left out too, since its default follows the image.
func FixedPart(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if obj.GroupVersionKind().GroupKind() != podKind {
		return nil
	}
	fixed := obj.DeepCopy()
	drop(fixed, inSpec, "activeDeadlineSeconds", "tolerations", "schedulingGates")
	for _, container := range Containers(fixed) {
		delete(container, "image")
		delete(container, "imagePullPolicy")
	}
	return fixed
}

func hasItem(list []any, item any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(item, other) })
}

func (pod) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return toRaw(pickWithConditions(live, "phase", "reason"))
}

func (pod) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	status, err := decode[corev1.PodStatus](live, "status")
	switch {
	case err != nil:
		return Verdict{}, err
	case readyOrSucceeded(status):
		return Healthy, nil
	case status.Phase == corev1.PodFailed:
		return Failed("it has failed: %s", cmp.Or(status.Message, status.Reason, "a container exited with an error")), nil
	}
	return Progressing("it is %s, and not ready", cmp.Or(status.Phase, corev1.PodPending)), nil
}

func readyOrSucceeded(status *corev1.PodStatus) bool {
	return status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodRunning && podutil.IsPodReadyConditionTrue(*status)
}

func (pod) Started(_ context.Context, share int32, status *runtime.RawExtension) (int32, error) {
	if status == nil {
		return 0, nil
	}
	return share, nil
}

func (pod) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	before, err := decode[corev1.PodStatus](in.Template, "status")
	if err != nil {
		return nil, err
	}
	s, err := newStatusSet[corev1.PodStatus](in)
	if err != nil {
		return nil, err
	}
	inPhase := func(phases ...corev1.PodPhase) func(member[corev1.PodStatus]) bool {
		return func(m member[corev1.PodStatus]) bool { return slices.Contains(phases, m.status.Phase) }
	}
	status := corev1.PodStatus{Phase: corev1.PodPending, QOSClass: before.QOSClass}
	switch {
	case PodSucceeded(in.Template): // It stays so while a member is down.
		status.Phase = corev1.PodSucceeded
	case slices.ContainsFunc(s.members, inPhase(corev1.PodFailed)):
		status.Phase = corev1.PodFailed
	case s.everywhere(inPhase(corev1.PodSucceeded)):
		status.Phase = corev1.PodSucceeded
	case s.everywhere(inPhase(corev1.PodRunning, corev1.PodSucceeded)):
		status.Phase = corev1.PodRunning
	}

	healthy := func(m member[corev1.PodStatus]) bool { return readyOrSucceeded(&m.status) }
	ready := s.condition(podReady, metav1.ConditionTrue, "", "")
	switch {
	case status.Phase == corev1.PodSucceeded:
		ready = s.condition(podReady, metav1.ConditionFalse, "PodCompleted", "")
	case !s.everywhere(healthy):
		ready = s.condition(podReady, metav1.ConditionFalse, "MembersNotReady", waitingFor(s.failing(healthy)))
	}
	return encode(&status, append(conditions{ready}, s.reconciling()...))
}
