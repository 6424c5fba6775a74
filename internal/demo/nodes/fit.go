package nodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// A nodeCapacity is a node and the resources that its pods leave free.
type nodeCapacity struct {
	node *corev1.Node
	free corev1.ResourceList
}

func (r *nodeCapacity) take(pod *corev1.Pod) { r.free = quota.Subtract(r.free, needs(pod)) }

// needs is what a pod occupies, its slot among the node's pods included.
func needs(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// refusal says, in kube-scheduler's words, why the pod cannot run here. It is empty if it can.
func (r *nodeCapacity) refusal(pod *corev1.Pod) string {
	taints := r.node.Spec.Taints
	if r.node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	binding := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), taints, pod.Spec.Tolerations, binding, true); found {
		return fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value)
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(r.node); !matches { // a malformed term matches nothing
		return "node(s) didn't match Pod's node affinity/selector"
	}
	needed := needs(pod)
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		if amount := needed[name]; !amount.IsZero() && amount.Cmp(r.free[name]) > 0 {
			return "Insufficient " + string(name)
		}
	}
	return ""
}

// choose returns the node with the most free pod slots among those that the pod fits, or else why it fits none.
func choose(pod *corev1.Pod, capacities []*nodeCapacity) (*nodeCapacity, string) {
	var best *nodeCapacity
	refusals := map[string]int{}
	for _, r := range capacities {
		if why := r.refusal(pod); why != "" {
			refusals[why]++
		} else if best == nil || r.free.Pods().Cmp(*best.free.Pods()) > 0 {
			best = r
		}
	}
	if best != nil {
		return best, ""
	}
	var counts []string
	for _, why := range slices.Sorted(maps.Keys(refusals)) {
		counts = append(counts, fmt.Sprintf("%d %s", refusals[why], why))
	}
	return nil, fmt.Sprintf("0/%d nodes are available: %s.", len(capacities), strings.Join(counts, ", "))
}
