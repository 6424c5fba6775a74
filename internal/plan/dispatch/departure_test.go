package dispatch

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAnUnjoinWaitsForAReplacementThatIsSuspended(t *testing.T) {
	const (
		inB      = "clusters: [{name: b, replicas: 6}], "
		inBAndC  = "clusters: [{name: b, replicas: 3}, {name: c, replicas: 3}], "
		notToB   = "suspension: {dispatchingOnClusters: {clusterNames: [b]}}, "
		toNone   = "suspension: {dispatching: true}, "
		division = "placement: {replicaScheduling: {replicaSchedulingType: Divided}}, "
		waits    = "moves to b, where its policy p suspends dispatching"
	)
	// Each copy is its cluster, its replicas, and whether its Work is applied. Cluster a is leaving.
	for name, tc := range map[string]struct{ kind, spec, policy, annotations, copies, want string }{
		"nothing is suspended":               {spec: inB, copies: "a 6 True"},
		"the only destination is suspended":  {spec: inB + notToB, copies: "a 6 True", want: waits},
		"every destination is":               {spec: inBAndC + toNone, copies: "a 6 True", want: "moves to b and c"},
		"another duplicate can be sent":      {spec: inBAndC + notToB, copies: "a 6 True"},
		"the suspended duplicate runs":       {spec: inB + notToB, copies: "a 6 True, b 6 False"},
		"a new share is suspended":           {spec: inBAndC + division + notToB, copies: "a 6 True", want: waits},
		"a larger share is not written yet":  {spec: inBAndC + division + notToB, copies: "a 2 True, b 2 True", want: waits},
		"a larger share is not applied":      {spec: inBAndC + division + notToB, copies: "a 2 True, b 3 False", want: waits},
		"the suspended share stays the same": {spec: inBAndC + division + notToB, copies: "a 2 True, b 3 True"},
		"the scheduler has yet to act":       {spec: inA, policy: notToB, copies: "a 6 True", want: "has yet to be scheduled"},
		"it has nowhere to go":               {spec: toNone, copies: "a 6 True"},
		"the cluster never got it":           {spec: inB + toNone},
		"it is preserved":                    {spec: inB + notToB + "preserveResourcesOnDeletion: true, ", copies: "a 6 True"},
		"it is data":                         {kind: "apiVersion: v1, kind: PersistentVolumeClaim", spec: inB + notToB, copies: "a 0 True"},
		"the workloads are kept":             {spec: inB + notToB, annotations: fleetv1alpha1.KeepWorkloadsAnnotation + ": 'true'", copies: "a 6 True"},
	} {
		d := Departure{
			Cluster: fixture.Parse[clusterv1alpha1.Cluster]("{metadata: {name: a, deletionTimestamp: '2020-01-01T00:00:00Z', annotations: {" + tc.annotations + "}}}"),
			Binding: fixture.Parse[workv1alpha2.ResourceBinding](fmt.Sprintf("{spec: {%s replicas: 6, resource: {%s, name: web}}}", tc.spec, cmp.Or(tc.kind, "apiVersion: apps/v1, kind: Deployment"))),
			Policy:  fixture.Parse[policyv1alpha1.PropagationPolicy]("{metadata: {name: p}, spec: {" + tc.policy + "}}"),
		}
		for text := range strings.SplitSeq(tc.copies, ",") {
			if words := strings.Fields(text); len(words) > 0 {
				d.Works = append(d.Works, fixture.Parse[workv1alpha1.Work](fmt.Sprintf(`{metadata: {namespace: karmada-es-%s, annotations: {%s: '%s'}},
  status: {conditions: [{type: Applied, status: '%s'}], manifestStatuses: [{uid: copy}]}}`, words[0], workmeta.ReplicasAnnotation, words[1], words[2])))
			}
		}
		if got := d.Obstacle(); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
