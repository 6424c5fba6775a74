package nodes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const exitKilled = 137

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// broken containers never become ready. They run for ever, unless they have a failure.
func broken(c corev1.Container) bool {
	failed, _ := failure(c, metav1.Time{})
	return failed.Waiting != nil || strings.Contains(c.Image, "broken")
}

// failure returns the state of a container whose image stands for one that cannot run, and that of its last run. Both are zero for
// any other.
func failure(c corev1.Container, since metav1.Time) (state, last corev1.ContainerState) {
	waiting := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	switch {
	case strings.Contains(c.Image, "unpullable"):
		return waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: not found", c.Image)), last
	case strings.Contains(c.Image, "crashing"):
		return waiting("CrashLoopBackOff", "back-off restarting failed container"), exited(1, "Error", since, since)
	case strings.Contains(c.Image, "leaking"):
		return waiting("CrashLoopBackOff", "back-off restarting failed container"), exited(exitKilled, "OOMKilled", since, since)
	}
	return state, last
}

// start sets the status that a pod settles in. On a pod that has settled it changes nothing.
func start(pod *corev1.Pod, now metav1.Time) {
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime = &now
	}
	healthy := !slices.ContainsFunc(pod.Spec.Containers, broken) && !slices.ContainsFunc(pod.Spec.InitContainers, broken)
	if healthy && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		end(pod, corev1.PodSucceeded, exited(0, "Completed", *status.StartTime, now), now)
		return
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	status.Phase = corev1.PodRunning
	setContainers(pod, running)
	if healthy {
		setReadiness(status, corev1.ConditionTrue, "", now)
	} else {
		setReadiness(status, corev1.ConditionFalse, "ContainersNotReady", now)
	}
}

// kill sets the status of a pod that was deleted while it ran.
func kill(pod *corev1.Pod, now metav1.Time) {
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	end(pod, corev1.PodFailed, exited(exitKilled, "Error", *pod.Status.StartTime, now), now)
}

func end(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState, now metav1.Time) {
	pod.Status.Phase = phase
	setContainers(pod, state)
	setReadiness(&pod.Status, corev1.ConditionFalse, "PodCompleted", now)
}

func exited(code int32, reason string, began, ended metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: began, FinishedAt: ended}}
}

// setContainers puts the containers and sidecars in a state. The other init containers have completed.
func setContainers(pod *corev1.Pod, state corev1.ContainerState) {
	report := func(c corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
		failed, last := failure(c, *pod.Status.StartTime)
		if failed.Waiting != nil && state.Running != nil {
			state = failed
		}
		return corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: state, LastTerminationState: last,
			ContainerID: fmt.Sprintf("containerd://%s-%s", pod.UID, c.Name),
			Started:     ptr.To(state.Running != nil),
			Ready:       state.Running != nil && !broken(c),
		}
	}
	status := &pod.Status
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		initState := state
		if ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			initState = exited(0, "Completed", *status.StartTime, *status.StartTime)
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, report(c, initState))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, report(c, state))
	}
}

func setReadiness(status *corev1.PodStatus, ready corev1.ConditionStatus, reason string, now metav1.Time) {
	setCondition(status, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, now)
	setCondition(status, corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue}, now)
	setCondition(status, corev1.PodCondition{Type: corev1.ContainersReady, Status: ready, Reason: reason}, now)
	setCondition(status, corev1.PodCondition{Type: corev1.PodReady, Status: ready, Reason: reason}, now)
}

func setCondition(status *corev1.PodStatus, condition corev1.PodCondition, now metav1.Time) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		i = len(status.Conditions)
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition.Type})
	}
	current := &status.Conditions[i]
	if current.Status != condition.Status {
		current.LastTransitionTime = now
	}
	current.Status, current.Reason, current.Message = condition.Status, condition.Reason, condition.Message
}
