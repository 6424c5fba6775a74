package bindingmeta

import (
	"fmt"
	"slices"
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestTargetInAgreesWithTargets(t *testing.T) {
	for _, annotations := range []string{"", "propagationpolicy.karmada.io/name: p", barredAnnotation + ": 'true'"} {
		for _, tasks := range []string{"", "{fromCluster: a, replicas: 5}, {fromCluster: c, replicas: 1}"} {
			for _, users := range []string{"", "{name: web, clusters: [{name: b}, {name: c}]}, {name: db, clusters: [{name: d}]}"} {
				text := fmt.Sprintf(`{metadata: {annotations: {%s}}, spec: {replicas: 6, clusters: [{name: a, replicas: 2}, {name: b, replicas: 4}],
					placement: {replicaScheduling: {replicaSchedulingType: Divided}}, gracefulEvictionTasks: [%s], requiredBy: [%s]}}`, annotations, tasks, users)
				b := fixture.Parse[workv1alpha2.ResourceBinding](text)
				var got []Target
				for _, cluster := range []string{"a", "b", "c", "d", "e"} {
					if target, placed := TargetIn(b, cluster); placed {
						got = append(got, target)
					}
				}
				if want := Targets(b); !slices.Equal(got, want) {
					t.Errorf("%s: got %+v, want %+v", text, got, want)
				}
			}
		}
	}
}
