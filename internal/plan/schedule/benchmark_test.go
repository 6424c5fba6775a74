package schedule

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// largeFleet has 20 regions of 3 zones. Each cluster has 4 nodes and serves 20 API groups.
func largeFleet(size int) []*clusterv1alpha1.Cluster {
	model := fixture.Fields[clusterv1alpha1.Cluster](gold + "," + cpus(0, 0, 0, 0))
	for i := range 20 {
		model.Status.APIEnablements = append(model.Status.APIEnablements, clusterv1alpha1.APIEnablement{GroupVersion: fmt.Sprintf("group%d.example.com/v1", i)})
	}
	model.Status.APIEnablements[10] = *fixture.Fields[clusterv1alpha1.APIEnablement]("groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]")
	clusters := make([]*clusterv1alpha1.Cluster, size)
	for i := range clusters {
		c := model.DeepCopy()
		c.Name, c.Spec.Region, c.Spec.Zones = fmt.Sprintf("member-%05d", i), fmt.Sprint("region-", i%20), []string{fmt.Sprint("zone-", i%60)}
		for j, n := range c.Status.NodePools[0].Nodes {
			n.Free[corev1.ResourceCPU] = *resource.NewQuantity(int64(1+(i*7+j)%31), resource.DecimalSI)
			n.Free[corev1.ResourceMemory] = resource.MustParse("64Gi")
		}
		clusters[i] = c
	}
	return clusters
}

func BenchmarkSchedule(b *testing.B) {
	const spread = `spreadConstraints: [{spreadByField: region, minGroups: 3, maxGroups: 5}, {spreadByField: zone, minGroups: 6},
		{spreadByField: cluster, minGroups: 10, maxGroups: 20}],`
	for _, size := range []int{100, 1000, 10000} {
		clusters := largeFleet(size)
		for _, bc := range []struct {
			name, placement string
			replicas        int32
		}{
			{"duplicated", onlyGold, 3},
			{"expression", `clusterAffinity: {expression: "cluster.region.endsWith('1')"}`, 3},
			{"static", evenly, 1<<31 - 1},
			{"dynamic", dynamic, int32(10 * size)},
			{"spread", spread + onlyGold, 3},
			{"spread-static", spread + evenly, 200},
			{"spread-dynamic", spread + dynamic, 200},
		} {
			b.Run(fmt.Sprintf("%s/clusters=%d", bc.name, size), func(b *testing.B) {
				in := deployment(bc.replicas, bc.placement, clusters)
				in.Spec.ReplicaRequirements.ResourceRequest[corev1.ResourceMemory] = resource.MustParse("1Gi")
				b.ReportAllocs()
				for b.Loop() {
					if r := Schedule(in); r.Failure != nil {
						b.Fatal(r.Failure.Message)
					}
				}
			})
		}
	}
}
