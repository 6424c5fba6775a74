package membership

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestEachRunKeepsTheSettingsThatItDoesNotName(t *testing.T) {
	var pod corev1.PodSpec
	if _, err := (AgentSettings{}).pod(pod, "account", "ns/secret"); !errors.Is(err, errNoImage) {
		t.Errorf("a first run without an image gives %v", err)
	}
	const chosen = "v2 [{a} {b}] map[kubernetes.io/os:linux pool:infra] --controllers=*,-certRotation"
	for i, run := range []struct {
		settings AgentSettings
		want     string
	}{
		{AgentSettings{Image: "v1"}, "v1 [] map[kubernetes.io/os:linux] --controllers=*,certRotation"},
		{AgentSettings{Image: "v2", PullSecrets: []string{"b", "a", "b"}, NodeSelector: map[string]string{"pool": "infra"}, CertRotation: new(false)}, chosen},
		{AgentSettings{}, chosen},
		{AgentSettings{PullSecrets: []string{}, NodeSelector: map[string]string{}, CertRotation: new(true)}, "v2 [] map[kubernetes.io/os:linux] --controllers=*,certRotation"},
	} {
		applied, err1 := run.settings.pod(pod, "account", "ns/secret")
		text, err2 := json.Marshal(applied)
		pod = corev1.PodSpec{}
		if err := errors.Join(err1, err2, json.Unmarshal(text, &pod)); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %v %v %s", pod.Containers[0].Image, pod.ImagePullSecrets, pod.NodeSelector, pod.Containers[0].Args[3]); got != run.want {
			t.Errorf("run %d: got %q, want %q", i, got, run.want)
		}
	}
}

func TestARunKeepsTheFlagsThatWereGivenByHand(t *testing.T) {
	for installed, want := range map[string]string{
		"--hub-secret=old/secret --controllers=*":                     "--controllers=*,certRotation",
		"--hub-secret=old/secret --controllers=*,certRotation -v 2":   "--controllers=*,certRotation -v 2",
		"--controllers *,-tunnel --hub-secret old/secret --a=b":       "--controllers=*,-tunnel,certRotation --a=b",
		"--controllers=-certRotation,* --controllers=-serviceExport ": "--controllers=*,-serviceExport,-certRotation",
	} {
		got := strings.Join(AgentSettings{}.args(strings.Fields("controller agent "+installed), "ns/secret"), " ")
		if want = "controller agent --hub-secret=ns/secret " + want; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
