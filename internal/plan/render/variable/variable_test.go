package variable

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

var east = &clusterv1alpha1.Cluster{
	ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{"example.com/tier": "gold", "blank": ""}},
	Spec:       clusterv1alpha1.ClusterSpec{Region: "${cluster.name}", Zones: []string{"eu-1"}},
}

func TestVariablesExpandOnce(t *testing.T) {
	for text, want := range map[string]string{
		"$HOME $(POD) $$ {a}":                "$HOME $(POD) $$ {a}",
		"${cluster.name}-${cluster.zone}":    "east-eu-1",
		"${cluster.labels.example.com/tier}": "gold",
		"a${cluster.labels.blank}b":          "ab",
		"${cluster.region}":                  "${cluster.name}",
		"$${HOME}/${cluster.name}/$${":       "${HOME}/east/${",
	} {
		if got, err := Expand(text, east); err != nil || got != want || Check(text) != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestMissingValueIsAnErrorOnlyForThatCluster(t *testing.T) {
	for _, text := range []string{"${cluster.provider}", "${cluster.labels.absent}"} {
		if _, err := Expand(text, east); err == nil || !strings.Contains(err.Error(), text) || Check(text) != nil {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestBadSyntaxIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, text := range []string{"${hush", "${hush}", "hush${}", "${cluster.labels.}", "${cluster.labels.hush hush}", "${ cluster.name }"} {
		if err := Check(text); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
