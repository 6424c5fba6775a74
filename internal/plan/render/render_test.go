package render

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestCopyLosesWhatTheServerSetAndGainsTheMarks(t *testing.T) {
	in := input(object(t, `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  uid: template-uid
  generation: 7
  resourceVersion: "9"
  creationTimestamp: "2026-01-01T00:00:00Z"
  finalizers: [example.com/hold]
  ownerReferences: [{name: owner}]
  managedFields: [{manager: kubectl}]
  labels: {app: web, fleet.skein.dev/template: "true"}
  annotations: {note: kept, kubectl.kubernetes.io/last-applied-configuration: "{}", deployment.kubernetes.io/revision: "2"}
spec: {replicas: 4}
status: {replicas: 4}`))
	in.Shares = []workv1alpha2.TargetCluster{{Name: "east", Replicas: 1}, {Name: "west", Replicas: 3}}
	out, err := Render(t.Context(), in)
	must(t, err)
	equal(t, object(t, `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {app: web, karmada.io/managed: "true", fleet.skein.dev/fleet: fleet-uid}
  annotations:
    note: kept
    work.karmada.io/name: web-1
    work.karmada.io/namespace: karmada-es-east
    resourcetemplate.karmada.io/uid: template-uid
    resourcetemplate.karmada.io/generation: "7"
spec: {replicas: 1}`), out.Object)
	equal(t, map[string]string{}, out.WorkAnnotations())
}

func TestOverridesComeAfterReplicasAndBeforeTheMarks(t *testing.T) {
	in := input(object(t, web), policy(t, "shop", "local", `overriders: {
		labelsOverrider: [{operator: add, value: {fleet.skein.dev/fleet: forged, fleet.skein.dev/template: "true"}}],
		plaintext: [{path: /spec/replicas, operator: replace, value: 9}, {path: /metadata/annotations, operator: remove}]}`))
	in.Shares = []workv1alpha2.TargetCluster{{Name: "east", Replicas: 1}}
	out, err := Render(t.Context(), in)
	must(t, err)
	equal[any](t, int64(9), at(out.Object, "/spec/replicas"))
	equal(t, map[string]string{"app.kubernetes.io/name": "web", "karmada.io/managed": "true", "fleet.skein.dev/fleet": "fleet-uid"}, out.Object.GetLabels())
	equal(t, "web-1", out.Object.GetAnnotations()["work.karmada.io/name"])
}

func TestPoliciesApplyByScopeThenClosenessThenName(t *testing.T) {
	adds := func(namespace, name, selector, suffix string) policyv1alpha1.Overrider {
		if selector != "" {
			selector = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, " + selector + "}], "
		}
		return policy(t, namespace, name, selector+"overrideRules: [{overriders: {imageOverrider: [{component: Tag, operator: add, value: '"+suffix+"'}]}}]")
	}
	out, err := Render(t.Context(), input(object(t, web),
		adds("shop", "a", "name: web", "5"),
		adds("shop", "b", "labelSelector: {matchLabels: {app.kubernetes.io/name: web}}", "4"),
		adds("shop", "d", "", "3"),
		adds("shop", "c", "namespace: shop", "2"),
		adds("", "z", "name: web", "1"),
		adds("shop", "other-name", "name: db", "x"),
		adds("bank", "other-namespace", "", "x"),
	))
	must(t, err)
	equal[any](t, "r.example/app:v12345", at(out.Object, "/spec/template/spec/containers/0/image"))
}

func TestOnlyRulesForTheClusterApplyAndAreRecordedWithoutValues(t *testing.T) {
	const label = "overriders: {labelsOverrider: [{operator: add, value: {%s: hush}}]}"
	out, err := Render(t.Context(), input(object(t, web),
		policy(t, "", "old-form", "targetCluster: {clusterNames: [east]}, "+fmt.Sprintf(label, "a")),
		policy(t, "", "elsewhere", "targetCluster: {exclude: [east]}, "+fmt.Sprintf(label, "b")),
		policy(t, "", "empty", ""),
		policy(t, "shop", "rules", fmt.Sprintf("overrideRules: [{targetCluster: {clusterNames: [west]}, "+label+"}, {"+label+"}]", "c", "d")),
	))
	must(t, err)
	labels := out.Object.GetLabels()
	equal(t, []string{"hush", "", "", "hush"}, []string{labels["a"], labels["b"], labels["c"], labels["d"]})
	equal(t, map[string]string{
		"policy.karmada.io/applied-cluster-overrides": `[{"policyName":"old-form","rules":[0]}]`,
		"policy.karmada.io/applied-overrides":         `[{"policyNamespace":"shop","policyName":"rules","rules":[1]}]`,
	}, out.WorkAnnotations())
}

