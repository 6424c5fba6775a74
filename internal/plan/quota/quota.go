// Package quota is the arithmetic of FederatedResourceQuotas: what a limit's name means, and
// whether a demand fits. It is pure, and imports no client.
package quota

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// The limits of a ResourceQuota whose names have no slash, apart from requests.
var (
	objects = []corev1.ResourceName{
		corev1.ResourcePods, corev1.ResourceServices, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers, corev1.ResourceQuotas,
		corev1.ResourceReplicationControllers, corev1.ResourceSecrets, corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
	}
	others = []corev1.ResourceName{
		corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory, corev1.ResourceLimitsEphemeralStorage, corev1.ResourceRequestsStorage,
	}
)

// Known reports whether a ResourceQuota accepts a limit of that name.
func Known(limit corev1.ResourceName) bool {
	_, requested := Request(limit)
	return requested || Counted(limit) || slices.Contains(others, limit) || strings.Contains(string(limit), "/")
}

// Counted reports whether a limit is on a number of objects.
func Counted(limit corev1.ResourceName) bool {
	return slices.Contains(objects, limit) || strings.HasPrefix(string(limit), "count/")
}

// Request returns what a limit counts of a workload: one of its pods' requests, or the pods
// themselves. It reports false for a limit on anything else.
func Request(limit corev1.ResourceName) (corev1.ResourceName, bool) {
	if limit == corev1.ResourcePods || limit == "count/pods" {
		return corev1.ResourcePods, true
	}
	text := strings.TrimPrefix(string(limit), corev1.DefaultResourceRequestsPrefix)
	name := corev1.ResourceName(text)
	extended := strings.Contains(text, "/") && !strings.Contains(text, ".k8s.io/") && !strings.HasPrefix(text, "limits.") && !Counted(name)
	return name, extended || strings.HasPrefix(text, corev1.ResourceHugePagesPrefix) ||
		name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
}

// AtScheduling reports whether Skein enforces a quota when it schedules.
// A quota with staticAssignments is enforced by the members instead.
func AtScheduling(q *policyv1alpha1.FederatedResourceQuota) bool {
	return len(q.Spec.StaticAssignments) == 0
}

// Add adds amounts, multiplied by times, to total.
func Add(total, amounts corev1.ResourceList, times int64) {
	for name, amount := range amounts {
		amount = amount.DeepCopy()
		amount.Mul(times) // on overflow, a Quantity switches to arbitrary precision
		amount.Add(total[name])
		total[name] = amount
	}
}

// Used returns how much of each of a quota's limits the requests take, keyed by the limit's name.
func Used(q *policyv1alpha1.FederatedResourceQuota, requests corev1.ResourceList) corev1.ResourceList {
	used := corev1.ResourceList{}
	for limit := range q.Spec.Overall {
		if name, counted := Request(limit); counted {
			used[limit] = requests[name].DeepCopy()
		}
	}
	return used
}

// Change is the total requests of one workload, before and after a change.
type Change struct {
	Before, After corev1.ResourceList
}

// Increases returns, sorted, the quota's limits of which the change uses more than before. Only those can refuse the change, so
// a namespace that is over its quota can always shrink.
func (c Change) Increases(q *policyv1alpha1.FederatedResourceQuota) (limits []corev1.ResourceName) {
	if !AtScheduling(q) {
		return nil
	}
	before, after := Used(q, c.Before), Used(q, c.After)
	for _, limit := range slices.Sorted(maps.Keys(after)) {
		if amount := after[limit]; amount.Cmp(before[limit]) > 0 {
			limits = append(limits, limit)
		}
	}
	return limits
}

// Excess describes each limit that the change would break, given what the other workloads request.
func (c Change) Excess(q *policyv1alpha1.FederatedResourceQuota, rest corev1.ResourceList) (problems []string) {
	needs, taken := Used(q, c.After), Used(q, rest)
	for _, limit := range c.Increases(q) {
		need, used, hard := needs[limit], taken[limit], q.Spec.Overall[limit].DeepCopy()
		total := need.DeepCopy()
		total.Add(used)
		if total.Cmp(hard) > 0 {
			problems = append(problems, fmt.Sprintf("it needs %s=%s, and other workloads use %s of the %s that FederatedResourceQuota %s allows",
				limit, &need, &used, &hard, q.Name))
		}
	}
	return problems
}
