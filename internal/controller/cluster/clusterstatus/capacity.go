package clusterstatus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// capacity sums a member's nodes and what is requested of each, and says what is free on each node that takes pods.
func capacity(nodes []*corev1.Node, demand member.Demand) (*clusterv1alpha1.NodeSummary, *clusterv1alpha1.ResourceSummary, []clusterv1alpha1.NodePool) {
	count := &clusterv1alpha1.NodeSummary{TotalNum: int32(len(nodes))}
	total := &clusterv1alpha1.ResourceSummary{}
	var pools []clusterv1alpha1.NodePool
	poolOf := map[string]int{}
	for _, node := range slices.SortedFunc(slices.Values(nodes), byName) {
		total.Allocatable = add(total.Allocatable, node.Status.Allocatable)
		total.Allocated = add(total.Allocated, demand.ByNode[node.Name])
		if !nodeReady(node) {
			continue
		}
		count.ReadyNum++
		if node.Spec.Unschedulable {
			continue
		}
		pool := poolFor(node)
		key := fmt.Sprint(labels.Set(pool.Labels), pool.Taints)
		if _, exists := poolOf[key]; !exists {
			poolOf[key], pools = len(pools), append(pools, pool)
		}
		own := &pools[poolOf[key]]
		own.Largest = quota.Max(own.Largest, node.Status.Allocatable)
		own.Nodes = append(own.Nodes, clusterv1alpha1.NodeRoom{
			Hostname: cmp.Or(node.Labels[corev1.LabelHostname], node.Name),
			Free:     remaining(node.Status.Allocatable, demand.ByNode[node.Name]),
		})
	}
	if len(pools) == 0 && len(nodes) > 0 {
		// With no pool at all, the scheduler would use the totals, which include nodes that take no pods.
		pools = []clusterv1alpha1.NodePool{{}}
	}
	total.Allocating = allocating(demand.Waiting, pools)
	return count, total, pools
}

// allocating sums the requests of waiting pods. One that no node could run will take nothing from others, and is only counted.
func allocating(waiting []member.WaitingPods, pools []clusterv1alpha1.NodePool) (sum corev1.ResourceList) {
	for _, pods := range waiting {
		requests := pods.Requirements.ResourceRequest
		if schedule.NoNodeCouldRun(pools, &pods.Requirements) {
			requests = quota.Mask(requests, []corev1.ResourceName{corev1.ResourcePods})
		}
		for name, amount := range requests {
			amount = amount.DeepCopy()
			amount.Mul(pods.Count)
			sum = add(sum, corev1.ResourceList{name: amount})
		}
	}
	return sum
}

// poolFor returns the empty pool of the nodes that differ from this one only in name.
func poolFor(node *corev1.Node) clusterv1alpha1.NodePool {
	pool := clusterv1alpha1.NodePool{Labels: maps.Clone(node.Labels)}
	delete(pool.Labels, corev1.LabelHostname)
	for _, taint := range node.Spec.Taints {
		taint.TimeAdded = nil
		pool.Taints = append(pool.Taints, taint)
	}
	return pool
}

func add(sum, more corev1.ResourceList) corev1.ResourceList {
	if sum == nil && len(more) > 0 {
		sum = corev1.ResourceList{}
	}
	for name, amount := range more {
		total := sum[name]
		total.Add(amount)
		sum[name] = total
	}
	return sum
}

// remaining returns allocatable minus requested, without the resources of which nothing is left.
func remaining(allocatable, requested corev1.ResourceList) corev1.ResourceList {
	free := corev1.ResourceList{}
	for name, amount := range allocatable {
		amount = amount.DeepCopy()
		amount.Sub(requested[name])
		if amount.Sign() > 0 {
			free[name] = amount
		}
	}
	return free
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func byName(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) }
