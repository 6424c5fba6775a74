package podtrouble

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func container(fields string) string {
	return "containerStatuses: [{name: app, image: 'app:2', " + fields + "}]"
}

const (
	pulling = "state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image \"app:2\": ErrImagePull: not found'}}"
	running = "state: {running: {}}"
)

func TestAPodsTroubleIsTheSameInEachPhaseOfARetry(t *testing.T) {
	const crashed, killed = "restartCount: 3, lastState: {terminated: {exitCode: 2, message: hunter2}}, ", "restartCount: 1, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}, "
	const backingOff = "state: {waiting: {reason: CrashLoopBackOff, message: back-off 40s}}"
	for want, statuses := range map[string][]string{
		"": {
			"phase: Pending", container("state: {waiting: {reason: ContainerCreating}}"), container(crashed + "ready: true, " + running),
			"initContainerStatuses: [{name: setup, " + crashed + running + "}]", "conditions: [{type: PodScheduled, status: 'False', reason: SchedulingGated}]",
		},
		"ImagePullBackOff: container app cannot pull app:2: ErrImagePull: not found": {
			container(pulling), container("state: {waiting: {reason: ErrImagePull, message: not found}}"),
		},
		"CrashLoopBackOff: container app keeps exiting with code 2: see its logs": {
			container(crashed + backingOff), container(crashed + running), container("restartCount: 4, state: {terminated: {exitCode: 2}}"),
			"initC" + container(crashed + backingOff)[1:] + ", " + container("state: {waiting: {reason: PodInitializing}}"),
		},
		"OOMKilled: container app runs out of memory: raise its limit": {container(killed + backingOff), container(killed + running)},
		"Unschedulable: 0/3 nodes are available: 3 Insufficient cpu.": {
			"conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: '0/3 nodes are available: 3 Insufficient cpu. preemption: none'}]",
		},
		"CreateContainerConfigError: container app cannot start: secret db not found":   {container("state: {waiting: {reason: CreateContainerConfigError, message: secret db not found}}")},
		"RunContainerError: container app cannot start: see the pod's status":           {container("state: {waiting: {reason: RunContainerError, message: PASSWORD=hunter2}}")},
		"ContainersNotReady: container app runs, and does not pass its readiness probe": {container(running)},
	} {
		for _, status := range statuses {
			got := ""
			if pod := Of(parse[corev1.Pod](t, "status: {"+status+"}")); pod != nil {
				got = pod.Reason + ": " + pod.Message
			}
			if got != want {
				t.Errorf("%s:\n got %q\nwant %q", status, got, want)
			}
		}
	}
}

func TestAVerdictGainsTheCommonestTroubleOfTheCopysOwnPods(t *testing.T) {
	pod := func(metadata, state string) *Pod {
		return Of(parse[corev1.Pod](t, "metadata: {"+metadata+"}, status: {"+container(state)+"}"))
	}
	const web, crashing = "labels: {app: web}", "state: {waiting: {reason: CrashLoopBackOff}}"
	const deployment = "apiVersion: apps/v1, kind: Deployment, metadata: {namespace: a, uid: u}, spec: {selector: {matchLabels: {app: web}}}"
	const job = "apiVersion: batch/v1, kind: Job, metadata: {namespace: a, uid: u}, status: {active: 2, ready: 0}"
	unready := interpreter.Progressing("unready")
	for name, c := range map[string]struct {
		live string
		own  interpreter.Verdict
		pods []*Pod
		want string
	}{
		"the commonest":           {deployment, unready, []*Pod{pod(web, crashing), pod(web, pulling), pod(web, pulling)}, "ImagePullBackOff ImagePullBackOff in 2 pods: container app cannot pull"},
		"a failure before a wait": {deployment, unready, []*Pod{pod(web, running), pod(web, running), pod(web, crashing)}, "CrashLoopBackOff CrashLoopBackOff in 1 pod: "},
		"only a wait":             {deployment, unready, []*Pod{pod(web, running)}, "Progressing unready; in 1 pod, container app runs"},
		"another's pods":          {deployment, unready, []*Pod{pod("labels: {app: db}", pulling)}, "Progressing unready."},
		"an owner":                {"kind: Gadget, metadata: {namespace: a, uid: u}", unready, []*Pod{pod("ownerReferences: [{uid: u}]", pulling), pod(web, crashing)}, "ImagePullBackOff "},
		"a selector in status":    {"kind: Gadget, metadata: {namespace: a, uid: u}, status: {selector: app=web}", unready, []*Pod{pod(web, pulling)}, "ImagePullBackOff "},
		"a stuck Job":             {job, interpreter.Healthy, []*Pod{pod("ownerReferences: [{uid: u}]", pulling)}, "ImagePullBackOff "},
		"a starting Job":          {job, interpreter.Healthy, []*Pod{pod("ownerReferences: [{uid: u}]", running)}, " ."},
		"a Job that advances":     {strings.Replace(job, "ready: 0", "ready: 1", 1), interpreter.Healthy, []*Pod{pod("ownerReferences: [{uid: u}]", pulling)}, " ."},
	} {
		live, got := parse[unstructured.Unstructured](t, c.live), c.own
		if Matter(live, got) {
			got = Explain(live, got, c.pods)
		}
		if !strings.HasPrefix(got.Reason+" "+got.Message+".", c.want) || got.Healthy != (got.Reason == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
