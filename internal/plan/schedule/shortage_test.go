package schedule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAShortageSaysWhatIsAskedAndWhatIsFree(t *testing.T) {
	const (
		pools = `status: {nodePools: [
			{labels: {disk: ssd}, largest: {cpu: 8, memory: 8Gi, pods: 10}, nodes: [
				{hostname: n1, free: {cpu: 6, memory: 1Gi, pods: 10}}, {hostname: n2, free: {cpu: 500m, memory: 4194305Ki, pods: 10}}]},
			{labels: {gpu: a100}, largest: {cpu: 2, example.com/gpu: 2, pods: 10}, taints: [{key: gpu, effect: NoSchedule}], nodes: [
				{hostname: n3, free: {cpu: 2, example.com/gpu: 2, pods: 10}}]}]}`
		asks = "a replica asks for "
	)
	for _, tc := range []struct {
		name, cluster, replica string
		reserved               []Demand
		want                   string
	}{
		{name: "one node", cluster: cpus(1), replica: "resourceRequest: {cpu: 2}", want: asks + "cpu=2, with 1 free"},
		{name: "scattered", cluster: pools, replica: "resourceRequest: {cpu: 6500m}", want: asks + "cpu=6500m, with 6500m free in all and at most 6 free on one node"},
		{name: "only what is short", cluster: pools, replica: "resourceRequest: {cpu: 1m, memory: 5Gi}", want: asks + "memory=5Gi, with 5Gi free in all and at most 4Gi free on one node"},
		{name: "a different resource on each node", cluster: pools, replica: "resourceRequest: {cpu: 1, memory: 2Gi}",
			want: asks + "cpu=1, and the nodes that are short of it have at most 500m free, and for memory=2Gi, and the nodes that are short of it have at most 1Gi free"},
		{name: "larger than any node", cluster: pools, replica: "resourceRequest: {cpu: 10}", want: asks + "cpu=10, and the largest node has only 8, with at most 6 free"},
		{name: "a resource that no node has", cluster: pools, replica: "resourceRequest: {example.com/fpga: 1}", want: asks + "example.com/fpga=1, and no node that it may use has any"},
		{name: "a resource behind a taint", cluster: pools, replica: "resourceRequest: {example.com/gpu: 1}",
			want: asks + "example.com/gpu=1, and no node that it may use has any, while the pod does not tolerate the taint gpu:NoSchedule of every other node that it fits"},
		{name: "the limit on pods", cluster: "status: {nodePools: [{nodes: [{free: {cpu: 4}}]}]}", want: asks + "pods=1, with 0 free"},
		{name: "reserved replicas", cluster: cpus(3), replica: "resourceRequest: {cpu: 2}", want: asks + "cpu=2, with 1 free",
			reserved: []Demand{{Replicas: 2, Requirements: fixture.Fields[workv1alpha2.ReplicaRequirements]("resourceRequest: {cpu: 1}")}}},
		{name: "pods that wait", replica: "resourceRequest: {cpu: 3}", want: asks + "cpu=3, with 6 free and 4 due to pods that wait for a node",
			cluster: "status: {nodePools: [{nodes: [{free: {cpu: 6, pods: 9}}]}], resourceSummary: {allocating: {cpu: 4, pods: 1}}}"},
		{name: "totals", cluster: "status: {resourceSummary: {allocatable: {cpu: 16, pods: 50}, allocated: {cpu: 15}}}", replica: "resourceRequest: {cpu: 2}", want: asks + "cpu=2, with 1 free"},
		{name: "a label that no node has", cluster: pools, replica: "nodeClaim: {nodeSelector: {disk: ssd, zone: a}}", want: "no node matches the nodeSelector zone=a"},
		{name: "labels that no node has together", cluster: pools, replica: "nodeClaim: {nodeSelector: {disk: ssd, gpu: a100}}", want: "no node matches the nodeSelector disk=ssd,gpu=a100"},
		{name: "affinity", cluster: pools, want: "no node matches the node affinity disk In [hdd tape] and gpu Exists, or metadata.name In [n9]",
			replica: `nodeClaim: {hardNodeAffinity: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [hdd, tape]}, {key: gpu, operator: Exists}]},
				{matchFields: [{key: metadata.name, operator: In, values: [n9]}]}]}}`},
		{name: "a taint on the selected nodes", cluster: pools, replica: "nodeClaim: {nodeSelector: {gpu: a100}}", want: "the pod does not tolerate the taint gpu:NoSchedule of every matching node"},
		{name: "a taint on all", cluster: "status: {nodePools: [{taints: [{key: a, value: b, effect: NoExecute}], nodes: [{}]}]}", want: "the pod does not tolerate the taint a=b:NoExecute of every node"},
		{name: "no ready node", cluster: "status: {nodePools: [{}]}", want: "it has no node that is ready and uncordoned"},
		{name: "nothing reported", want: "it has not reported its nodes"},
	} {
		if got := shortage(fixture.Fields[workv1alpha2.ReplicaRequirements](tc.replica), fixture.Fields[clusterv1alpha1.Cluster](tc.cluster), tc.reserved); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.name, got, tc.want)
		}
	}
}

