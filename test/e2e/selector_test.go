package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	if warnings := e.fleet.apply(policy("member1, member2")).stderr; strings.Count(warnings, "Warning:") != 1 {
		t.Errorf("the policy drew %q, want one warning", warnings)
	}
	e.fleet.kubectl("create", "configmap", "other")

	h.run(e.fleet, "install", "kiosk", chart, "--wait", "--timeout=120s")
	e.across("job/migrate-1", ".status.succeeded").is("1 1 -")
	e.holders("crd/orders." + group).is("member1 member2")
	e.fleet.skein("wait", "propagationpolicy/kiosk", "-n", e.ns, "--timeout=90s")
	e.member2.field("menus."+group+"/lunch", ".spec.revision").is("1")
	e.holders("role/kiosk").is("member1 member2")
	e.holders("configmap/other").is("none")
	e.holders("secret/sh.helm.release.v1.kiosk.v1").is("none")
	e.fleet.preview(policy("member1, member2, member3"), 1).says("/lunch", "orders."+group)

	e.fleet.apply(`{apiVersion: fleet.skein.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: kiosk},
  spec: {resourceSelectors: [{helmRelease: kiosk}], stages: [{name: canary, clusters: {clusterNames: [member1]}}]}}`)
	e.fleet.skein("rollout", "status", "job/migrate-1", "-n", e.ns, "--timeout=90s")

	// The first hook outlives the record that lists it.
	for range 2 {
		h.run(e.fleet, "upgrade", "kiosk", chart, "--history-max=1", "--wait", "--timeout=120s")
	}
	e.fleet.try("kubectl", "get", "secret/sh.helm.release.v1.kiosk.v1").refused("not found")
	e.member2.field("menus."+group+"/lunch", ".spec.revision").becomes("3")
	e.fleet.explain("job/migrate-1").ok().says("by Helm release")

	// An editor could not have named Roles.
	e.namespaceEditor().apply(policy("member1"))
	e.fleet.field("propagationpolicy/kiosk", ".status.claimedTemplates[*].kind").becomes("Job Job Job Menu")
}

func TestPreviewShowsWhatAKustomizationWouldPrune(t *testing.T) {
	e := parallel(t)
	e.propagate("v1", "ConfigMap", to("member1"))
	dir := t.TempDir()
	kustomize := func(value string) {
		must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil,
			"labels: [{pairs: {app: %s}}]\nconfigMapGenerator: [{name: settings, literals: [colour=%s]}]\n", e.ns, value), 0o600))
	}
	preview := func(code int, flags ...string) result {
		t.Helper()
		r := e.fleet.try("skein", append([]string{"preview", "-n", e.ns, "-k", dir}, flags...)...)
		if r.code != code {
			t.Fatalf("%s exited with %d, want %d:\n%s", r.command, r.code, code, r.output())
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
	preview(0, bySet...).omits("pruned")

	kustomize("blue")
	preview(1).says("+  colour: blue").omits("pruned", "colour: red")
	for _, flags := range [][]string{byLabel, bySet} {
		preview(1, flags...).says("would be pruned", "-  colour: red", "+  colour: blue").omits("/created")
	}
	preview(1, append(byLabel, "--prune-allowlist=core/v1/Secret")...).omits("pruned")
	preview(2, "--prune").says("exactly one of -l")
	preview(2, "-l", "app=other").says("no object of the input")
}
