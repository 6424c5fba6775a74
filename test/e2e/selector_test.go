package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestOneSelectorTakesAChartWithItsHookAndItsCRDs(t *testing.T) {
	withEach(t, oneSelectorTakesAChart, helm4, helm3)
}

func oneSelectorTakesAChart(t *testing.T, e *env, h helm) {
	chart, group := e.chartWithCRDs("kiosk", "kiosk.example")
	policy := func(clusters string) string {
		return `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: kiosk},
  spec: {resourceSelectors: [{helmRelease: kiosk}], placement: {clusterAffinity: {clusterNames: [` + clusters + `]}}}}`
	}
	if warnings := e.fleet.apply(policy("member1, member2")).Stderr; strings.Count(warnings, "Warning:") != 1 {
		t.Errorf("the policy drew %q, want one warning", warnings)
	}
	e.fleet.kubectl("create", "configmap", "other")

	h.run(e.fleet, "install", "kiosk", chart, "--wait", "--timeout=120s")
	e.across("job/migrate-1", ".status.succeeded").Is("1 1 -")
	e.holders("crd/orders." + group).Is("member1 member2")
	e.fleet.skein("wait", "propagationpolicy/kiosk", "-n", e.ns, "--timeout=90s")
	e.member2.field("menus."+group+"/lunch", ".spec.revision").Is("1")
	e.holders("role/kiosk").Is("member1 member2")
	e.holders("configmap/other").Is("none")
	e.holders("secret/sh.helm.release.v1.kiosk.v1").Is("none")
	e.fleet.preview(policy("member1, member2, member3"), 1).Says("/lunch", "orders."+group)

	e.fleet.apply(`{apiVersion: fleet.skein.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: kiosk},
  spec: {resourceSelectors: [{helmRelease: kiosk}], stages: [{name: canary, clusters: {clusterNames: [member1]}}]}}`)
	e.fleet.skein("rollout", "status", "job/migrate-1", "-n", e.ns, "--timeout=90s")

	// The first hook outlives the record that lists it.
	for range 2 {
		h.run(e.fleet, "upgrade", "kiosk", chart, "--history-max=1", "--wait", "--timeout=120s")
	}
	e.fleet.try("kubectl", "get", "secret/sh.helm.release.v1.kiosk.v1").Refused("not found")
	e.member2.field("menus."+group+"/lunch", ".spec.revision").Becomes("3")
	e.fleet.explain("job/migrate-1").OK().Says("by Helm release")

	// An editor could not have named Roles.
	e.namespaceEditor().apply(policy("member1"))
	e.fleet.field("propagationpolicy/kiosk", ".status.claimedTemplates[*].kind").Becomes("Job Job Job Menu")
}

func TestPreviewShowsWhatAKustomizationWouldPrune(t *testing.T) {
	e := parallel(t)
	e.propagate("v1", "ConfigMap", to("member1"))
	dir := t.TempDir()
	kustomize := func(value string) {
		expect.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil,
			"labels: [{pairs: {app: %s}}]\nconfigMapGenerator: [{name: settings, literals: [colour=%s]}]\n", e.ns, value), 0o600))
	}
	preview := func(code int, flags ...string) expect.Result {
		t.Helper()
		r := e.fleet.try("skein", append([]string{"preview", "-n", e.ns, "-k", dir}, flags...)...)
		if r.Code != code {
			t.Fatalf("%s exited with %d, want %d:\n%s", r.Command, r.Code, code, r.Output())
		}
		return r
	}
	byLabel := []string{"--prune", "-l", "app=" + e.ns}
	bySet := []string{"--prune", "--applyset=set"}
	// kubectl prunes only what was applied.
	e.fleet.kubectl("create", "configmap", "created")
	e.fleet.kubectl("label", "configmap", "created", "app="+e.ns)

	kustomize("red")
	e.fleet.withEnv("KUBECTL_APPLYSET=true").kubectl(append([]string{"apply", "-n", e.ns, "-k", dir}, bySet...)...)
	e.fleet.skein("wait", "propagationpolicy/configmap", "-n", e.ns, "--timeout=90s")
	preview(0, bySet...).Omits("pruned")

	kustomize("blue")
	preview(1).Says("+  colour: blue").Omits("pruned", "colour: red")
	for _, flags := range [][]string{byLabel, bySet} {
		preview(1, flags...).Says("would be pruned", "-  colour: red", "+  colour: blue").Omits("/created")
	}
	preview(1, append(byLabel, "--prune-allowlist=core/v1/Secret")...).Omits("pruned")
	preview(2, "--prune").Says("exactly one of -l")
	preview(2, "-l", "app=other").Says("no object of the input")
}
