package schedule

import (
	"os"
	"regexp"
	"testing"

	"sigs.k8s.io/yaml"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestTheManualsExamplesPlaceAsItSays(t *testing.T) {
	page, err := os.ReadFile("../../../docs/placement.md")
	if err != nil {
		t.Fatal(err)
	}
	const facts = "facts.fleet.skein.dev/kubernetes-at-least-1.33: 'true', facts.fleet.skein.dev/runtime-containerd: 'true'"
	clusters := fleet(
		"metadata: {labels: {"+facts+"}}, spec: {region: east},"+cpus(12),
		"metadata: {labels: {"+facts+"}}, spec: {region: west},"+cpus(36),
		"metadata: {labels: {gpus: '8'}}, status: {kubernetesVersion: v1.34.3}")
	for i, name := range []string{"member1", "member2", "member3"} {
		clusters[i].Name = name
	}
	want := map[string]string{"web": "member1=6 member2=10", "trainer": "member3=16", "burst": "member1=12 member2=4 @own"}

	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) != len(want) {
		t.Fatalf("the page has %d examples, want %d", len(examples), len(want))
	}
	for _, example := range examples {
		var policy policyv1alpha1.PropagationPolicy
		if err := yaml.UnmarshalStrict(example[1], &policy); err != nil {
			t.Fatal(err)
		}
		in := deployment(16, "", clusters)
		in.Spec.Placement = &policy.Spec.Placement
		if got := outcome(Schedule(in)); got != want[policy.Name] {
			t.Errorf("%s: got %q, want %q", policy.Name, got, want[policy.Name])
		}
	}
}
