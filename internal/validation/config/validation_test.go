package config

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

// refuses checks that a document is valid, and that each edit to it is refused with those words.
func refuses[T any](t *testing.T, validate func(*T) field.ErrorList, document string, edits [][3]string) {
	t.Helper()
	problems := func(document string) field.ErrorList {
		var obj T
		if err := yaml.UnmarshalStrict([]byte(document), &obj); err != nil {
			t.Fatal(err)
		}
		return validate(&obj)
	}
	if errs := problems(document); len(errs) > 0 {
		t.Fatal(errs)
	}
	for _, edit := range edits {
		errs := problems(strings.Replace(document, edit[0], edit[1], 1))
		if len(errs) == 0 || !strings.Contains(errs.ToAggregate().Error(), edit[2]) {
			t.Errorf("with %.40q: got %v, want %q", edit[1], errs, edit[2])
		}
	}
}

func TestACustomizationNeedsATargetAndScriptsThatCompile(t *testing.T) {
	refuses[configv1alpha1.ResourceInterpreterCustomization](t, ValidateCustomization, `
metadata: {name: herds}
spec:
  target: {apiVersion: farm.example/v1, kind: Herd}
  customizations: {retention: {luaScript: "function Retain(a) return a end"}}`, [][3]string{
		{"kind: Herd", "kind: ''", "spec.target.kind"},
		{" end", "", "retention.luaScript: Invalid value: the Lua does not compile"},
		{"function Retain(a) return a end", " ", "define the Lua function Retain"},
		{" end", " end --" + strings.Repeat("x", 64<<10), "at most 65536"},
	})
}

func TestAWebhookNeedsAnHTTPSAddressAndClearRules(t *testing.T) {
	const address = `url: "https://hook.example/a"`
	refuses[configv1alpha1.ResourceInterpreterWebhookConfiguration](t, ValidateWebhookConfiguration, `
metadata: {name: farm}
webhooks:
  - name: herds.farm.example
    clientConfig: {`+address+`}
    timeoutSeconds: 3
    interpreterContextVersions: [v1alpha1]
    rules: [{operations: [Retain], apiGroups: [""], apiVersions: ["*"], kinds: [Herd]}]`, [][3]string{
		{"https:", "http:", "clientConfig.url"},
		{"//hook", "//me:secret@hook", "no user"},
		{address, "", "exactly one of url and service"},
		{address, "service: {name: a, namespace: b, port: 0}", "service.port"},
		{address, address + ", caBundle: eA==", "PEM"},
		{"timeoutSeconds: 3", "timeoutSeconds: 31", "between 1 and 30"},
		{"[v1alpha1]", "[v2]", "must include v1alpha1"},
		{"[Retain]", "[Keep]", "operations[0]"},
		{"[Herd]", "[]", "kinds: Required"},
		{"[Herd]", `[Herd, "*"]`, "list nothing beside it"},
	})
}
