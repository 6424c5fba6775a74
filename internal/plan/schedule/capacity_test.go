package schedule

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestCapacityIsCountedByNode(t *testing.T) {
	const (
		pools = `status: {nodePools: [
			{labels: {disk: ssd}, nodes: [{hostname: n1, free: {cpu: 6, memory: 4Gi, pods: 10}}, {hostname: n2, free: {cpu: 6, memory: 1Gi, pods: 3}}]},
			{labels: {disk: hdd}, taints: [{key: slow, effect: PreferNoSchedule}], nodes: [{hostname: n3, free: {cpu: 1500m, pods: 10}}]},
			{taints: [{key: gpu, effect: NoSchedule}], nodes: [{hostname: n4, free: {cpu: 8, example.com/gpu: 2, pods: 10}}]}]}`
		oneCPU  = "resourceRequest: {cpu: 1}"
		gpuNode = "nodeClaim: {tolerations: [{key: gpu, operator: Exists}]}"
	)
	term := func(t string) string { return "nodeClaim: {hardNodeAffinity: {nodeSelectorTerms: [{" + t + "}]}}" }
	reserve := func(n int32, requirements string) []Demand {
		return []Demand{{Requirements: fixture.Fields[workv1alpha2.ReplicaRequirements](requirements), Replicas: n}}
	}
	for _, tc := range []struct {
		name, cluster, replica string
		reserved               []Demand
		want                   int64
	}{
		{name: "a pod does not span nodes", cluster: cpus(6, 6), replica: "resourceRequest: {cpu: 10}", want: 0},
		{name: "pods alone", cluster: pools, want: 23},
		{name: "millicores", cluster: pools, replica: "resourceRequest: {cpu: 750m}", want: 8 + 3 + 2},
		{name: "the scarcest resource", cluster: pools, replica: "resourceRequest: {cpu: 1, memory: 1Gi}", want: 4 + 1},
		{name: "an extended resource on a tainted node", cluster: pools, replica: "resourceRequest: {example.com/gpu: 1}", want: 0},
		{name: "the taint tolerated", cluster: pools, replica: "resourceRequest: {example.com/gpu: 1}," + gpuNode, want: 2},
		{name: "a node selector", cluster: pools, replica: "nodeClaim: {nodeSelector: {disk: ssd}}", want: 13},
		{name: "a node selector by hostname", cluster: pools, replica: "nodeClaim: {nodeSelector: {disk: ssd, kubernetes.io/hostname: n2}}", want: 3},
		{name: "node affinity", cluster: pools, replica: term("matchExpressions: [{key: disk, operator: NotIn, values: [ssd]}]"), want: 10},
		{name: "node affinity by name", cluster: pools, replica: term("matchFields: [{key: metadata.name, operator: In, values: [n2]}]"), want: 3},
		{name: "reserved replicas", cluster: cpus(6, 6), replica: "resourceRequest: {cpu: 3}", reserved: reserve(2, "resourceRequest: {cpu: 4}"), want: 0},
		{name: "reserved with no requirements", cluster: cpus(6), reserved: []Demand{{Replicas: 10}}, want: 100},
		{name: "reserved on other nodes", cluster: pools, replica: oneCPU, reserved: reserve(2, "resourceRequest: {cpu: 4, example.com/gpu: 1},"+gpuNode), want: 6 + 3 + 1},
		{name: "pods that wait for a node", replica: oneCPU, want: 2,
			cluster: "status: {nodePools: [{nodes: [{hostname: n1, free: {cpu: 6, pods: 9}}]}], resourceSummary: {allocating: {cpu: 4, pods: 1}}}"},
		{name: "totals where there are no pools", replica: oneCPU + ", nodeClaim: {nodeSelector: {disk: ssd}}", reserved: reserve(1, oneCPU), want: 5,
			cluster: "status: {resourceSummary: {allocatable: {cpu: 16, pods: 50}, allocated: {cpu: 8}, allocating: {cpu: 2}}}"},
		{name: "an overcommitted node takes nothing from another", cluster: cpus(-4, 6), replica: oneCPU, want: 6},
		{name: "nothing reported", want: 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := newEstimator(fixture.Fields[workv1alpha2.ReplicaRequirements](tc.replica))
			if got := e.capacity(fixture.Fields[clusterv1alpha1.Cluster](tc.cluster), tc.reserved); got != tc.want {
				t.Errorf("capacity for %d, want %d", got, tc.want)
			}
		})
	}
}
