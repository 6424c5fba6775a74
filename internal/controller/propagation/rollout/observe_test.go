package rollout

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestOnlyAClusterThatIsReadyAndServedIsBelieved(t *testing.T) {
	for conditions, want := range map[string]string{
		"{type: Ready, status: 'True'}":                                  "",
		"{type: Ready, status: 'True'}, {type: Served, status: 'True'}":  "",
		"{type: Ready, status: 'True'}, {type: Served, status: 'False'}": "no controller selects the cluster",
		"{type: Ready, status: Unknown}":                                 "the cluster is not ready",
	} {
		if got := staleReason(apitest.Parse[clusterv1alpha1.Cluster](t, "status: {conditions: ["+conditions+"]}")); got != want {
			t.Errorf("%s: got %q, want %q", conditions, got, want)
		}
	}
}
