package install

import (
	"reflect"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const trialPod = "Pod skein-system/" + trialName

// renderOn renders for a host that runs the server, and has the object with that name too.
func renderOn(t *testing.T, other, values string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := renderWith(Options{Image: "skein", Values: []byte(values)}, func(_, _, _, name string) (map[string]any, error) {
		if name == Server || name != "" && name == other {
			return map[string]any{"status": map[string]any{"replicas": 1}}, nil
		}
		return map[string]any{}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func podOf(t *testing.T, objects []*unstructured.Unstructured, name string) corev1.PodSpec {
	t.Helper()
	var deployment appsv1.Deployment
	if !decode(t, objects, "Deployment skein-system/"+name, &deployment) {
		t.Fatalf("there is no Deployment %s", name)
	}
	return deployment.Spec.Template.Spec
}

func TestTheTrialHasTheFlagsAndSecretsButNotTheData(t *testing.T) {
	const common = "encryptionSecret: keys, audit: {policySecret: policy}, apiserver: {args: [--a]}, controller: {args: [--b], metricsSecret: tls}"
	for _, values := range []string{"{" + common + "}", "{" + common + ", " + external + "}"} {
		objects := renderOn(t, "", values)
		var trial corev1.Pod
		if !decode(t, objects, trialPod, &trial) {
			t.Fatal("an upgrade has no trial")
		}
		var secrets []corev1.Volume
		for i, name := range []string{Server, Controller} {
			pod := podOf(t, objects, name)
			want := slices.DeleteFunc(slices.Insert(pod.Containers[0].Args, 1, "--help"), func(arg string) bool {
				return arg == "--server=https://skein-apiserver.skein-system.svc"
			})
			if got := trial.Spec.Containers[i].Args; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			secrets = append(secrets, slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Secret == nil })...)
		}
		if !reflect.DeepEqual(trial.Spec.Volumes, secrets) {
			t.Errorf("got the volumes %v, want %v", trial.Spec.Volumes, secrets)
		}
	}
	if decode(t, render(t, ""), trialPod, &corev1.Pod{}) {
		t.Error("a new installation has a trial, although its namespace may not exist")
	}
}

func TestThePodsNameAUserUnlessTheHostAssignsOne(t *testing.T) {
	const openShift = "v1.security.openshift.io"
	for _, c := range []struct {
		host, values string
		named        bool
	}{
		{"", "", true},
		{"", "podUser: {assigned: true}", false},
		{openShift, "", false},
		{openShift, "podUser: {assigned: false}", true},
	} {
		for _, name := range []string{Server, Controller} {
			got := podOf(t, renderOn(t, c.host, c.values), name).SecurityContext
			if !*got.RunAsNonRoot || slices.ContainsFunc([]*int64{got.RunAsUser, got.RunAsGroup, got.FSGroup}, func(id *int64) bool { return (id != nil) != c.named }) {
				t.Errorf("%+v: %s has %v", c, name, got)
			}
		}
	}
}

func TestTheChartMakesAPriorityClassUnlessOneIsNamed(t *testing.T) {
	for values, want := range map[string]string{"": "skein-critical", "priorityClassName: skein-critical": "skein-critical", "priorityClassName: mine": "mine"} {
		objects := render(t, values)
		if made := decode(t, objects, "PriorityClass skein-critical", &schedulingv1.PriorityClass{}); made != (want == "skein-critical") {
			t.Errorf("%q: the class is made: %t", values, made)
		}
		for _, name := range []string{Server, Controller} {
			if got := podOf(t, objects, name).PriorityClassName; got != want {
				t.Errorf("%q: %s has the class %q", values, name, got)
			}
		}
	}
}
