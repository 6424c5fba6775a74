package migrate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// activations lists the settings that do nothing in Karmada unless a feature gate or a flag is set, and that always act in Skein.
// Karmada's API does not show its flags, so they are listed whether or not they were acting there.
func (s *Source) activations() (found []Notice) {
	for _, key := range s.keys() {
		if !template.IsOwnGroup(key.Group) {
			continue
		}
		add := func(reason, cure string) { found = append(found, Notice{key, reason, cure}) }
		switch obj := s.Inventory[key]; key.Kind {
		case clusterKind.Kind:
			if cluster := s.clusters[key.Name]; cluster != nil && slices.ContainsFunc(cluster.Spec.Taints, evicts) {
				add("its NoExecute taint evicts the workloads that do not tolerate it", "remove the taint, or make it NoSchedule")
			}
		case "ClusterTaintPolicy":
			taints, _, _ := unstructured.NestedSlice(obj.Object, "spec", "taints")
			if slices.ContainsFunc(taints, func(taint any) bool {
				fields, _ := taint.(map[string]any)
				return fields["effect"] == string(corev1.TaintEffectNoExecute)
			}) {
				add("it adds a NoExecute taint, which evicts the workloads that do not tolerate it", "delete it, or make the taint NoSchedule")
			}
		case "FederatedResourceQuota":
			add("its overall limits keep workloads that would exceed them from being placed or scaled up", "raise spec.overall")
		case policyKind.Kind, "ClusterPropagationPolicy":
			if policy := s.policies[policyv1alpha1.PolicyReference{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}]; policy != nil {
				policyActivations(policy.GetSpec(), add)
			}
		}
	}
	return found
}

// evicts is false for a readiness taint, which is not carried.
func evicts(taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoExecute && !forReadiness(taint)
}

func policyActivations(spec *policyv1alpha1.PropagationSpec, add func(reason, cure string)) {
	if spec.Preemption == policyv1alpha1.PreemptAlways {
		add("with preemption Always, it takes the templates that it names from policies of lower priority", "set spec.preemption to Never")
	}
	if spec.Placement.WorkloadAffinity != nil {
		add("its workload affinity decides where its workloads may go", "remove spec.placement.workloadAffinity")
	}
	if spec.Failover != nil && spec.Failover.Application != nil {
		add("its application failover moves a workload that stays unhealthy", "remove spec.failover.application")
	}
}
