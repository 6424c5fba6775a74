package placement

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAWaitingBindingIsNotRewrittenOnlyForWhatIsFree(t *testing.T) {
	w := newWorld()
	w.do(policy("p", "web", "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}},"))
	for _, step := range []struct {
		free  string
		asked int
		want  string
	}{
		{"1", 2, "a: it has no capacity for a replica: a replica asks for cpu=2, with 1 free"},
		{"1500m", 2, "cpu=2, with 1 free"},
		{"1500m", 3, "cpu=3, with 1500m free"},
		{"4", 3, "a: it has capacity for only 1: a replica asks for cpu=3, with 4 free"},
	} {
		w.clusters[0].Status = *fixture.Fields[clusterv1alpha1.ClusterStatus](fmt.Sprintf("nodePools: [{nodes: [{free: {cpu: %s, pods: 9}}]}]", step.free))
		w.play(t, hungry("web", 5, step.asked))
		b := w.bindings[template.NewKey("apps/v1", "Deployment", "shop", "web")]
		if got := meta.FindStatusCondition(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled).Message; !strings.Contains(got, step.want) {
			t.Errorf("with %s free and %d asked, want %q in %q", step.free, step.asked, step.want, got)
		}
	}
}
