package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func overridePolicy(t *testing.T, spec string) *policyv1alpha1.OverridePolicy {
	t.Helper()
	return apitest.Default(t, apitest.Parse[policyv1alpha1.OverridePolicy](t, "metadata: {name: p, namespace: shop}, spec: {"+spec+"}"))
}

func rule(overriders string) string { return "overrideRules: [{overriders: {" + overriders + "}}]" }

func TestSoundOverridePoliciesAreAccepted(t *testing.T) {
	for _, spec := range []string{
		"",
		"targetCluster: {clusterNames: [a]}, overriders: {plaintext: [{path: /spec/replicas, operator: replace, value: 0}]}",
		"overriders: {}, " + rule(""),
		rule("plaintext: [{path: /metadata/labels/a.io~1name, operator: add, value: ''}, {path: /kindness, operator: remove}]"),
		rule("plaintext: [{path: /spec/template/metadata/name, operator: add, value: false}]"),
		rule("plaintext: [{path: /data/run.sh, operator: add, value: 'echo ${HOME}'}]"),
		rule("imageOverrider: [{component: Registry, operator: remove}, {component: Tag, operator: add, value: -rc}]"),
		rule("labelsOverrider: [{operator: remove, value: {a: 'not a value'}}], annotationsOverrider: [{operator: add, value: {A.io/b: 'c d'}}]"),
		rule("fieldOverrider: [{fieldPath: /data/a.yaml, yaml: [{subPath: /kind, operator: replace, value: A}]}]"),
		"expandVariables: true, " + rule("labelsOverrider: [{operator: add, value: {site: '${cluster.region}-${cluster.labels.a.io/b}'}}]"),
		"expandVariables: true, " + rule("plaintext: [{path: /data, operator: add, value: {'${key}': 'echo $${HOME}'}}]"),
	} {
		if errs := ValidateOverrider(overridePolicy(t, spec)); len(errs) > 0 {
			t.Errorf("%s: %v", spec, errs)
		}
	}
}

func TestABadOverriderIsRefusedAtItsField(t *testing.T) {
	for _, tc := range []struct{ path, overriders string }{
		{"plaintext[0].path", "plaintext: [{operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: spec.replicas, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /a~2, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /a~, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /apiVersion, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /kind, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /metadata, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /metadata/name, operator: remove}]"},
		{"plaintext[0].path", "plaintext: [{path: /metadata/namespace, operator: add, value: kube-system}]"},
		{"plaintext[0].operator", "plaintext: [{path: /a, operator: copy}]"},
		{"envOverrider[0].value", "envOverrider: [{operator: add, value: {'A=B': c}}]"},
		{"envOverrider[0].operator", "envOverrider: [{operator: set, value: {A: b}}]"},
		{"plaintext[0].value[a][1]", "plaintext: [{path: /a, operator: add, value: {a: [1, '${cluster.planet}']}}]"},
		{"imageOverrider[0].component", "imageOverrider: [{component: tag, operator: remove}]"},
		{"imageOverrider[0].value", "imageOverrider: [{component: Tag, operator: replace}]"},
		{"imageOverrider[0].value", "imageOverrider: [{component: Tag, operator: replace, value: '${cluster.name'}]"},
		{"imageOverrider[0].predicate.path", "imageOverrider: [{predicate: {path: /metadata/name}, component: Tag, operator: remove}]"},
		{"commandOverrider[0].containerName", "commandOverrider: [{operator: add}]"},
		{"argsOverrider[0].operator", "argsOverrider: [{containerName: a, operator: replace}]"},
		{"argsOverrider[0].value[0]", "argsOverrider: [{containerName: a, operator: add, value: ['${HOME}']}]"},
		{"labelsOverrider[0].value", "labelsOverrider: [{operator: add}]"},
		{"labelsOverrider[0].value[a]", "labelsOverrider: [{operator: add, value: {a: 'b c'}}]"},
		{"annotationsOverrider[0].value", "annotationsOverrider: [{operator: add, value: {'a b': c}}]"},
		{"annotationsOverrider[0].value[a]", "annotationsOverrider: [{operator: add, value: {a: '${}'}}]"},
		{"fieldOverrider[0]", "fieldOverrider: [{fieldPath: /a}]"},
		{"fieldOverrider[0].fieldPath", "fieldOverrider: [{fieldPath: a, json: [{subPath: /b, operator: remove}]}]"},
		{"fieldOverrider[0].yaml[0].subPath", "fieldOverrider: [{fieldPath: /a, yaml: [{subPath: b, operator: remove}]}]"},
		{"fieldOverrider[0].json[0].operator", "fieldOverrider: [{fieldPath: /a, json: [{subPath: /b, operator: move}]}]"},
		{"fieldOverrider[0].yaml", "fieldOverrider: [{fieldPath: /a, json: [{subPath: /b, operator: remove}], yaml: [{subPath: /c, operator: remove}]}]"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			const on = "expandVariables: true, "
			apitest.WantErrors(t, ValidateOverrider(overridePolicy(t, on+rule(tc.overriders))), "spec.overrideRules[0].overriders."+tc.path)
			apitest.WantErrors(t, ValidateOverrider(overridePolicy(t, on+"overriders: {"+tc.overriders+"}")), "spec.overriders."+tc.path)
		})
	}
}

