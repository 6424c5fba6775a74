package promote

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/cli/apply"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestPromotionDisturbsNothingThatRuns(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), obj); err != nil {
			t.Fatal(err)
		}
		obj.SetNamespace("shop")
		return obj
	}
	const web = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {tls: [{secretName: key}]}}"
	const kept = "{apiVersion: v1, kind: Secret, metadata: {name: key, ownerReferences: [{kind: Certificate, name: key, controller: true}]}}"
	own := apply.PolicyName(parse(web))
	pinned := func(placement string) string {
		return "{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: " + own + "}, spec: {placement: {" + placement + "}}}"
	}
	bound := func(policy string) string {
		return `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
			metadata: {name: web-ingress, annotations: {` + policyv1alpha1.PropagationPolicyNameAnnotation + `: "` + policy + `"}},
			spec: {resource: {apiVersion: networking.k8s.io/v1, kind: Ingress, namespace: shop, name: web}, propagateDeps: true, clusters: [{name: a}]}}`
	}
	for name, c := range map[string]struct {
		fleet             []string
		clusters, refusal string
	}{
		"a first member":         {nil, "b", ""},
		"a second member":        {[]string{web, pinned("clusterAffinity: {clusterNames: [a]}"), bound(own)}, "a b", ""},
		"a pin to every cluster": {[]string{web, pinned(""), bound(own)}, "", ""},
		"another policy's claim": {[]string{web, bound("other")}, "", "PropagationPolicy other places"},
		"frozen copies":          {[]string{web, bound("")}, "", "frozen copies"},
		"a kept dependency":      {[]string{"{apiVersion: v1, kind: Secret, metadata: {name: key}}"}, "", "a controller in b keeps"},
	} {
		t.Run(name, func(t *testing.T) {
			clientWith := func(manifests ...string) client.Client {
				scheme := runtime.NewScheme()
				if err := (&runtime.SchemeBuilder{policyv1alpha1.AddToScheme, workv1alpha2.AddToScheme}).AddToScheme(scheme); err != nil {
					t.Fatal(err)
				}
				builder := fake.NewClientBuilder().WithScheme(scheme)
				for _, text := range manifests {
					builder.WithObjects(parse(text))
				}
				return builder.Build()
			}
			p := Promotion{
				Fleet:  apply.Fleet{Client: clientWith(c.fleet...), Report: func(string) {}},
				Member: clientWith(kept), Cluster: "b", Kinds: interpreter.NewRegistry(), Dependencies: true,
			}
			if err := p.Run(t.Context(), parse(web)); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Fatalf("got %v, want a refusal with %q", err, c.refusal)
			}
			var policy policyv1alpha1.PropagationPolicy
			if err := p.Fleet.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: own}, &policy); (err == nil) != (c.refusal == "") {
				t.Fatalf("reading the pin gave %v", err)
			}
			var clusters []string
			if affinity := policy.Spec.Placement.ClusterAffinity; affinity != nil {
				clusters = affinity.ClusterNames
			}
			if got := strings.Join(clusters, " "); got != c.clusters {
				t.Errorf("pinned to %q, want %q", got, c.clusters)
			}
		})
	}
}
