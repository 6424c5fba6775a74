// Package podcheck says why Skein's own pods do not run, in the host or in a member, and waits until they do. It only reads.
package podcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

const pollInterval = 500 * time.Millisecond

// ErrScaledToZero is wrapped in the error about a Deployment that is to have no pod.
var ErrScaledToZero = errors.New("scaled to zero")

// A Fault is why a pod is not ready.
type Fault struct {
	pod *corev1.Pod
	why string
	// lasting is true if waiting is unlikely to mend it.
	lasting bool
}

func (f *Fault) Error() string {
	return fmt.Sprintf("pod %s is not ready: %s", f.pod.Name, printers.EscapeTerminal(f.why))
}

// A Namespace is where the pods are.
type Namespace struct {
	Client kubernetes.Interface
	Name   string
}

// A Baseline is the pods that were there before a change. Their faults are no verdict on the change.
type Baseline = sets.Set[types.UID]

// Baseline returns the pods that are there now.
func (n Namespace) Baseline(ctx context.Context) (Baseline, error) {
	pods, err := n.Client.CoreV1().Pods(n.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	baseline := Baseline{}
	for _, pod := range pods.Items {
		baseline.Insert(pod.UID)
	}
	return baseline, nil
}

// Await polls until check passes, and calls waiting with each new obstacle. If ctx ends first, it returns the last obstacle.
// Given a baseline, it also gives up at a lasting Fault of a pod that is not in it.
func Await(ctx context.Context, baseline Baseline, waiting func(obstacle string), check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if fault, ok := errors.AsType[*Fault](err); ok && fault.lasting && baseline != nil && !baseline.Has(fault.pod.UID) {
			last = err
			return false, err
		}
		if err != nil && ctx.Err() == nil && (last == nil || last.Error() != err.Error()) {
			last = err
			waiting(err.Error())
		}
		return err == nil, nil
	})
	if err != nil {
		return cmp.Or(last, err)
	}
	return nil
}

func (n Namespace) read(ctx context.Context, name string) (*appsv1.Deployment, []corev1.Pod, error) {
	deployment, err := n.Client.AppsV1().Deployments(n.Name).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	pods, err := n.Client.CoreV1().Pods(n.Name).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	if err != nil {
		return nil, nil, err
	}
	return deployment, pods.Items, nil
}

// RolledOut says why a Deployment's pods are not all ready and up to date, if they are not.
func (n Namespace) RolledOut(ctx context.Context, name string) error {
	deployment, pods, err := n.read(ctx, name)
	if err != nil {
		return err
	}
	return n.rolledOut(ctx, deployment, pods)
}

func (n Namespace) rolledOut(ctx context.Context, deployment *appsv1.Deployment, pods []corev1.Pod) error {
	name, wanted, status := deployment.Name, ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	if wanted == 0 {
		return fmt.Errorf("%s is %w", name, ErrScaledToZero)
	}
	if status.ObservedGeneration == deployment.Generation && status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted {
		return nil
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return fmt.Errorf("%s can make no pod: %s", name, condition.Message)
		}
	}
	// The newest pod has the most to say of a rollout.
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for i, pod := range pods {
		if pod.DeletionTimestamp != nil || i > 0 && pod.Status.Phase == corev1.PodFailed { // An evicted pod lingers after it is replaced.
			continue
		}
		if fault := n.fault(ctx, &pod); fault != nil {
			return fault
		}
	}
	return fmt.Errorf("the pods of %s are not all ready and up to date", name)
}

// Steady is like RolledOut, but also says why a container that is ready again has crashed since a time, if one has.
func (n Namespace) Steady(ctx context.Context, name string, since time.Time) error {
	deployment, pods, err := n.read(ctx, name)
	if err != nil {
		return err
	}
	if err := n.rolledOut(ctx, deployment, pods); err != nil {
		return err
	}
	return crashedSince(pods, since)
}

func crashedSince(pods []corev1.Pod, since time.Time) error {
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if ended := container.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(since) {
				return fmt.Errorf("pod %s was restarted at %s: %s", pod.Name, ended.FinishedAt.UTC().Format(time.RFC3339), whyEnded(&pod, container.Name, ended))
			}
		}
	}
	return nil
}

// Succeeded says why a pod that runs once has not ended well, if it has not.
func (n Namespace) Succeeded(ctx context.Context, name string) error {
	pod, err := n.Client.CoreV1().Pods(n.Name).Get(ctx, name, metav1.GetOptions{})
	if err != nil || pod.Status.Phase == corev1.PodSucceeded {
		return err
	}
	if fault := n.fault(ctx, pod); fault != nil {
		return fault
	}
	return fmt.Errorf("pod %s has not finished", name)
}

// fault adds to faultOf what only an Event tells, such as that a volume's Secret is missing.
func (n Namespace) fault(ctx context.Context, pod *corev1.Pod) *Fault {
	fault := faultOf(pod)
	if fault == nil || fault.why != creating && fault.why != running {
		return fault
	}
	about := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}
	events, err := n.Client.CoreV1().Events(n.Name).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		return fault
	}
	// The scheduler's warnings are over by now.
	warnings := slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "FailedScheduling" })
	if len(warnings) > 0 {
		fault.why += ": " + slices.MaxFunc(warnings, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message
	}
	return fault
}
