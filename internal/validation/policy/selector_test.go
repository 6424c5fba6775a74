package policy

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/testing/fixture"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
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
		`apiVersion: v1, kind: Secret, hostObjects: true`:   "",
		`apiVersion: v1, kind: "*", hostObjects: true`:      "hostObjects",
		`helmRelease: shop, hostObjects: true`:              "hostObjects",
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

func TestOnlyAPropagationPolicyOptsInToHostObjects(t *testing.T) {
	const fields = "metadata: {name: p}, spec: {resourceSelectors: [{apiVersion: v1, kind: Secret, hostObjects: true}]}"
	rollout := fixture.Fields[fleetv1alpha1.ClusterRolloutPolicy](fields)
	scheme.Scheme.Default(rollout)
	for _, errs := range []field.ErrorList{
		ValidateOverrider(fixture.Fields[policyv1alpha1.ClusterOverridePolicy](fields)),
		ValidateRollout(rollout),
	} {
		if !strings.Contains(fmt.Sprint(errs), "spec.resourceSelectors[0].hostObjects: Forbidden") {
			t.Errorf("got %v", errs)
		}
	}
}

func TestTheRefusalOfAnOverrideQuotesNoValue(t *testing.T) {
	errs := ValidateOverrider(fixture.Fields[policyv1alpha1.ClusterOverridePolicy](`metadata: {name: p}, spec: {expandVariables: true, overriders: {
		labelsOverrider: [{operator: add, value: {a: "hunter2!"}}], plaintext: [{path: /data/a, operator: add, value: "${hunter2}"}]}}`))
	if len(errs) != 2 || strings.Contains(errs.ToAggregate().Error(), "hunter2") {
		t.Errorf("got %v", errs)
	}
}
