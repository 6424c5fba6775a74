package podview

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestANameInTheFleetLeadsBackToOnePod(t *testing.T) {
	for _, pod := range []string{"db-0", "a.b", "a.east"} {
		if name, cluster, ok := ParseName(Name(pod, "west")); name != pod || cluster != "west" || !ok {
			t.Errorf("%s comes back as %s in %s", pod, name, cluster)
		}
	}
	if _, _, ok := ParseName("db-0"); ok {
		t.Error("db-0 is taken for a view")
	}
}

func TestAViewOfAnUnreachablePodIsNotReadyUnlessItHadFinished(t *testing.T) {
	for phase, want := range map[corev1.PodPhase]corev1.PodPhase{corev1.PodRunning: corev1.PodUnknown, corev1.PodSucceeded: corev1.PodSucceeded} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
		view := View(pod, Lineage{}, true)
		if view.Status.Phase != want || want == corev1.PodUnknown && view.Status.Conditions[0].Status != corev1.ConditionUnknown || pod.Status.Phase != phase {
			t.Errorf("a pod that was %s is shown as %+v", phase, view.Status)
		}
	}
}

func TestAPodCannotClaimAnotherCluster(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{fleetv1alpha1.ClusterLabel: "west"}}}
	if got := View(pod, Lineage{Copy: Copy{Cluster: "east"}}, false).Labels[fleetv1alpha1.ClusterLabel]; got != "east" {
		t.Errorf("it is shown in %s", got)
	}
}

func TestAFailedCopySpeaksForAPodTemplate(t *testing.T) {
	in := func(phase corev1.PodPhase) *corev1.Pod { return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}} }
	if got := Speaker(map[string]*corev1.Pod{"a": in(corev1.PodSucceeded), "b": in(corev1.PodFailed), "c": in(corev1.PodPending)}); got != "b" {
		t.Errorf("got %s", got)
	}
}
