package podcheck

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	creating  = "ContainerCreating"
	running   = "it runs, and has not passed its probes"
	crashLoop = "CrashLoopBackOff"
	// exitKilled is the exit code after SIGKILL.
	exitKilled = 137
	// patientRestarts is how often a container is restarted before its next crash is taken to last. One crash may be the host's hiccup.
	patientRestarts = 2
)

// imageFaults are the kubelet's reasons for an image that it has given up on, at least for a while.
var imageFaults = []string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}

// faultOf returns what the scheduler or the kubelet reports of a pod that does not run, or else nil.
func faultOf(pod *corev1.Pod) *Fault {
	status, once := pod.Status, pod.Spec.RestartPolicy == corev1.RestartPolicyNever
	if status.Phase == corev1.PodFailed && status.Reason != "" { // It was evicted, say. A Deployment makes another.
		return &Fault{pod, join(status.Reason, status.Message), once}
	}
	for _, condition := range status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return &Fault{pod, condition.Message, false}
		}
	}
	for _, container := range status.ContainerStatuses {
		waiting, ended := container.State.Waiting, cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		switch {
		case container.Ready, once && ended != nil && ended.ExitCode == 0:
		case waiting != nil && (waiting.Reason != crashLoop || ended == nil):
			return &Fault{pod, join(waiting.Reason, waiting.Message), slices.Contains(imageFaults, waiting.Reason)}
		case ended != nil && container.State.Running != nil: // The crash may be long past.
			return &Fault{pod, "it runs, after a restart: " + whyEnded(pod, container.Name, ended), false}
		case ended != nil:
			return &Fault{pod, whyEnded(pod, container.Name, ended), once || container.RestartCount >= patientRestarts}
		case !once && container.State.Running != nil:
			return &Fault{pod, running, false}
		}
	}
	return nil
}

func join(reason, message string) string { return strings.TrimSuffix(reason+": "+message, ": ") }

// whyEnded explains the end of a container, whose message is the tail of its log.
func whyEnded(pod *corev1.Pod, container string, ended *corev1.ContainerStateTerminated) string {
	switch ended.Reason {
	case "OOMKilled":
		for _, c := range pod.Spec.Containers {
			if limit, limited := c.Resources.Limits[corev1.ResourceMemory]; limited && c.Name == container {
				return fmt.Sprintf("%s was OOMKilled, with a memory limit of %s", container, &limit)
			}
		}
		return container + " was OOMKilled, since its node ran out of memory"
	case "StartError", "ContainerCannotRun":
		return join(container+" cannot start", ended.Message)
	}
	if ended.ExitCode == exitKilled {
		return fmt.Sprintf("%s was killed (exit code %d), as for a failed liveness probe or for want of memory", container, exitKilled)
	}
	return join(fmt.Sprintf("%s exited with code %d", container, ended.ExitCode), cmp.Or(lastWords(ended.Message), "see its log, with kubectl logs --previous"))
}

var (
	// fatalLine matches Skein's own error and its further lines, a Go panic, klog's Fatal, and a program that cannot be executed.
	fatalLine = regexp.MustCompile(`(?m)^(?:error: (.*(?:\n.+)*)|((?:panic|fatal error): .*|exec .*)|F\d{4} [^\]]*\] (.*))`)
	// routineLine matches klog's other lines, and those in JSON: etcd's, and audit events.
	routineLine = regexp.MustCompile(`(?m)^(?:[IWE]\d{4} |\{).*\n?`)
)

// lastWords returns the error with which a log ends. If there is none it returns "", since any other line would mislead.
func lastWords(log string) string {
	match := fatalLine.FindStringSubmatch(routineLine.ReplaceAllString(log, ""))
	if match == nil {
		return ""
	}
	return strings.ReplaceAll(cmp.Or(match[1:]...), "\n", "; ")
}
