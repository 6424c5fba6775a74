package placement

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// act plays a step of world.do, or "join CLUSTER", "taint CLUSTER", "rebalance" or "report CLUSTER STATUS".
func (w *world) act(t *testing.T, step string) {
	words, b := strings.SplitN(step, " ", 3), w.bindings[w.keys()[0]]
	switch words[0] {
	case "join":
		w.clusters = append(w.clusters, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: words[1]}})
		slices.SortFunc(w.clusters, func(x, y *clusterv1alpha1.Cluster) int { return strings.Compare(x.Name, y.Name) })
	case "taint":
		i := slices.IndexFunc(w.clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == words[1] })
		w.clusters[i].Spec.Taints = []corev1.Taint{{Key: "down", Effect: corev1.TaintEffectNoExecute}}
	case "rebalance":
		b.GetSpec().RescheduleTriggeredAt = new(metav1.NewTime(time.Unix(int64(w.version+1), 0)))
	case "report":
		item := workv1alpha2.AggregatedStatusItem{ClusterName: words[1], Applied: true, Status: &runtime.RawExtension{Raw: []byte(words[2])}}
		if strings.Contains(words[2], "Failed") {
			item.Health, item.UnhealthySince = workv1alpha2.ResourceUnhealthy, new(metav1.NewTime(time.Unix(0, 0)))
		}
		b.GetStatus().AggregatedStatus = append(b.GetStatus().AggregatedStatus, item)
	default:
		w.do(step)
	}
	w.version++
	for range 2 { // The controller plans again after each write.
		key := w.keys()[0]
		out, err := Plan(t.Context(), w.input(key))
		if err != nil {
			t.Fatal(err)
		}
		w.store(key, out.Binding)
	}
}

func TestARunThatHasEndedKeepsItsShareAndTheOthersMove(t *testing.T) {
	const (
		job    = "{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: web}, spec: {parallelism: 2}}"
		once   = "{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web}, spec: {restartPolicy: Never}}"
		server = "{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web}, spec: {restartPolicy: Always}}"

		failed, succeeded = `report a {"phase":"Failed"}`, `report a {"phase":"Succeeded"}`
		complete          = `report a {"conditions":[{"type":"Complete","status":"True"}]}`

		inOne    = "placement: {spreadConstraints: [{maxGroups: 1}]},"
		inTwo    = "placement: {spreadConstraints: [{minGroups: 2, maxGroups: 2}]},"
		split    = "placement: {spreadConstraints: [{minGroups: 2, maxGroups: 2}], replicaScheduling: {replicaSchedulingType: Divided}},"
		weighted = "placement: {spreadConstraints: [{maxGroups: 2}], replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}},"
		retried  = "failover: {application: {decisionConditions: {tolerationSeconds: 1}}},"
		toCD     = "placement: {clusterAffinity: {clusterNames: [c, d]}},"
	)
	parallel := func(n string) string { return strings.Replace(job, "parallelism: 2", "parallelism: "+n, 1) }
	pods := func(spec string) string { return policyFor("v1, kind: Pod", spec) }
	jobs := func(spec string) string { return policyFor("batch/v1, kind: Job", spec) }
	for name, tc := range map[string]struct {
		steps []string
		want  string
	}{
		"a Pod that runs is evicted":           {[]string{once, pods(inOne), "taint a"}, "b=1"},
		"one that has failed is not":           {[]string{once, pods(inOne), failed, "taint a"}, "a=1"},
		"nor moved by an edit":                 {[]string{once, pods(toA), failed, pods(toB)}, "a=1"},
		"nor by an unjoin":                     {[]string{once, pods(inOne), failed, "unjoin a"}, "none"},
		"nor sent to a cluster that joins":     {[]string{once, pods(inOne), failed, "unjoin a", "join a", "join c"}, "none"},
		"unless it always restarts":            {[]string{server, pods(inOne), failed, "taint a"}, "b=1"},
		"or application failover retries it":   {[]string{once, pods(inOne + retried), failed}, "b=1"},
		"which leaves one that has succeeded":  {[]string{once, pods(inOne + retried), succeeded, "taint a"}, "a=1"},
		"one that ends with nowhere to go":     {[]string{once, "unjoin b", pods(inOne), "taint a", failed, "join b"}, "a=1"},
		"of two copies, the running one moves": {[]string{once, pods(inTwo), succeeded, "join c", "join d", "taint a", "taint b"}, "a=1,c=1"},
		"also by an edit":                      {[]string{once, pods(""), succeeded, pods(toCD), "join c", "join d"}, "a=1,c=1"},
		"a copy that left is not replaced":     {[]string{job, jobs(inTwo), complete, "join c", "unjoin a"}, "b=2"},

		"a rebalance leaves a share that has ended":   {[]string{job, jobs(inTwo), complete, "join 0", "join 1", "rebalance"}, "0=2,a=2"},
		"an evicted share does not go to it":          {[]string{job, jobs(split), complete, "join c", "taint b"}, "a=1,c=1"},
		"but waits for another cluster":               {[]string{job, jobs(evenly), complete, "taint b"}, "a=1 unscheduled"},
		"a share that left goes to no other":          {[]string{job, jobs(split), complete, "join c", "unjoin a"}, "b=1"},
		"a share that has ended counts for maxGroups": {[]string{parallel("4"), jobs(weighted), complete, "join c", "join d", "taint b"}, "a=2,c=2"},
		"a lower parallelism keeps the running copy":  {[]string{parallel("4"), jobs(evenly), complete, parallel("2")}, "a=2,b=1"},
		"also while it is zero":                       {[]string{parallel("4"), jobs(evenly), complete, parallel("0")}, "a=2,b"},
		"and that copy resumes":                       {[]string{parallel("4"), jobs(evenly), complete, parallel("0"), parallel("4")}, "a=2,b=2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.do(tc.steps[0])
			for _, step := range tc.steps[1:] {
				w.act(t, step)
			}
			b := w.bindings[w.keys()[0]]
			got := bindingmeta.Summarize(slices.DeleteFunc(bindingmeta.Targets(b), func(t bindingmeta.Target) bool { return t.Leaving }))
			if meta.IsStatusConditionFalse(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled) {
				got += " unscheduled"
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