func TestALackOfCapacityIsExplainedForEachCluster(t *testing.T) {
	const oneCluster = "spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]"
	training := func(in *Input) {
		each := &workv1alpha2.ComponentReplicaRequirements{ResourceRequest: in.Spec.ReplicaRequirements.ResourceRequest}
		in.HasReplicas, in.Spec.ReplicaRequirements = false, nil
		in.Spec.Components = []workv1alpha2.Component{{Name: "head", Replicas: 1, ReplicaRequirements: each}, {Name: "workers", Replicas: 3, ReplicaRequirements: each}}
	}
	const tooSmall = "a: it has no capacity for all the components together: it fits 2 of 3 replicas of workers beside the components before: a replica asks for cpu=1, with 2 free"
	small := []string{cpus(3), cpus(0)}
	play(t, []scenario{
		{name: "in the message", fleet: small, placement: dynamic, replicas: 5, want: "Unschedulable",
			says: "capacity for 3 (a: it has capacity for only 3: a replica asks for cpu=1, with 3 free; b: it has no capacity for a replica: a replica asks for cpu=1, with 0 free)\n"},
		{name: "in a verdict, without the other clusters'", fleet: small, placement: dynamic, replicas: 5, want: "Unschedulable",
			says: "\na: it has capacity for only 3: a replica asks for cpu=1, with 3 free (5 replicas wanted, and the clusters that may be used have capacity for 3)\n"},
		{name: "beside a share", fleet: small, placement: dynamic, replicas: 9, previous: "a=2", want: "Unschedulable a=2",
			says: "a: it keeps its share: it has 2, and capacity for 3 more: a replica asks for cpu=1, with 3 free"},
		{name: "when others take the replicas", fleet: small, placement: dynamic, replicas: 2, want: "a=2", says: "b: it has no capacity for a replica: a replica asks for cpu=1, with 0 free"},
		{name: "for a spread constraint", fleet: small, placement: dynamic + ", spreadConstraints: [{spreadByField: cluster, minGroups: 2}]", replicas: 4, want: "Unschedulable",
			says: "1 can take a replica (b: it has no capacity for a replica: a replica asks for cpu=1, with 0 free)\n"},
		{name: "for a minimum", fleet: []string{cpus(1), ""}, placement: limited(dynamic, "{minReplicas: 2}"), replicas: 5, want: "Unschedulable",
			says: "can take 1 (a: it has capacity for only 1: a replica asks for cpu=1, with 1 free)\n"},
		{name: "not for a maximum", fleet: three, placement: limited(dynamic, "{maxReplicas: 2}"), replicas: 40, want: "Unschedulable", says: "the maximums allow 6\n"},
		{name: "for components", fleet: []string{cpus(3)}, placement: oneCluster, edit: training, want: "Unschedulable", says: "together (" + tooSmall + ")\n"},
		{name: "for components that go elsewhere", fleet: []string{cpus(3), ""}, placement: oneCluster, edit: training, want: "b=0", says: tooSmall},
	})
}

func TestAShortageInAThousandClustersMakesAShortMessage(t *testing.T) {
	clusters := make([]*clusterv1alpha1.Cluster, 1000)
	for i := range clusters {
		clusters[i] = fleet(cpus(0))[0]
		clusters[i].Name = fmt.Sprintf("member-%03d", i)
	}
	r := Schedule(deployment(1, dynamic, clusters))
	if message := r.Failure.Message; len(message) > 1024 || !strings.HasSuffix(message, "; and 990 more)") {
		t.Errorf("the message has %d bytes: %s", len(message), message)
	}
	if last := r.Verdicts()[999].Reason; !strings.Contains(last, "cpu=1, with 0 free") {
		t.Errorf("the last cluster's reason is %q", last)
	}
}

func TestOnlyWhatIsFreeMayChangeInTheSameCause(t *testing.T) {
	message := func(request, free, waiting string) string {
		in := deployment(3, dynamic, fleet("status: {nodePools: [{nodes: [{free: {pods: 9, "+free+"}}]}], resourceSummary: {allocating: {"+waiting+"}}}"))
		in.Spec.ReplicaRequirements = fixture.Fields[workv1alpha2.ReplicaRequirements]("resourceRequest: {" + request + ", memory: 1Gi}")
		return Schedule(in).Failure.Message
	}
	const memory = ", memory: 9Gi"
	before := message("cpu: 2", "cpu: 1"+memory, "")
	for name, tc := range map[string]struct {
		a, b string
		same bool
	}{
		"less is free":       {before, message("cpu: 2", "cpu: 250m"+memory, ""), true},
		"more pods wait":     {message("cpu: 2", "cpu: 3"+memory, "cpu: 2"), message("cpu: 2", "cpu: 3"+memory, "cpu: 2500m"), true},
		"a replica fits":     {before, message("cpu: 2", "cpu: 2"+memory, ""), false},
		"more is asked":      {before, message("cpu: 3", "cpu: 1"+memory, ""), false},
		"another is lacking": {before, message("cpu: 2", "cpu: 8", ""), false},
	} {
		if tc.a == tc.b || SameCause(tc.a, tc.b) != tc.same {
			t.Errorf("%s: want two messages for which SameCause is %t:\n%s\n%s", name, tc.same, tc.a, tc.b)
		}
	}
}
