package interpreter

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

type service struct{ defaultKind }

func (service) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	spec, err := decode[corev1.ServiceSpec](obj, "spec")
	if err != nil {
		return err
	}
	if spec.ClusterIP != corev1.ClusterIPNone {
		drop(obj, inSpec, "clusterIP", "clusterIPs")
	}
	// Single-stack IPv4 is the fleet's default rather than the user's choice, and a member may have only IPv6.
	if slices.Equal(spec.IPFamilies, []corev1.IPFamily{corev1.IPv4Protocol}) {
		drop(obj, inSpec, "ipFamilies")
		if ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicySingleStack {
			drop(obj, inSpec, "ipFamilyPolicy")
		}
	}
	return nil
}

// Retain need not mention cluster IPs and node ports: a member keeps those that an apply omits.
func (service) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	if _, sent := mapAt(desired.Object, "spec")["healthCheckNodePort"]; !sent {
		return nil
	}
	return keep(desired, live, "spec", "healthCheckNodePort")
}

func (service) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return reflectAddresses(live)
}

func (service) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	if isLoadBalancer(live) && !hasAddress(live) {
		return Progressing("it waits for an address: check that the cluster has a load balancer controller"), nil
	}
	return Healthy, nil
}

func (service) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	if !isLoadBalancer(in.Template) {
		return nil, nil
	}
	s, err := newStatusSet[corev1.ServiceStatus](in)
	if err != nil {
		return nil, err
	}
	var all []corev1.LoadBalancerIngress
	for _, m := range s.members {
		all = append(all, m.status.LoadBalancer.Ingress...)
	}
	for i := range all {
		if all[i].IP != "" && all[i].IPMode == nil { // Older members leave out what the fleet would default.
			all[i].IPMode = new(corev1.LoadBalancerIPModeVIP)
		}
	}
	all = sortedSet(all, func(a, b corev1.LoadBalancerIngress) int {
		return cmp.Or(cmp.Compare(a.IP, b.IP), cmp.Compare(a.Hostname, b.Hostname))
	})
	return encode(&corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: all}}, nil)
}

func isLoadBalancer(obj *unstructured.Unstructured) bool {
	return textAt(obj.Object["spec"], "type") == string(corev1.ServiceTypeLoadBalancer)
}

func hasAddress(live *unstructured.Unstructured) bool {
	return len(listAt(live.Object, "status", "loadBalancer", "ingress")) > 0
}

func reflectAddresses(live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	if !hasAddress(live) {
		return nil, nil
	}
	return toRaw(pick(live, "loadBalancer"))
}
