package memberhpa

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestOnlyTheMarkersOwnLabelIsChanged(t *testing.T) {
	for _, c := range []struct{ label, mark, hpa, want string }{
		{"", "", "", "untouched"},
		{"", "", "web", "true/web"},
		{"true", "web", "web", "untouched"},
		{"", "web", "web", "true/web"},
		{"true", "web", "other", "true/other"},
		{"true", "web", "", "/"},
		{"true", "", "", "untouched"},
		{"true", "", "web", "untouched"},
		{"false", "", "web", "untouched"},
	} {
		template := &unstructured.Unstructured{}
		if c.label != "" {
			template.SetLabels(map[string]string{workv1alpha2.RetainReplicasLabel: c.label})
		}
		template.SetAnnotations(map[string]string{markAnnotation: c.mark})
		got := "untouched"
		if edited := marked(template, c.hpa); edited != nil {
			got = edited.GetLabels()[workv1alpha2.RetainReplicasLabel] + "/" + edited.GetAnnotations()[markAnnotation]
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestATotalIsCopiedOnlyWhenEveryMemberHasReportedAndItIsNotZero(t *testing.T) {
	for name, c := range map[string]struct {
		scheduling, a, b string
		replicas, want   int32
	}{
		"both have reported":       {"Divided", "{specReplicas: 4}", "{specReplicas: 1}", 2, 5},
		"one is down":              {"Divided", "{specReplicas: 4}", "null", 2, 0},
		"one has said nothing yet": {"Divided", "{specReplicas: 4}", "{}", 2, 0},
		"zero":                     {"Divided", "{specReplicas: 0}", "{specReplicas: 0}", 2, 0},
		"an edit is on its way":    {"Divided", "{specReplicas: 4}", "{specReplicas: 1}", 3, 0},
		"duplicated":               {"Duplicated", "{specReplicas: 4}", "{specReplicas: 1}", 2, 0},
	} {
		var b workv1alpha2.ResourceBinding
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `
spec: {replicas: 2, clusters: [{name: a}, {name: b}], placement: {replicaScheduling: {replicaSchedulingType: %s}}}
status:
  conditions: [{type: Scheduled, status: "True"}]
  aggregatedStatus: [{clusterName: a, applied: true, status: %s}, {clusterName: b, applied: true, status: %s}]`, c.scheduling, c.a, c.b), &b); err != nil {
			t.Fatal(err)
		}
		if total, known := membersTotal(&b, c.replicas); total != c.want || known != (c.want > 0) {
			t.Errorf("%s: got %d, %t", name, total, known)
		}
	}
}
