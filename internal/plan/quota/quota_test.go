package quota

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func amounts(t *testing.T, text string) (list corev1.ResourceList) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &list); err != nil {
		t.Fatal(err)
	}
	return list
}

func TestOnlyWhatGrowsPastALimitIsInExcess(t *testing.T) {
	for name, c := range map[string]struct{ overall, before, after, rest, want string }{
		"to the limit":          {"cpu: 3", "", "cpu: 1", "cpu: 2", ""},
		"past it":               {"cpu: 3", "cpu: 1", "cpu: 1001m", "cpu: 2", "cpu=1001m, and other workloads use 2 of the 3"},
		"shrinking while over":  {"cpu: 1", "cpu: 9", "cpu: 8", "cpu: 2", ""},
		"growing in another":    {"cpu: 1, memory: 2Gi", "cpu: 9", "cpu: 9, memory: 1Gi", "", ""},
		"under its longer name": {"requests.memory: 1Gi", "", "memory: 2Gi", "", "requests.memory=2Gi"},
		"a device":              {"requests.example.com/gpu: 0", "", "example.com/gpu: 1", "", "example.com/gpu=1"},
		"pods":                  {"count/pods: 2", "", "pods: 2", "pods: 1", "count/pods=2"},
		"not a request":         {"limits.cpu: 1, count/jobs.batch: 0", "", "cpu: 2", "", ""},
	} {
		q := &policyv1alpha1.FederatedResourceQuota{Spec: policyv1alpha1.FederatedResourceQuotaSpec{Overall: amounts(t, c.overall)}}
		change := Change{Before: amounts(t, c.before), After: amounts(t, c.after)}
		if got := strings.Join(change.Excess(q, amounts(t, c.rest)), "; "); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		q.Spec.StaticAssignments = []policyv1alpha1.StaticClusterAssignment{{ClusterName: "a"}}
		if got := change.Excess(q, amounts(t, c.rest)); got != nil {
			t.Errorf("%s: got %q, though the members enforce the quota", name, got)
		}
	}
}

func TestAHugeDemandDoesNotWrapAround(t *testing.T) {
	total, each := corev1.ResourceList{}, amounts(t, "memory: 4Ei")
	Add(total, each, 1<<30)
	if total.Memory().Cmp(*each.Memory()) <= 0 {
		t.Errorf("got %s", total.Memory())
	}
}
