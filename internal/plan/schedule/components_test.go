package schedule

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestComponentsGoWhereAllOfThemFitTogether(t *testing.T) {
	cpus := func(n string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(n), corev1.ResourcePods: resource.MustParse("99")}
	}
	sized := func(name, n string) *clusterv1alpha1.Cluster {
		c := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		c.Status.ResourceSummary = &clusterv1alpha1.ResourceSummary{Allocatable: cpus(n)}
		return c
	}
	two := &workv1alpha2.ComponentReplicaRequirements{ResourceRequest: cpus("2")}
	components := []workv1alpha2.Component{{Name: "head", Replicas: 1, ReplicaRequirements: two}, {Name: "workers", Replicas: 3, ReplicaRequirements: two}}
	in := Input{
		Spec: &workv1alpha2.ResourceBindingSpec{Components: components, Placement: &policyv1alpha1.Placement{
			SpreadConstraints: []policyv1alpha1.SpreadConstraint{{SpreadByField: "cluster", MinGroups: new(int32(1)), MaxGroups: new(int32(1))}},
		}},
		Clusters:  []*clusterv1alpha1.Cluster{sized("a", "7"), sized("b", "8")},
		WillServe: func(string) bool { return true },
	}
	if shares := Schedule(in).Shares; len(shares) != 1 || shares[0].Name != "b" {
		t.Errorf("got %v, want b alone", shares)
	}
	in.Reserved = map[string][]Demand{"b": {{Replicas: 1, Parts: Demands(components)}}}
	if result := Schedule(in); result.Failure == nil || result.Failure.Reason != Unschedulable {
		t.Errorf("with b's capacity taken, got %v and %v", result.Shares, result.Failure)
	}
}
