package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Capacity returns how many more such replicas fit in a cluster, going by its status alone.
func Capacity(c *clusterv1alpha1.Cluster, r *workv1alpha2.ReplicaRequirements) int64 {
	return newEstimator(r).capacity(c, nil)
}

// NoNodeCouldRun reports whether a pod would fit on none of the pools' nodes even if they were empty. It is false if there is no
// node to judge by, since the nodes of a cluster may be away for a while.
func NoNodeCouldRun(pools []clusterv1alpha1.NodePool, r *workv1alpha2.ReplicaRequirements) bool {
	e, judged := newEstimator(r), false
	for i := range pools {
		pool := &pools[i]
		tooLarge := len(pool.Largest) > 0 && e.replica.fits(e.read(pool.Largest)) == 0 // An older agent reports no size.
		for _, n := range pool.Nodes {
			if !tooLarge && e.replica.mayRunOn(&node{pool: pool, hostname: n.Hostname}) {
				return false
			}
			judged = true
		}
	}
	return judged
}

// estimator counts how many more replicas of one workload fit in a cluster.
type estimator struct {
	// resources names the resource at each position of an amounts value. It grows as pods request further resources.
	resources []corev1.ResourceName
	replica   *pod
	pods      map[*workv1alpha2.ReplicaRequirements]*pod

	// These buffers are reused from one cluster to the next, to save allocations.
	nodes []node
	free  amounts
}

// amounts has a quantity for each of an estimator's resources: millicores of CPU, and whole units of the rest.
type amounts []int64

// node is a node with what is free on it. With no pool, it is a whole cluster that reports only totals.
type node struct {
	pool     *clusterv1alpha1.NodePool
	hostname string
	free     amounts
}

func newEstimator(r *workv1alpha2.ReplicaRequirements) *estimator {
	e := &estimator{resources: []corev1.ResourceName{corev1.ResourcePods}, pods: map[*workv1alpha2.ReplicaRequirements]*pod{}}
	e.replica = e.pod(r)
	return e
}

// capacity returns how many more replicas fit in a cluster. It first puts the reserved replicas on nodes that can take them,
// and then counts what each node has left.
func (e *estimator) capacity(c *clusterv1alpha1.Cluster, reserved []Demand) int64 {
	reserved = flatten(reserved)
	for _, d := range reserved {
		e.pod(d.Requirements) // registers the resources that it requests, before the nodes are read
	}
	e.readNodes(c)
	for _, d := range reserved {
		p, left := e.pod(d.Requirements), int64(d.Replicas)
		for i := 0; i < len(e.nodes) && left > 0; i++ {
			if n := &e.nodes[i]; p.mayRunOn(n) {
				placed := min(left, p.fits(n.free))
				n.free.add(p.requests, -placed)
				left -= placed
			}
		}
	}

	var byNode int64
	total := make(amounts, len(e.replica.requests))
	for i := range e.nodes {
		if n := &e.nodes[i]; e.replica.mayRunOn(n) {
			byNode += e.replica.fits(n.free)
			total.add(n.free[:len(total)], 1)
		}
	}
	// For pods that are waiting for a node, only their total requests are known, so those are subtracted from the total.
	if summary := c.Status.ResourceSummary; summary != nil {
		total.add(e.read(summary.Allocating)[:len(total)], -1)
	}
	return min(byNode, e.replica.fits(total))
}

func (e *estimator) readNodes(c *clusterv1alpha1.Cluster) {
	e.nodes, e.free = e.nodes[:0], e.free[:0]
	for i := range c.Status.NodePools {
		pool := &c.Status.NodePools[i]
		for _, n := range pool.Nodes {
			e.nodes = append(e.nodes, node{pool, n.Hostname, e.read(n.Free)})
		}
	}
	if summary := c.Status.ResourceSummary; len(c.Status.NodePools) == 0 && summary != nil {
		free := e.read(summary.Allocatable)
		free.add(e.read(summary.Allocated), -1)
		e.nodes = append(e.nodes, node{free: free})
	}
}

// read converts a list to amounts. The result is valid only until the next call of readNodes.
func (e *estimator) read(list corev1.ResourceList) amounts {
	start := len(e.free)
	for _, name := range e.resources {
		e.free = append(e.free, max(0, amountIn(list, name)))
	}
	return e.free[start:]
}

func amountIn(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func (a amounts) add(b amounts, times int64) {
	for i := range b {
		a[i] += b[i] * times
	}
}

// pod is what one replica asks of a node.
type pod struct {
	requests    amounts
	tolerations []corev1.Toleration
	affinity    *nodeaffinity.RequiredNodeAffinity // nil if any node will do
	byHostname  bool                               // the affinity can tell the nodes of a pool apart

	// lastFit caches the answer of mayRunOn for lastPool. The nodes of a pool are adjacent, and usually have the same answer.
	lastPool *clusterv1alpha1.NodePool
	lastFit  bool
}

func (e *estimator) pod(r *workv1alpha2.ReplicaRequirements) *pod {
	if p, ok := e.pods[r]; ok {
		return p
	}
	p := &pod{}
	e.pods[r] = p
	if r == nil {
		r = &workv1alpha2.ReplicaRequirements{}
	}
	for name := range r.ResourceRequest {
		if !slices.Contains(e.resources, name) {
			e.resources = append(e.resources, name)
		}
	}
	for _, name := range e.resources {
		p.requests = append(p.requests, amountIn(r.ResourceRequest, name))
	}
	p.requests[0] = 1 // each replica takes one of the node's pod slots

	if claim := r.NodeClaim; claim != nil {
		p.tolerations = claim.Tolerations
		if len(claim.NodeSelector) > 0 || claim.HardNodeAffinity != nil {
			p.affinity = new(nodeaffinity.NewRequiredNodeAffinity(claim.NodeSelector, &corev1.Affinity{
				NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: claim.HardNodeAffinity},
			}))
			p.byHostname = namesNodes(claim)
		}
	}
	return p
}

func namesNodes(claim *workv1alpha2.NodeClaim) bool {
	if _, ok := claim.NodeSelector[corev1.LabelHostname]; ok {
		return true
	}
	return claim.HardNodeAffinity != nil && slices.ContainsFunc(claim.HardNodeAffinity.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool {
		return len(t.MatchFields) > 0 ||
			slices.ContainsFunc(t.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelHostname })
	})
}

// fits counts how many such pods fit in the free amounts.
func (p *pod) fits(free amounts) int64 {
	n := int64(unbounded)
	for i, request := range p.requests {
		if request > 0 {
			n = min(n, free[i]/request)
		}
	}
	return max(0, n)
}

func (p *pod) mayRunOn(n *node) bool {
	if n.pool == nil {
		return true
	}
	if n.pool != p.lastPool || p.byHostname {
		p.lastPool, p.lastFit = n.pool, p.tolerates(n.pool.Taints) && p.selects(n)
	}
	return p.lastFit
}

func (p *pod) tolerates(taints []corev1.Taint) bool {
	return !slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(p.tolerations, func(t corev1.Toleration) bool { return tolerates(t, &taint) })
	})
}

func (p *pod) selects(n *node) bool {
	if p.affinity == nil {
		return true
	}
	var view corev1.Node
	view.Name, view.Labels = n.hostname, n.pool.Labels
	if p.byHostname {
		view.Labels = map[string]string{corev1.LabelHostname: n.hostname}
		maps.Copy(view.Labels, n.pool.Labels)
	}
	// Like the member's own scheduler, treat a term that cannot be parsed as not matching.
	ok, _ := p.affinity.Match(&view)
	return ok
}
