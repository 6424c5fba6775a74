package policy

import (
	"strings"
	"testing"
)

func TestWildcardsReleasesAndExclusionsAreValidated(t *testing.T) {
	for selector, want := range map[string]string{
		`apiVersion: "*", kind: "*"`:                              "",
		`apiVersion: apps/v1, kind: "*"`:                          "",
		`helmRelease: shop, exclude: [{kind: Secret}, {name: a}]`: "",
		`kind: "*"`:                                         "apiVersion",
		`apiVersion: "*"`:                                   "kind",
		`apiVersion: apps/*, kind: "*"`:                     "apiVersion",
		`apiVersion: v1, kind: Config*`:                     "kind",
		`helmRelease: My_Shop`:                              "helmRelease",
		`helmRelease: ` + strings.Repeat("a", 54):           "helmRelease",
		`helmRelease: shop, exclude: [{labelSelector: {}}]`: "exclude[0]",
		`helmRelease: shop, exclude: [{name: test-*}]`:      "exclude[0].name",
	} {
		var fields []string
		for _, err := range ValidatePropagator(propagationPolicy(t, "resourceSelectors: [{"+selector+"}]")) {
			fields = append(fields, strings.TrimPrefix(err.Field, "spec.resourceSelectors[0]."))
		}
		if got := strings.Join(fields, " "); got != want {
			t.Errorf("{%s} is refused for %q, want %q", selector, got, want)
		}
	}
	errs := ValidatePropagator(propagationPolicy(t, `preemption: Always, resourceSelectors: [{apiVersion: "*", kind: "*", name: web}]`))
	if len(errs) != 1 || errs[0].Field != "spec.resourceSelectors[0].kind" {
		t.Errorf("A wildcard that preempts drew %v", errs)
	}
}