func TestNamespacedPolicyChangesRightsOnlyIfItsAuthorCould(t *testing.T) {
	trusted, untrusted, clusterWide := policy(t, "shop", "trusted", ""), policy(t, "shop", "untrusted", ""), policy(t, "", "all", "")
	trusted.SetAnnotations(map[string]string{fleetv1alpha1.MayOverrideAnnotation: "LimitRange,Role.rbac.authorization.k8s.io"})
	untrusted.SetAnnotations(map[string]string{fleetv1alpha1.MayOverrideAnnotation: "RoleBinding.rbac.authorization.k8s.io"})
	role := object(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: shop}}")

	selected, skipped := Select(role, []policyv1alpha1.Overrider{trusted, untrusted, clusterWide})
	equal(t, []policyv1alpha1.Overrider{clusterWide, trusted}, selected)
	if len(skipped) != 1 || !strings.Contains(skipped[0].Reason, "OverridePolicy shop/untrusted") {
		t.Fatalf("skipped %v", skipped)
	}
}

func TestNamespacedPolicyNeverReachesAClusterScopedTemplate(t *testing.T) {
	selected, _ := Select(object(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"), []policyv1alpha1.Overrider{policy(t, "shop", "all", "")})
	equal(t, nil, selected)
}

func TestNoOverrideChangesTheInputOrTheIdentity(t *testing.T) {
	paths := []string{
		"/apiVersion", "/apiversion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace", "/metadata/labels", "/metadata/labels/a",
		"/metadata/annotations", "/spec", "/spec/a", "/spec/a/0", "/spec/template/spec", "/spec/template/spec/containers/0",
		"/spec/template/spec/containers/-", "/spec/template/spec/containers/0/args", "/spec/template/spec/containers/0/args/1",
	}
	values := []string{"x", "1", "null", "[[1], {a: b}]", "{name: app, image: app, args: [{}]}", "{name: web, namespace: shop}", "'${cluster.name}'"}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		var rules []string
		for range rapid.IntRange(1, 4).Draw(t, "rules") {
			op := pick("add", "remove", "replace")
			rules = append(rules, "{overriders: {"+pick(
				fmt.Sprintf("plaintext: [{path: %s, operator: %s, value: %s}]", pick(paths...), op, pick(values...)),
				fmt.Sprintf("imageOverrider: [{predicate: {path: %s}, component: Tag, operator: %s, value: x}]", pick(paths...), op),
				fmt.Sprintf("imageOverrider: [{component: Tag, operator: %s, value: x}]", op),
				fmt.Sprintf("argsOverrider: [{containerName: app, operator: %s, value: [-v]}]", op),
				fmt.Sprintf("labelsOverrider: [{operator: %s, value: {app.kubernetes.io/name: x}}]", op),
			)+"}}")
		}
		fresh := func() Input {
			in := input(object(t, web), policy(t, "shop", "local", "expandVariables: true, overrideRules: ["+strings.Join(rules, ", ")+"]"))
			in.Kind, in.Shares = nil, []workv1alpha2.TargetCluster{{Name: "east", Replicas: 1}}
			return in
		}
		in := fresh()
		in.Kind = input(in.Template).Kind
		if out, err := Render(t.Context(), in); err == nil {
			equal(t, true, identityOf(out.Object) == identityOf(in.Template))
			scribble(out.Object.Object)
		}
		in.Kind = nil
		equal(t, fresh(), in)
	})
}

// scribble overwrites all that can be reached from node, which shows any memory that it shares.
func scribble(node any) {
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			scribble(value)
			node[key] = nil
		}
	case []any:
		for i, item := range node {
			scribble(item)
			node[i] = nil
		}
	}
}

func TestRevisionFollowsOnlyWhatTravels(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: key, resourceVersion: '1'}, data: {a: eA==}}"
	for _, tt := range []struct {
		template string
		path     []string
		changes  bool
	}{
		{web, []string{"spec", "replicas"}, true},
		{web, []string{"metadata", "labels", "a"}, true},
		{web, []string{"metadata", "annotations", "a"}, true},
		{web, []string{"metadata", "uid"}, true}, // Another object of the same name.
		{web, []string{"status", "replicas"}, false},
		{web, []string{"metadata", "resourceVersion"}, false},
		{web, []string{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}, false},
		{secret, []string{"metadata", "resourceVersion"}, true},
		{secret, []string{"data", "a"}, false}, // It must give nothing away about the data.
	} {
		before, after := object(t, tt.template), object(t, tt.template)
		must(t, unstructured.SetNestedField(after.Object, "2", tt.path...))
		if changed := Revision(before) != Revision(after); changed != tt.changes {
			t.Errorf("%s %v: changed is %v", before.GetKind(), tt.path, changed)
		}
	}
}

func BenchmarkRender(b *testing.B) {
	for name, overriders := range map[string]string{
		"plain": "",
		"overridden": `imageOverrider: [{component: Registry, operator: replace, value: mirror.example}],
			labelsOverrider: [{operator: add, value: {site: east}}], plaintext: [{path: /spec/minReadySeconds, operator: add, value: 5}]`,
	} {
		b.Run(name, func(b *testing.B) {
			in := input(object(b, web), policy(b, "shop", "local", "overriders: {"+overriders+"}"))
			b.ReportAllocs()
			for b.Loop() {
				_, err := Render(b.Context(), in)
				must(b, err)
			}
		})
	}
}
