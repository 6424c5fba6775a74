package repeats

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// pod is of a kind whose lists can be edited.
func pod(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: PodTemplate, spec: {"+spec+"}}"), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestRepeatsAreTakenOutAndPutBack(t *testing.T) {
	for name, c := range map[string]struct{ written, without string }{
		"nothing repeats": {"containers: [{name: a, env: [{name: A}], ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}, {name: b, env: [{name: A}]}]", ""},
		"a variable": {
			"initContainers: [{name: a, env: [{name: A, value: x}, {name: B}, {name: A, value: z}]}]",
			"initContainers: [{name: a, env: [{name: B}, {name: A, value: z}]}]",
		},
		"a port, with and without its protocol": {
			"containers: [{name: a, ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80, protocol: TCP}]}]",
			"containers: [{name: a, ports: [{name: metrics, containerPort: 80, protocol: TCP}]}]",
		},
		"an address":             {"hostAliases: [{ip: a, hostnames: [x]}, {ip: a, hostnames: [z]}]", "hostAliases: [{ip: a, hostnames: [z]}]"},
		"secrets without a name": {"imagePullSecrets: [{}, {}]", "imagePullSecrets: [{}]"},
	} {
		t.Run(name, func(t *testing.T) {
			written := pod(t, c.written)
			if got := Has(written); got != (c.without != "") {
				t.Fatalf("Has is %t", got)
			}
			if diff := cmp.Diff(pod(t, c.without), Without(written)); c.without != "" && diff != "" {
				t.Errorf("without the repeats, -want +got:\n%s", diff)
			}
			if diff := cmp.Diff(pod(t, c.written), Restore(Without(written), written)); diff != "" {
				t.Errorf("with them back, -want +got:\n%s", diff)
			}
		})
	}
}

func TestWhatTheMemberAddedKeepsItsPlace(t *testing.T) {
	written := pod(t, "containers: [{name: a, env: [{name: A, value: x}, {name: B}, {name: A, value: z}]}]")
	merged := pod(t, "containers: [{name: proxy}, {name: a, env: [{name: FIRST}, {name: B, value: set}, {name: A, value: z}, {name: LAST}]}]")
	want := pod(t, "containers: [{name: proxy}, {name: a, env: [{name: FIRST}, {name: A, value: x}, {name: B, value: set}, {name: A, value: z}, {name: LAST}]}]")
	if diff := cmp.Diff(want, Restore(merged, written)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAnImmutableListIsLeftOutWhole(t *testing.T) {
	written, want := pod(t, "containers: [{name: a, env: [{name: A}, {name: B}, {name: A}], ports: [{containerPort: 80}]}]"), pod(t, "containers: [{name: a, ports: [{containerPort: 80}]}]")
	written.SetKind("Pod")
	want.SetKind("Pod")
	if diff := cmp.Diff(want, Without(written)) + cmp.Diff(written, Restore(want, written)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
