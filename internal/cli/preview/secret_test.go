package preview

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestASecretsDiffShowsWhichKeysChangedAndNoValue(t *testing.T) {
	secret := func(fields string) *unstructured.Unstructured {
		if fields == "" {
			return nil
		}
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: Secret, "+fields+"}"), obj); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	for _, tc := range []struct{ before, after, want string }{
		{"data: {same: hunter1}", "data: {same: hunter1}", ""},
		{"data: {same: hunter1, key: hunter2}", "data: {same: hunter1, key: hunter3}", "-  key: '*** (before)'|+  key: '*** (after)'"},
		{"data: {old: hunter1}", "data: {new: hunter1}", "-  old: '***'|+  new: '***'"},
		{"", "stringData: {key: hunter1}", "+apiVersion: v1|+kind: Secret|+stringData:|+  key: '***'"},
		{"data: {key: hunter1}", "", "-apiVersion: v1|-data:|-  key: '***'|-kind: Secret"},
		{"data: {key: hunter1}", "data: [hunter2]", "-data:|-  key: '***'|+data: '*** (after)'"},
		{"metadata: {annotations: {saved: hunter1}}", "metadata: {annotations: {saved: hunter2}}", "-    saved: '*** (before)'|+    saved: '*** (after)'"},
		{"metadata: {labels: {tier: a}}", "metadata: {labels: {tier: b}}", "-    tier: a|+    tier: b"},
	} {
		text, err := Diff("live/s", "preview/s", secret(tc.before), secret(tc.after))
		var changed []string
		for line := range strings.Lines(text) {
			if strings.ContainsAny(line[:1], "+-") && !strings.HasSuffix(line, "/s\n") {
				changed = append(changed, strings.TrimSuffix(line, "\n"))
			}
		}
		if err != nil || strings.Join(changed, "|") != tc.want || strings.Contains(text, "hunter") {
			t.Errorf("%s to %s: got %v and\n%s", tc.before, tc.after, err, text)
		}
	}
}
