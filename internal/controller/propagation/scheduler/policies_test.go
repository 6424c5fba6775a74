package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const clusters = "{.spec.clusters[*].name}"

var scheduledReason = manifest.Condition("Scheduled", "reason")

func bindingOf(deployment string) string { return "resourcebindings/" + deployment + "-deployment" }

func deployments(spec string) string { return manifest.Propagate("apps/v1", "Deployment", spec) }

func policyFor(name, deployment, spec string) string {
	return manifest.Policy(name, "apiVersion: apps/v1, kind: Deployment, name: "+deployment, spec)
}

func teamQuota(spec string) string {
	return manifest.Object("policy.karmada.io/v1alpha1", "FederatedResourceQuota", "team", "spec: {"+spec+"}")
}

func TestPoliciesAndQuotas(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "north"}, hubtest.Member{Name: "west"})
	h.RunAlone("late overrides, labels and CRDs end as if they had come first", lateInputs)
	h.RunAlone("a Tenant that is not cached yet limits a new workload", lateTenant)
	h.RunAlone("labels and the Fleet's setting decide a namespace's clusters", tenantsByLabels)
	h.RunAlone("an edit that was made during a typo in a Tenant arrives with its dependencies", typo)
	h.Run("narrowing a Tenant moves workloads, and leaves data and what has nowhere to go", narrowing)
	h.Run("neither another scheduler nor a quota reaches outside a Tenant", otherRoutes)
	h.Run("a claim moves only by preemption, and the policies say so", preemption)
	h.Run("a deleted policy freezes its copies unless it withdraws them", deletedPolicy)
	h.Run("facts, expressions and limits place workloads", factsExpressionsAndLimits)
	h.Run("only the fleet's own namespaces propagate", ownNamespaces)
	h.Run("templates whose bindings' names would clash all propagate", clashingNames)
	h.Run("twenty racing workloads cannot overspend a quota", racingWorkloads)
	h.Run("static assignments become ResourceQuotas and their use is summed", staticAssignments)
}

func lateInputs(_ *testing.T, h *hubtest.Hub) {
	const settings, site = "configmaps/settings", "{.metadata.annotations.site}"
	h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", "placement: {clusterAffinity: {labelSelector: {matchExpressions: [{key: site, operator: Exists}]}}}") +
		manifest.ConfigMap("settings", "color: blue"))
	h.Fleet.Await("resourcebindings/settings-configmap", manifest.Condition("Scheduled", "status"), "False")
	h.Fleet.Patch("clusters/east", "metadata: {labels: {site: paris}}")
	h.Fleet.Patch("clusters/west", "metadata: {labels: {site: paris}}")
	h.AwaitAcross(settings, "{.data.color}", "blue - blue")

	h.Fleet.Apply(manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "site", `spec: {expandVariables: true,
  overrideRules: [{overriders: {annotationsOverrider: [{operator: add, value: {site: "${cluster.name}.${cluster.labels.site}"}}]}}]}`))
	h.AwaitAcross(settings, site, "east.paris - west.paris")
	h.Fleet.Patch("clusters/west", "metadata: {labels: {site: lisbon}}")
	h.AwaitAcross(settings, site, "east.paris - west.lisbon")

	h.Fleet.Apply(manifest.Propagate("late.example/v1", "Gadget", "placement: {}") + manifest.GadgetCRD("late.example") + manifest.Object("late.example/v1", "Gadget", "one", ""))
	h.Fleet.Await("resourcebindings/one-gadget", manifest.Condition("Scheduled", "status"), "False")
	h.Member("east").Apply(manifest.GadgetCRD("late.example"))
	h.Member("east").Await("gadgets.late.example/one", site, "east.paris")
}

func preemption(_ *testing.T, h *hubtest.Hub) {
	const first, lostTo = "propagationpolicies/first", "{.status.lostTemplates[*].policy.name}"
	h.Fleet.Apply(policyFor("first", "web", "priority: 5, "+manifest.To("east")))
	h.Fleet.Await(first, "{.status.conditions[*].reason}", "NoTemplateMatches")
	h.Fleet.Apply(manifest.Deployment("web", 1, ""))
	h.Fleet.Await(first, "{.status.claimedTemplates[*].name}", "web")

	h.Fleet.Apply(policyFor("better", "web", "priority: 9, "+manifest.To("north")) + policyFor("eager", "web", "priority: 3, preemption: Always, "+manifest.To("west")))
	h.Fleet.Await("propagationpolicies/better", lostTo, "first")
	h.Fleet.Await("propagationpolicies/eager", "{.status.lost}", "1")
	h.Fleet.Want(bindingOf("web"), clusters, "east")

	h.Fleet.Apply(policyFor("first", "web", "priority: 1, "+manifest.To("east")))
	h.AwaitAcross("deployments/web", manifest.Name, "- - web")
	h.Fleet.Await(first, lostTo, "eager")
}

