package drain

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestOnlyWhatAnotherClusterTakesIsSaidToMove(t *testing.T) {
	const (
		a, b, c = "{name: a, replicas: 2},", "{name: b, replicas: 2},", "{name: c, replicas: 2},"
		divided = "placement: {replicaScheduling: {replicaSchedulingType: Divided}}"
		loses   = "loses its copy here, which no cluster replaces; it stays in "
	)
	for name, tc := range map[string]struct {
		stored, planned, spec string
		before                []string
		want                  string
	}{
		"a copy that is not replaced": {a + b, b, "replicas: 2", []string{"a", "b"}, loses + "b=2"},
		"with no task":                {a + b, b, "replicas: 2", nil, loses + "b=2"},
		"a copy that is replaced":     {a + b, b + c, "replicas: 2", nil, "moves to c=2"},
		"once the drain has begun":    {b + c, b + c, "replicas: 2", []string{"a", "b"}, "moves to c=2"},
		"divided replicas":            {a + b, "{name: b, replicas: 4}", "replicas: 4, " + divided, []string{"a", "b"}, "moves to b=4"},
		"a kind without replicas":     {"{name: a}, {name: b}", "{name: b}", divided, nil, loses + "b"},
		"no cluster is left":          {a, "", divided, nil, "loses its copy here, and is placed nowhere else"},
	} {
		spec := func(clusters string) *workv1alpha2.ResourceBindingSpec {
			return fixture.Fields[workv1alpha2.ResourceBindingSpec]("clusters: [" + clusters + "], " + tc.spec)
		}
		var task *workv1alpha2.GracefulEvictionTask
		if tc.before != nil {
			task = &workv1alpha2.GracefulEvictionTask{FromCluster: "a", ClustersBeforeFailover: tc.before}
		}
		if got := destination(spec(tc.stored), spec(tc.planned), task); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
