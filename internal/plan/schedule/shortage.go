package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// passingAmount matches the amounts in a shortage that change whenever a pod comes or goes.
var passingAmount = regexp.MustCompile(`\b\d\S* (free|due)\b`)

// SameCause reports whether two messages of a Failure differ at most in how much is free in the clusters.
func SameCause(a, b string) bool {
	return a == b || passingAmount.ReplaceAllString(a, "$1") == passingAmount.ReplaceAllString(b, "$1")
}

// shortage says why a cluster fits no more replicas than its capacity: what a replica asks for, and what the cluster has.
func shortage(r *workv1alpha2.ReplicaRequirements, c *clusterv1alpha1.Cluster, reserved []Demand) string {
	if r == nil {
		r = &workv1alpha2.ReplicaRequirements{}
	}
	e := newEstimator(r)
	capacity := e.capacity(c, reserved) // It leaves in e.nodes what is free beside the reserved replicas.
	var usable, ruledOut, roomy []node
	var byNode int64
	for _, n := range e.nodes {
		fits := e.replica.fits(n.free)
		if e.replica.mayRunOn(&n) {
			usable, byNode = append(usable, n), byNode+fits
			continue
		}
		ruledOut = append(ruledOut, n)
		if fits > 0 {
			roomy = append(roomy, n)
		}
	}

	var why string
	switch {
	case len(c.Status.NodePools) == 0 && c.Status.ResourceSummary == nil:
		return "it has not reported its nodes"
	case len(e.nodes) == 0:
		return "it has no node that is ready and uncordoned"
	case len(usable) == 0:
		return whyRuledOut(r.NodeClaim, ruledOut, "node")
	case capacity < byNode:
		why = e.whyDue(r, usable, e.read(c.Status.ResourceSummary.Allocating), capacity)
	default:
		why = e.whyFull(r, usable)
	}
	if len(roomy) > 0 {
		why += ", while " + whyRuledOut(r.NodeClaim, roomy, "other node that it fits")
	}
	return why
}

// whyFull names the resources that run out first on the nodes. It prefers those that run out on every node.
func (e *estimator) whyFull(r *workv1alpha2.ReplicaRequirements, nodes []node) string {
	var everywhere, somewhere []string
	for i, request := range e.replica.requests {
		if request <= 0 {
			continue
		}
		var short int
		var most, total int64
		for _, n := range nodes {
			if n.free[i]/request <= e.replica.fits(n.free) {
				short, most, total = short+1, max(most, n.free[i]), total+max(0, n.free[i])
			}
		}
		name := e.resources[i]
		switch largest, known := largestOf(nodes, name); {
		case short == 0:
		case short < len(nodes):
			somewhere = append(somewhere, fmt.Sprintf("%s, and the nodes that are short of it have at most %s free", asked(r, name), amountOf(name, most)))
		case known && largest == 0:
			everywhere = append(everywhere, asked(r, name)+", and no node that it may use has any")
		case known && largest < request:
			everywhere = append(everywhere, fmt.Sprintf("%s, and the largest node has only %s, with at most %s free", asked(r, name), amountOf(name, largest), amountOf(name, most)))
		case len(nodes) == 1:
			everywhere = append(everywhere, fmt.Sprintf("%s, with %s free", asked(r, name), amountOf(name, most)))
		default:
			everywhere = append(everywhere, fmt.Sprintf("%s, with %s free in all and at most %s free on one node", asked(r, name), amountOf(name, total), amountOf(name, most)))
		}
	}
	if len(everywhere) == 0 {
		return asksFor(somewhere)
	}
	return asksFor(everywhere)
}

// whyDue names the resources that the nodes have free, but that pods which wait for a node will take.
func (e *estimator) whyDue(r *workv1alpha2.ReplicaRequirements, nodes []node, due amounts, capacity int64) string {
	var short []string
	for i, request := range e.replica.requests {
		var total int64
		for _, n := range nodes {
			total += n.free[i]
		}
		if name := e.resources[i]; request > 0 && (total-due[i])/request <= capacity {
			short = append(short, fmt.Sprintf("%s, with %s free and %s due to pods that wait for a node", asked(r, name), amountOf(name, total), amountOf(name, due[i])))
		}
	}
	return asksFor(short)
}

func asksFor(resources []string) string {
	slices.Sort(resources)
	return "a replica asks for " + strings.Join(resources, ", and for ")
}

// largestOf returns the most of a resource that one of the nodes would have if it were empty. An older agent does not report that.
func largestOf(nodes []node, name corev1.ResourceName) (largest int64, known bool) {
	for _, n := range nodes {
		if n.pool == nil || len(n.pool.Largest) == 0 {
			return 0, false
		}
		largest = max(largest, amountIn(n.pool.Largest, name))
	}
	return largest, true
}

func asked(r *workv1alpha2.ReplicaRequirements, name corev1.ResourceName) string {
	if name == corev1.ResourcePods {
		return "pods=1"
	}
	request := r.ResourceRequest[name]
	return fmt.Sprintf("%s=%s", name, &request)
}

// amountOf writes one of an estimator's amounts as a quantity. It rounds bytes down to whole mebibytes, which can be read.
func amountOf(name corev1.ResourceName, amount int64) string {
	const mebibyte = 1 << 20
	inBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
	case inBytes && amount >= mebibyte:
		return resource.NewQuantity(amount-amount%mebibyte, resource.BinarySI).String()
	}
	return fmt.Sprint(amount)
}
