package execution

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestOnlyAChangeToWhatSkeinSetsCallsForALook(t *testing.T) {
	object := func(text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	manifest := object(`metadata: {labels: {app: web}}, spec: {replicas: 2, ports: [80]}`)
	applied := sumLive(manifest, object(`metadata: {uid: a, labels: {app: rewritten}}, spec: {replicas: 2, ports: [80]}`))

	for live, want := range map[string]bool{
		`metadata: {uid: a, labels: {app: rewritten, local: x}}, spec: {replicas: 2, ports: [80], paused: true}, status: {ready: 1}`: false,

		`metadata: {uid: a, labels: {app: rewritten}}, spec: {replicas: 3, ports: [80]}`: true,
		`metadata: {uid: a, labels: {app: rewritten}}, spec: {replicas: 2, ports: [81]}`: true,
		`metadata: {uid: a}, spec: {replicas: 2, ports: [80]}`:                           true,
		`metadata: {uid: b, labels: {app: rewritten}}, spec: {replicas: 2, ports: [80]}`: true,
	} {
		if got := sumLive(manifest, object(live)) != applied; got != want {
			t.Errorf("%s: a look is %t, want %t", live, got, want)
		}
	}
}