func TestABadOverridePolicyIsRefusedAtItsField(t *testing.T) {
	for _, tc := range []struct{ path, spec string }{
		{"resourceSelectors[0].namespace", "resourceSelectors: [{apiVersion: v1, kind: A, namespace: bank}]"},
		{"targetCluster", "targetCluster: {}, " + rule("")},
		{"overriders", "overriders: {imageOverrider: [{component: Tag, operator: remove}]}, " + rule("")},
		{"overrideRules[0].targetCluster.expression", "overrideRules: [{targetCluster: {expression: '('}}]"},
		{"overrideRules[0].overriders.labelsOverrider[0].value[a]", rule("labelsOverrider: [{operator: add, value: {a: '${cluster.name}'}}]")},
		{"overrideRules", "overrideRules: [" + strings.Repeat("{},", MaxOverrideRules+1) + "]"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			apitest.WantErrors(t, ValidateOverrider(overridePolicy(t, tc.spec)), "spec."+tc.path)
		})
	}
}

func TestAnErrorDoesNotQuoteAPatchValue(t *testing.T) {
	errs := ValidateOverrider(overridePolicy(t, "expandVariables: true, "+rule("plaintext: [{path: /a, operator: add, value: 'hunter${2'}]")))
	if len(errs) != 1 || strings.Contains(errs[0].Error(), "hunter") {
		t.Errorf("got %v, want one error without the value", errs)
	}
}

func TestTheTopLevelFormDrawsWarnings(t *testing.T) {
	const overriders = "plaintext: [{path: /a, operator: remove}]"
	got := warnedFields(OverriderWarnings(overridePolicy(t, "targetCluster: {}, overriders: {"+overriders+"}")))
	if want := []string{"spec.targetCluster", "spec.overriders"}; !slices.Equal(got, want) {
		t.Errorf("warned of %v, want %v", got, want)
	}
	if got := OverriderWarnings(overridePolicy(t, rule(overriders))); got != nil {
		t.Errorf("a policy with rules drew %v", got)
	}
}

func TestAPatchThatWritesNullIsStoredWithAWarning(t *testing.T) {
	policy := overridePolicy(t, rule(`plaintext: [{path: /a, operator: remove}, {path: /a, operator: add, value: null}],
		fieldOverrider: [{fieldPath: /data/a, json: [{subPath: /a, operator: replace}]}]`))
	const under = "spec.overrideRules[0].overriders."
	want := []string{under + "plaintext[1].value", under + "fieldOverrider[0].json[0].value"}
	if errs, got := ValidateOverrider(policy), warnedFields(OverriderWarnings(policy)); len(errs) > 0 || !slices.Equal(got, want) {
		t.Errorf("got the errors %v and warnings of %v, want only warnings of %v", errs, got, want)
	}
}
