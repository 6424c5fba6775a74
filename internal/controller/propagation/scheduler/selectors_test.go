package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/helmtest"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestOneSelectorTakesManyKinds(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Member{Name: "a"}, hubtest.Member{Name: "b"})
	const (
		every   = `apiVersion: "*", kind: "*"`
		name    = "{.metadata.name}"
		claimed = "{.status.claimedTemplates[*].name}"
	)
	hook := func(name string) string { return manifest.ConfigMap(name+", "+helmtest.Hook, "v: first") }
	override := func(selector string) string {
		return manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "stamp", "spec: {resourceSelectors: [{"+selector+
			"}], overrideRules: [{overriders: {labelsOverrider: [{operator: add, value: {stamp: set}}]}}]}")
	}

	h.RunAlone("a hook is its release's while the records' cache lags", func(_ *testing.T, h *hubtest.Hub) {
		// The policy for ConfigMaps would keep a claim that it made first.
		h.Fleet.Apply(manifest.Policy("shop", "helmRelease: shop", "priority: 1, "+manifest.To("a")) + manifest.Propagate("v1", "ConfigMap", manifest.To("b")))
		h.Fleet.Await("propagationpolicies/shop", manifest.Condition("Matched", "status"), "False")
		lag := h.DelayWatch(hubtest.Fleet, "secrets")
		defer lag.Release()
		h.Fleet.Apply(helmtest.Record("shop", 1, nil, hook("migrate")) + hook("migrate") + hook("stranger"))
		h.AwaitAcross("configmaps/migrate", name, "migrate -")
		h.AwaitAcross("configmaps/stranger", name, "- stranger")
	})

	h.RunAlone("a hook and a CRD stay when their record is pruned", func(_ *testing.T, h *hubtest.Hub) {
		const crd = "customresourcedefinitions/gadgets.pruned.example"
		definition := manifest.GadgetCRD("pruned.example")
		h.Fleet.Apply(manifest.Policy("shop", "helmRelease: shop", manifest.To("a")) + override("helmRelease: shop") + definition +
			helmtest.Record("shop", 1, map[string]string{"crds/gadget.yaml": definition}, hook("migrate")) + hook("migrate"))
		h.AwaitAcross("configmaps/migrate", "{.metadata.labels.stamp}", "set -")
		h.WantAcross(crd, name, "gadgets.pruned.example -")

		h.Fleet.Apply(helmtest.Record("shop", 2, nil))
		h.Fleet.Delete("secrets/sh.helm.release.v1.shop.v1")
		h.RestartControllers()
		h.Fleet.Patch("configmaps/migrate", "{data: {v: second}}")
		h.AwaitAcross("configmaps/migrate", "{.data.v} {.metadata.labels.stamp}", "second set -")
		h.Fleet.Await("propagationpolicies/shop", claimed, "migrate")
		h.CatchUp()
		h.WantAcross(crd, name, "gadgets.pruned.example -")

		h.Fleet.Delete("configmaps/migrate")
		h.Fleet.Await("propagationpolicies/shop", claimed, "")
	})

	h.RunAlone("a record cannot take a CRD from its policy", func(_ *testing.T, h *hubtest.Hub) {
		const crd = "customresourcedefinitions/gadgets.owned.example"
		definition := manifest.GadgetCRD("owned.example")
		h.Fleet.Apply(definition + manifest.ClusterPolicy("owner", "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: gadgets.owned.example}", manifest.To("b")))
		h.AwaitAcross(crd, name, "- gadgets.owned.example")
		h.Fleet.Apply(manifest.Policy("shop", "helmRelease: shop", "withdrawOnDeletion: true, "+manifest.To("a")) + manifest.ConfigMap("web, "+helmtest.Of("$NS", "shop"), ""))
		h.AwaitAcross("configmaps/web", name, "web -")
		h.Fleet.Apply(helmtest.Record("shop", 1, map[string]string{"crds/gadget.yaml": definition}))
		h.AwaitAcross(crd, name, "gadgets.owned.example gadgets.owned.example")
		h.Fleet.Delete("propagationpolicies/shop")
		h.AwaitAcross(crd, name, "- gadgets.owned.example")
		h.Fleet.Await("clusterpropagationpolicies/owner", claimed, "gadgets.owned.example")
	})

	h.Run("a wildcard takes a kind that is installed later", func(_ *testing.T, h *hubtest.Hub) {
		h.Fleet.Apply(manifest.Policy("all", every+", exclude: [{kind: ConfigMap, name: left}]", "propagateDeps: true, "+manifest.To("a")) +
			manifest.ConfigMap("taken", "") + manifest.ConfigMap("left", "") + helmtest.Record("shop", 1, nil))
		h.Fleet.Await("propagationpolicies/all", claimed, "taken")
		h.Fleet.Apply(manifest.GadgetCRD("later.example"))
		h.Eventually("the kind is served", func() bool { return h.Fleet.TryApply(manifest.Object("later.example/v1", "Gadget", "new", "")) == nil })
		h.Fleet.Await("propagationpolicies/all", claimed, "taken new")
		h.Member("a").AwaitPresent("customresourcedefinitions/gadgets.later.example")
	})

	h.Run("a wildcard leaves host objects alone", func(_ *testing.T, h *hubtest.Hub) {
		h.Host.AwaitPresent("namespaces/$NS")
		h.Fleet.Apply(manifest.Policy("all", every, "priority: 1, "+manifest.To("a")) +
			manifest.Policy("kind", "apiVersion: v1, kind: ConfigMap, hostObjects: true", manifest.To("b")) + override(every))
		h.Fleet.Apply(manifest.ConfigMap("stored", ""))
		h.AwaitAcross("configmaps/stored", "{.metadata.labels.stamp}", "set -")
		h.Host.Apply(manifest.ConfigMap("local, "+manifest.OnHost, ""))
		h.AwaitAcross("configmaps/local", name+"{.metadata.labels.stamp}", "- local")
	})

	h.Run("a rollout policy stages every kind", func(_ *testing.T, h *hubtest.Hub) {
		h.Fleet.Apply(manifest.Policy("all", every, manifest.To("a", "b")) + manifest.ConfigMap("web", "v: first"))
		h.AwaitAcross("configmaps/web", "{.data.v}", "first first")
		h.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "all", "spec: {resourceSelectors: [{"+every+
			"}], stages: [{name: canary, clusters: {clusterNames: [a]}}, {name: rest, clusters: {clusterNames: [b]}, requireApproval: true}]}"))
		h.Fleet.Await("rolloutpolicies/all", "{.status.phase}", "Complete")
		h.Fleet.Patch("configmaps/web", "{data: {v: second}}")
		h.AwaitAcross("configmaps/web", "{.data.v}", "second first")
		h.Fleet.Await("rolloutpolicies/all", "{.status.phase}", "AwaitingApproval")
		h.WantAcross("configmaps/web", "{.data.v}", "second first")
	})

	h.Run("a policy that comes before its chart draws at most one warning", func(t *testing.T, h *hubtest.Hub) {
		named := []string{"apiVersion: absent.example/v1, kind: Thing"}
		for i := range 15 {
			named = append(named, fmt.Sprintf("apiVersion: v1, kind: ConfigMap, name: n%d", i))
		}
		for i, c := range []struct {
			selector, text string
			warnings       int
		}{
			{every, "", 0},
			{"helmRelease: shop", "no Helm release named shop yet", 1},
			{strings.Join(named, "}, {"), "[14], [15]: matches no template", 1},
		} {
			got := h.Fleet.ApplyWarnings(manifest.Policy(fmt.Sprint("p", i), c.selector, manifest.To("a")))
			if strings.Count(got, "Warning:") != c.warnings || !strings.Contains(got, c.text) {
				t.Errorf("{%s} drew %q, want %d with %q", c.selector, got, c.warnings, c.text)
			}
		}
	})
}