func deletedPolicy(_ *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	policies := policyFor("kept", "kept", manifest.To("east")) + policyFor("gone", "gone", "withdrawOnDeletion: true, "+manifest.To("east"))
	h.Fleet.Apply(manifest.Deployment("kept", 1, "") + manifest.Deployment("gone", 1, "") + policies)
	east.AwaitFields("deployments", manifest.Name, "gone kept")

	h.Fleet.Delete("propagationpolicies/kept")
	h.Fleet.Delete("propagationpolicies/gone")
	h.Fleet.Await(bindingOf("kept"), `{.metadata.annotations.propagationpolicy\.karmada\.io/name}`, "")
	h.Fleet.Apply(manifest.Deployment("kept", 2, ""))
	east.AwaitGone("deployments/gone")
	h.CatchUp()
	east.Want("deployments/kept", manifest.Replicas, "1")

	h.Fleet.Apply(policies)
	east.AwaitFields("deployments", manifest.Name+"="+manifest.Replicas, "gone=1 kept=2")
}

func factsExpressionsAndLimits(t *testing.T, h *hubtest.Hub) {
	place := func(name string, replicas int, placement string) {
		h.Fleet.Apply(manifest.Deployment(name, replicas, "") + policyFor(name, name, "placement: {"+placement+"}"))
	}
	atLeast := func(version string) string {
		return `clusterAffinity: {labelSelector: {matchLabels: {
  facts.fleet.skein.dev/kubernetes-at-least-` + version + `: "true", facts.fleet.skein.dev/runtime-containerd: "true"}}}`
	}
	place("recent", 1, atLeast("1.32"))
	place("future", 1, atLeast("1.99"))
	place("picky", 1, `clusterAffinity: {expression: "!cluster.name.endsWith('th')"}`)
	place("bounded", 6, "replicaScheduling: {replicaSchedulingType: Divided, replicaLimits: [{targetCluster: {clusterNames: [west]}, minReplicas: 4}, {maxReplicas: 1}]}")

	h.Fleet.Await(bindingOf("recent"), clusters, "east north west")
	h.Fleet.Await(bindingOf("future"), scheduledReason, "NoClusterFit")
	h.Fleet.Await(bindingOf("picky"), clusters, "east west")
	h.AwaitAcross("deployments/bounded", manifest.Replicas, "1 1 4")
	err := h.Fleet.TryApply(policyFor("bad", "picky", `placement: {clusterAffinity: {expression: "cluster.name +"}}`))
	if !strings.Contains(fmt.Sprint(err), "clusterAffinity.expression") {
		t.Errorf("An expression that does not compile: got %v, want a refusal that names the field", err)
	}
}

func ownNamespaces(_ *testing.T, h *hubtest.Hub) {
	h.Host.Apply(manifest.Namespace("$NS-host, " + manifest.OnHost))
	h.Fleet.Apply(manifest.Namespace("$NS-skipped, labels: {namespace.karmada.io/skip-auto-propagation: 'true'}"))
	others := []string{"$NS-host", "karmada-es-east", "skein-system"}
	selectors := "{apiVersion: v1, kind: Namespace, name: $NS-skipped}"
	for _, name := range others {
		selectors += ", {apiVersion: v1, kind: Namespace, name: " + name + "}"
	}
	h.Fleet.Apply(manifest.ClusterPolicy("$NS", selectors, manifest.To("north")))

	h.AwaitAcross("namespaces/$NS-skipped", "{.kind}", "- Namespace -")
	h.CatchUp()
	for _, name := range others {
		h.Member("north").WantAbsent("namespaces/" + name)
	}
}

