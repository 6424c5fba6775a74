// Package podtrouble says why a pod does not run, and which troubled pods belong to a copy. Its messages stay the same while a
// kubelet retries, so that they cause no writes at rest. They never quote a container's output. The package is pure.
package podtrouble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The reasons of kubelets, which k8s.io/api does not name.
const (
	reasonImagePull = "ImagePullBackOff"
	reasonPullError = "ErrImagePull"
	reasonCrashLoop = "CrashLoopBackOff"
	reasonOOMKilled = "OOMKilled"
	// reasonNotReady is the one reason that every pod passes through.
	reasonNotReady = "ContainersNotReady"
)

// maxDetail limits what is kept of a kubelet's or a scheduler's message.
const maxDetail = 300

// Trouble is why a pod is not ready.
type Trouble struct{ Reason, Message string }

// Lasting reports whether the trouble is more than a container that has yet to pass its readiness probe.
func (t Trouble) Lasting() bool { return t.Reason != "" && t.Reason != reasonNotReady }

// Pod is all that is kept of a pod in trouble.
type Pod struct {
	Trouble
	Labels map[string]string
	// Owners has the pod's own UID too.
	Owners []types.UID
}

// Of returns nil for a pod that is ready, starting or going.
func Of(pod *corev1.Pod) *Pod {
	trouble := troubleOf(pod)
	if trouble.Reason == "" || pod.DeletionTimestamp != nil {
		return nil
	}
	p := &Pod{Trouble: trouble, Labels: pod.Labels, Owners: []types.UID{pod.UID}}
	for _, owner := range pod.OwnerReferences {
		p.Owners = append(p.Owners, owner.UID)
	}
	return p
}

func troubleOf(pod *corev1.Pod) (mildest Trouble) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			why, _, _ := strings.Cut(c.Message, " preemption: ")
			return Trouble{c.Reason, fmt.Sprintf("%.*s", maxDetail, cmp.Or(why, "no node fits"))}
		}
	}
	for i, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch trouble := ofContainer(status); {
		case i < len(pod.Status.InitContainerStatuses) && status.State.Running != nil: // It is never ready while it runs, and may have recovered.
		case trouble.Lasting():
			return trouble
		case mildest.Reason == "":
			mildest = trouble
		}
	}
	return mildest
}

func ofContainer(c corev1.ContainerStatus) Trouble {
	var waiting corev1.ContainerStateWaiting
	if c.State.Waiting != nil {
		waiting = *c.State.Waiting
	}
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	trouble := func(reason, format string, args ...any) Trouble {
		return Trouble{reason, fmt.Sprintf("container %s %.*s", c.Name, maxDetail, fmt.Sprintf(format, args...))}
	}
	switch reason := waiting.Reason; {
	case c.Ready:
		return Trouble{}
	case reason == reasonImagePull || reason == reasonPullError: // A kubelet alternates between the two.
		return trouble(reasonImagePull, "cannot pull %s%s", c.Image, pullError(waiting))
	case reason == "CreateContainerConfigError" || reason == "InvalidImageName" || reason == "ErrImageNeverPull":
		return trouble(reason, "cannot start: %s", waiting.Message)
	case !slices.Contains([]string{"", reasonCrashLoop, "ContainerCreating", "PodInitializing"}, reason):
		return trouble(reason, "cannot start: see the pod's status") // The runtime's message may quote a variable's value.
	case exit != nil && exit.Reason == reasonOOMKilled:
		return trouble(reasonOOMKilled, "runs out of memory: raise its limit")
	case exit != nil && (exit.ExitCode != 0 && c.RestartCount > 0 || reason == reasonCrashLoop):
		return trouble(reasonCrashLoop, "keeps exiting with code %d: see its logs", exit.ExitCode)
	case reason == reasonCrashLoop:
		return trouble(reasonCrashLoop, "keeps exiting: see its logs")
	case c.State.Running != nil:
		return trouble(reasonNotReady, "runs, and does not pass its readiness probe")
	}
	return Trouble{}
}

// pullError returns the registry's error after a colon, in the same words in both states. Older kubelets drop it while they back off.
func pullError(waiting corev1.ContainerStateWaiting) string {
	if waiting.Reason == reasonPullError {
		return strings.TrimSuffix(": "+reasonPullError+": "+waiting.Message, ": ")
	}
	if _, cause, found := strings.Cut(waiting.Message, reasonPullError+": "); found {
		return ": " + reasonPullError + ": " + cause
	}
	return ""
}
