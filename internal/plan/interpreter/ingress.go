package interpreter

import (
	"cmp"
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type ingress struct{ defaultKind }

func (ingress) Dependencies(_ context.Context, template *unstructured.Unstructured) ([]Dependency, error) {
	spec, err := decode[networkingv1.IngressSpec](template, "spec")
	if err != nil {
		return nil, err
	}
	var all []Dependency
	for _, tls := range spec.TLS {
		all = append(all, Dependency{APIVersion: "v1", Kind: "Secret", Namespace: template.GetNamespace(), Name: tls.SecretName})
	}
	return NormalizeDependencies(all), nil
}

func (ingress) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return reflectAddresses(live)
}

func (ingress) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	if !hasAddress(live) {
		return Progressing("it waits for an address: check that the cluster has an ingress controller for its class"), nil
	}
	return Healthy, nil
}

func (ingress) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	s, err := newStatusSet[networkingv1.IngressStatus](in)
	if err != nil {
		return nil, err
	}
	var all []networkingv1.IngressLoadBalancerIngress
	for _, m := range s.members {
		all = append(all, m.status.LoadBalancer.Ingress...)
	}
	all = sortedSet(all, func(a, b networkingv1.IngressLoadBalancerIngress) int {
		return cmp.Or(cmp.Compare(a.IP, b.IP), cmp.Compare(a.Hostname, b.Hostname))
	})
	return encode(&networkingv1.IngressStatus{LoadBalancer: networkingv1.IngressLoadBalancerStatus{Ingress: all}}, nil)
}
