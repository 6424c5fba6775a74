package revision

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func deployment(image string, generation int64) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "uid", Generation: generation},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), RevisionHistoryLimit: new(int32(2)), Selector: &metav1.LabelSelector{},
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}},
		},
	}
}

// edited returns a Deployment that has had each image in turn. Each has lasted for two generations.
func edited(images string) (h History, d *appsv1.Deployment) {
	for i, image := range strings.Fields(images) {
		if d != nil {
			h = h.Replacing(WorkloadOf(d), metav1.Time{})
		}
		d = deployment(image, int64(2*i+2))
	}
	return h, d
}

func numbered(h History, d *appsv1.Deployment) string {
	var revisions []string
	for _, view := range h.Views(WorkloadOf(d)) {
		set := view.(*appsv1.ReplicaSet)
		revisions = append(revisions, set.Annotations[NumberAnnotation]+set.Spec.Template.Spec.Containers[0].Image)
	}
	return strings.Join(revisions, " ")
}

func TestRevisionsAreNumberedAndDroppedAsInACluster(t *testing.T) {
	for images, want := range map[string]string{"a": "1a", "a b": "1a 2b", "a b a": "2b 3a", "a b c d": "2b 3c 4d", "a b c b": "1a 3c 4b", "a b c d e a": "4d 5e 6a"} {
		if got := numbered(edited(images)); got != want {
			t.Errorf("%s: got %s, want %s", images, got, want)
		}
	}
}

func TestAnEditThatFailsOrAnotherWorkloadOfTheNameChangesNoHistory(t *testing.T) {
	h, d := edited("a b")
	if got := numbered(h.Replacing(WorkloadOf(d), metav1.Time{}), d); got != "1a 2b" {
		t.Errorf("after a failed edit: %s", got)
	}
	h, d = edited("a b c")
	if got := numbered(h.Replacing(WorkloadOf(deployment("a", 1)), metav1.Time{}), d); got != "1a 2b 3c" {
		t.Errorf("after an outdated edit: %s", got)
	}
	d.UID = "anew"
	if got := numbered(h, d); got != "1c" {
		t.Errorf("made anew: %s", got)
	}
}

func TestEachGenerationHasTheRevisionOfItsTime(t *testing.T) {
	h, d := edited("a b a c")
	for generation, want := range map[int64]string{1: "a", 2: "a", 3: "b", 4: "b", 5: "a", 7: "c"} {
		if got := At(h.Revisions(WorkloadOf(d)), generation).Template.Spec.Containers[0].Image; got != want {
			t.Errorf("at %d: got %s, want %s", generation, got, want)
		}
	}
}

func TestThePresentReplicaSetIsReadyForHelmOnlyWhenEveryCopyIs(t *testing.T) {
	for _, tc := range []struct {
		name   string
		status appsv1.DeploymentStatus
		want   bool
	}{
		{"finished", appsv1.DeploymentStatus{ObservedGeneration: 4, Replicas: 4, UpdatedReplicas: 4, ReadyReplicas: 4, AvailableReplicas: 4}, true},
		{"counts from before the edit", appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 4, UpdatedReplicas: 4, ReadyReplicas: 4, AvailableReplicas: 4}, false},
		{"one of two members is broken", appsv1.DeploymentStatus{ObservedGeneration: 4, Replicas: 4, UpdatedReplicas: 4, ReadyReplicas: 2, AvailableReplicas: 2}, false},
		{"old pods are ready", appsv1.DeploymentStatus{ObservedGeneration: 4, Replicas: 3, UpdatedReplicas: 1, ReadyReplicas: 2, AvailableReplicas: 2}, false},
		{"rolled back by its rollout", appsv1.DeploymentStatus{
			ObservedGeneration: 4, Replicas: 4, UpdatedReplicas: 4, ReadyReplicas: 4, AvailableReplicas: 4,
			Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: "False"}, {Type: "Stalled", Status: "True"}},
		}, false},
		{"placed nowhere", appsv1.DeploymentStatus{ObservedGeneration: 4}, false},
	} {
		h, d := edited("a b")
		d.Status = tc.status
		set := h.Views(WorkloadOf(d))[1].(*appsv1.ReplicaSet)
		if got := set.Status.ObservedGeneration == set.Generation && set.Status.ReadyReplicas >= *d.Spec.Replicas; got != tc.want {
			t.Errorf("%s: ready is %t, with %+v", tc.name, got, set.Status)
		}
	}
}
