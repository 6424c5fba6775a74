package clusterstatus

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestReadyFlipsOnlyWhenProbesAgreeForTheThreshold(t *testing.T) {
	probing := Probing{Interval: time.Second, FailureThreshold: 3 * time.Second, SuccessThreshold: 2 * time.Second}
	// One character a probe: + passes or is Ready, - fails or is not.
	for name, c := range map[string]struct{ probes, ready string }{
		"a new cluster is ready at once": {"--++", "--++"},
		"blips do not add up":            {"+---+---+", "+++++++++"},
		"an outage and a recovery":       {"+----+++", "++++---+"},
		"a flapping cluster stays down":  {"+----++-++-", "++++-------"},
	} {
		t.Run(name, func(t *testing.T) {
			var run streak
			cluster, now, got := &clusterv1alpha1.Cluster{}, time.Unix(1, 0), ""
			for _, probe := range c.probes {
				passed := probe == '+'
				if probing.thresholdMet(cluster, passed, run.extend(passed, now)) {
					ready := metav1.Condition{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionFalse}
					if passed {
						ready.Status, cluster.Status.KubernetesVersion = metav1.ConditionTrue, "v1.34.0"
					}
					cluster.Status.Conditions = []metav1.Condition{ready}
				}
				got += map[bool]string{true: "+", false: "-"}[isReady(cluster)]
				now = now.Add(probing.Interval)
			}
			if got != c.ready {
				t.Errorf("probes %s: Ready went %s, want %s", c.probes, got, c.ready)
			}
		})
	}
}
