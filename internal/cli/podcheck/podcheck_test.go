package podcheck

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"
)

func podWith(t *testing.T, status string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	text := `{metadata: {name: new, uid: new, namespace: ns, labels: {app: a}}, spec: {containers: [{name: c, resources: {limits: {memory: 64Mi}}}]}, status: {` + status + `}}`
	if err := yaml.UnmarshalStrict([]byte(text), &pod); err != nil {
		t.Fatal(err)
	}
	return &pod
}

// midRollout has a Deployment whose old pod still serves.
func midRollout(objects ...runtime.Object) Namespace {
	return deploymentWith(appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1, AvailableReplicas: 1}, objects...)
}

func deploymentWith(status appsv1.DeploymentStatus, objects ...runtime.Object) Namespace {
	return Namespace{Name: "ns", Client: fake.NewClientset(append(objects, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "d"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}},
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}}},
		},
		Status: status,
	})...)}
}

func TestARolloutNamesWhatBlocksAPod(t *testing.T) {
	const routine = `I0101 10:00:00.000000 1 a.go:1] Serving\n{\"kind\":\"Event\"}\n`
	container := func(fields string) string { return "containerStatuses: [{name: c, " + fields + "}]" }
	crashed := func(how string) string {
		return container("restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {" + how + "}}")
	}
	for _, c := range []struct {
		status, want string
		lasting      bool
	}{
		{`conditions: [{type: PodScheduled, status: "False", message: unbound claims}]`, "unbound claims", false},
		{`phase: Failed, reason: Evicted, message: low on memory`, "Evicted: low on memory", false},
		{container(`state: {waiting: {reason: ErrImagePull, message: timeout}}`), "ErrImagePull: timeout", false},
		{container(`state: {waiting: {reason: ImagePullBackOff, message: no such image}}, lastState: {terminated: {exitCode: 1}}`), "ImagePullBackOff: no such image", true},
		{container(`state: {waiting: {reason: ContainerCreating}}`), `ContainerCreating: secret "etcd" not found`, false},
		{container(`state: {terminated: {exitCode: 1, message: "error: no key"}}`), "c exited with code 1: no key", false},
		{container(`restartCount: 2, state: {running: {}}, lastState: {terminated: {exitCode: 1, message: "error: no key"}}`), "after a restart: c exited with code 1: no key", false},
		{crashed(`exitCode: 137, reason: OOMKilled, message: "` + routine + `"`), "c was OOMKilled, with a memory limit of 64Mi", true},
		{crashed(`exitCode: 137, reason: Error, message: "` + routine + `"`), "as for a failed liveness probe or for want of memory", true},
		{crashed(`exitCode: 1, message: "` + routine + `error: no key\nno store\n` + routine + `"`), "code 1: no key; no store", true},
		{crashed(`exitCode: 2, message: "panic: nil map\n\ngoroutine 1:\n\tmain.go:1"`), "code 2: panic: nil map", true},
		{crashed(`exitCode: 255, message: "F0101 10:00:00.000000 1 hooks.go:2] a hook failed\n"`), "code 255: a hook failed", true},
		{crashed(`exitCode: 255, message: "exec /bin/skein: exec format error\n"`), "exec format error", true},
		{crashed(`exitCode: 1, message: "half a line\n` + routine + `"`), "c exited with code 1: see its log, with kubectl logs --previous", true},
		{container(`state: {running: {}}`), `has not passed its probes: secret "etcd" not found`, false},
		{crashed(`exitCode: 1, message: "error: \e[2Jgone"`), "code 1: ^[[2Jgone", true},
		{crashed(`exitCode: 128, reason: StartError, message: no such file`), "c cannot start: no such file", true},
		{container(`ready: true, state: {running: {}}, lastState: {terminated: {exitCode: 1}}`), "not all ready and up to date", false},
	} {
		event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "e"}, Reason: "FailedMount", Message: `secret "etcd" not found`}
		err := midRollout(podWith(t, c.status), event).RolledOut(t.Context(), "d")
		fault, _ := errors.AsType[*Fault](err)
		if err == nil || !strings.HasSuffix(err.Error(), c.want) || c.lasting != (fault != nil && fault.lasting) {
			t.Errorf("%s: got %v, want %q, lasting: %t", c.status, err, c.want, c.lasting)
		}
	}
}

func TestAPodThatWasEvictedEarlierIsNotWhatBlocksARollout(t *testing.T) {
	evicted, newest := podWith(t, "phase: Failed, reason: Evicted"), podWith(t, "")
	evicted.Name, newest.CreationTimestamp = "earlier", metav1.NewTime(tenOClock)
	if err := midRollout(evicted, newest).RolledOut(t.Context(), "d"); err == nil || strings.Contains(err.Error(), "Evicted") {
		t.Errorf("got %v", err)
	}
}

func TestAReadyPodIsNotSteadyAfterARecentCrash(t *testing.T) {
	crash := time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC)
	pod := podWith(t, `containerStatuses: [{name: c, ready: true, lastState: {terminated: {reason: OOMKilled, finishedAt: "2027-01-01T10:00:00Z"}}}]`)
	n := deploymentWith(appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}, pod)
	if err := n.Steady(t.Context(), "d", crash.Add(-time.Minute)); err == nil || !strings.Contains(err.Error(), "OOMKilled") {
		t.Errorf("got %v, want OOMKilled", err)
	}
	if err := n.Steady(t.Context(), "d", crash.Add(time.Minute)); err != nil {
		t.Errorf("an earlier crash gives %v", err)
	}
	if midRollout(pod).Steady(t.Context(), "d", crash.Add(time.Minute)) == nil {
		t.Error("a Deployment is steady in mid-rollout")
	}
}

func TestAWaitGivesUpOnlyAtALastingFaultOfANewPod(t *testing.T) {
	pod := podWith(t, "")
	for name, c := range map[string]struct {
		baseline         Baseline
		lasting, givesUp bool
	}{
		"a new pod":       {Baseline{}, true, true},
		"a passing fault": {Baseline{}, false, false},
		"an earlier pod":  {Baseline{pod.UID: {}}, true, false},
		"no baseline":     {nil, true, false},
	} {
		checks := 0
		err := Await(t.Context(), c.baseline, func(string) {}, func(context.Context) error {
			if checks++; checks > 1 {
				return nil
			}
			return &Fault{pod, "why", c.lasting}
		})
		if (err != nil) != c.givesUp {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