func clashingNames(_ *testing.T, h *hubtest.Hub) {
	east, long := h.Member("east"), strings.Repeat("x", 253)
	h.Fleet.Apply(manifest.ConfigMap(long, ""))
	refs := []string{"configmaps/" + long}
	for _, name := range []string{"$NS:a", "$NS.a", "$NS.A"} {
		h.Fleet.Apply(manifest.Object("rbac.authorization.k8s.io/v1", "ClusterRole", "'"+name+"', labels: {test: $NS}", ""))
		refs = append(refs, "clusterroles/"+name)
	}
	for _, group := range []string{"a.example", "b.example"} {
		east.Apply(manifest.GadgetCRD(group))
		h.Fleet.Apply(manifest.GadgetCRD(group) + manifest.Object(group+"/v1", "Gadget", "one", ""))
		refs = append(refs, "gadgets."+group+"/one")
	}
	h.Fleet.Apply(manifest.ClusterPolicy("$NS", `
  {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, labelSelector: {matchLabels: {test: $NS}}},
  {apiVersion: v1, kind: ConfigMap, namespace: $NS}, {apiVersion: a.example/v1, kind: Gadget}, {apiVersion: b.example/v1, kind: Gadget}`, manifest.To("east")))

	for _, ref := range refs {
		east.Await(ref, manifest.Managed, "true")
	}
	h.Fleet.AwaitFields("resourcebindings", "{.status.aggregatedStatus[*].applied}", "true true true")
}

const (
	team          = "federatedresourcequotas/team"
	used          = "{.status.overallUsed.cpu}"
	tenMillicores = "resources: {requests: {cpu: 10m}}"
)

func racingWorkloads(t *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	h.Fleet.Apply(teamQuota("overall: {cpu: 50m}"))
	h.Fleet.Await(team, used, "0")
	for i := range 20 {
		h.Fleet.Apply(manifest.Deployment(fmt.Sprint("app-", i), 1, tenMillicores))
	}
	h.Fleet.Apply(deployments(manifest.To("east"))) // claims all at once

	await := func(overQuota int) {
		t.Helper()
		h.Fleet.AwaitFields("resourcebindings", scheduledReason, strings.Repeat("QuotaExceeded ", overQuota)+"Success Success Success Success Success")
		east.AwaitFields("deployments", manifest.Replicas, "1 1 1 1 1")
	}
	await(15)
	h.Fleet.Delete("deployments/" + east.List("deployments", h.Namespace)[0].GetName())
	await(14)

	client := discovery.NewDiscoveryClientForConfigOrDie(h.Fleet.Config).RESTClient()
	h.Eventually("the quota's table shows its limit and its use", func() bool {
		table, err := client.Get().AbsPath("/apis/policy.karmada.io/v1alpha1/namespaces", h.Namespace, "federatedresourcequotas").
			SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(t.Context())
		return err == nil && strings.Contains(strings.ReplaceAll(strings.ReplaceAll(string(table), `\`, ""), `"`, ""), "{cpu:50m},{cpu:50m}")
	})
}

func staticAssignments(t *testing.T, h *hubtest.Hub) {
	const first, copies, hard = "overall: {cpu: 3}, staticAssignments: [{clusterName: east, hard: {cpu: 1}}", "resourcequotas/team", "{.spec.hard.cpu}"
	warnings := h.Fleet.ApplyWarnings(teamQuota(first + ", {clusterName: west, hard: {cpu: 2}}, {clusterName: absent, hard: {}}]"))
	if !strings.Contains(warnings, `no cluster named "absent"`) {
		t.Errorf("The warnings are %q", warnings)
	}
	h.AwaitAcross(copies, hard, "1 - 2")
	h.Fleet.Apply(manifest.Deployment("web", 1, tenMillicores) + deployments(manifest.To("east", "west")))
	h.AwaitAcross("deployments/web", manifest.Replicas, "1 - 1")
	h.Member("east").PatchStatus(copies, "{hard: {cpu: 1}, used: {cpu: 10m}}")
	h.Member("west").PatchStatus(copies, "{hard: {cpu: 2}, used: {cpu: 15m}}")
	h.Fleet.Await(team, used, "25m")
	h.Fleet.Want(team, "{.status.aggregatedStatus[*].clusterName}", "east west")

	h.Fleet.Apply(teamQuota(first + "]"))
	h.AwaitAcross(copies, hard, "1 - -")
	h.Fleet.Delete(team)
	h.AwaitAcross(copies, hard, "- - -")
}
