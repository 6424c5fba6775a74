package claim

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestWhatIsClaimedOnlyByNameOrByOptingIn(t *testing.T) {
	const (
		name       = "name: sh.helm.release.v1.a.v1"
		secrets    = "apiVersion: v1, kind: Secret"
		deployment = "apiVersion: apps/v1, kind: Deployment"
	)
	record := func(kind string) *unstructured.Unstructured {
		return objectOf("v1, kind: "+kind, name+", namespace: shop, labels: {owner: helm}")
	}
	role := template.FromHost(objectOf(clusterRole, "name: r"))
	for about, c := range map[string]struct {
		selector string
		obj      *unstructured.Unstructured
		want     bool
	}{
		"a record, by kind":                    {secrets, record("Secret"), false},
		"a record, by labels":                  {secrets + ", labelSelector: {matchLabels: {owner: helm}}", record("Secret"), false},
		"a record in a ConfigMap":              {"apiVersion: v1, kind: ConfigMap", record("ConfigMap"), false},
		"a record on the host":                 {secrets + ", hostObjects: true", template.FromHost(record("Secret")), false},
		"a record, by name":                    {secrets + ", " + name, record("Secret"), true},
		"a Secret with Helm's label":           {secrets, objectOf("v1, kind: Secret", "name: a, namespace: shop, labels: {owner: helm}"), true},
		"the host's ClusterRole, by kind":      {"apiVersion: " + clusterRole, role, false},
		"the host's ClusterRole, by name":      {"apiVersion: " + clusterRole + ", name: r", role, true},
		"a dedicated host's ClusterRole":       {"apiVersion: " + clusterRole, template.FromDedicatedHost(role), true},
		"a dedicated host's, in a namespace":   {deployment + ", namespace: shop", template.FromDedicatedHost(web), true},
		"a dedicated host's, in any namespace": {deployment, template.FromDedicatedHost(web), false},
	} {
		index := NewIndex(fixture.Fields[policyv1alpha1.ClusterPropagationPolicy]("metadata: {name: p}, spec: {resourceSelectors: [{" + c.selector + "}]}"))
		d := index.Decide(c.obj, policyv1alpha1.PolicyReference{}, template.IsFromHost(c.obj))
		if matching := len(index.Matching(c.obj)) > 0; (d.Owner != nil) != c.want || matching != c.want {
			t.Errorf("%s: %s; matching is %t, want %t", about, d.Why, matching, c.want)
		}
	}
}

func TestAHostObjectGoesAlongOnlyWithConsent(t *testing.T) {
	secret := template.FromHost(objectOf("v1, kind: Secret", "name: key, namespace: shop"))
	for about, c := range map[string]struct {
		policy                        policyv1alpha1.Propagator
		obj                           *unstructured.Unstructured
		workloadOnHost, claimed, want bool
	}{
		"a mere reference":                {policy: policy("shop/p", "", "name: web"), obj: secret},
		"the workload's selector opts in": {policy: policy("p", "", "hostObjects: true"), obj: secret, want: true},
		"another workload's does":         {policy: policy("shop/p", "", "", "name: db, hostObjects: true"), obj: secret},
		"it has a policy of its own":      {policy: policy("shop/p", "", ""), obj: secret, claimed: true, want: true},
		"the same, for all namespaces":    {policy: policy("p", "", ""), obj: secret, claimed: true},
		"the workload is the host's too":  {policy: policy("shop/p", "", "name: web"), obj: secret, workloadOnHost: true, want: true},
		"the host is dedicated":           {policy: policy("shop/p", "", ""), obj: template.FromDedicatedHost(secret), want: true},
	} {
		if got := Brings(c.policy, template.KeyOf(web), c.workloadOnHost, c.obj, c.claimed); got != c.want {
			t.Errorf("%s: got %t", about, got)
		}
	}
}
