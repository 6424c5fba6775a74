package scheduler_test

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	web      = "deployments/web"
	withheld = "{.status.withheldCopies[*]['clusterName','reason']}"
)

func lateTenant(t *testing.T, h *hubtest.Hub) {
	delay := h.DelayWatch(hubtest.Fleet, "tenants")
	h.Fleet.Apply(manifest.Tenant("east") + manifest.Deployment("web", 1, "") + deployments("placement: {}"))
	elsewhere := *h
	elsewhere.Fleet = h.Fleet.For(t, "default")
	elsewhere.CatchUp()
	h.WantAcross(web, manifest.Replicas, "- - -")
	delay.Release()
	h.AwaitAcross(web, manifest.Replicas, "1 - -")
	h.AwaitAcross("namespaces/$NS", "{.status.phase}", "Active Terminating Terminating")
}

func tenantsByLabels(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "Tenant", "$NS",
		"spec: {namespaceSelector: {matchLabels: {team: $NS}}, clusters: {labelSelector: {matchLabels: {team: $NS}}}}") +
		manifest.Deployment("web", 1, "") + deployments("placement: {}"))
	h.AwaitAcross(web, manifest.Replicas, "1 1 1")
	h.Fleet.Patch("fleets/default", "spec: {namespacesWithoutTenant: NoClusters}")
	h.Fleet.AwaitContaining(bindingOf("web"), manifest.Condition("Scheduled", "message"), "is in no Tenant")
	h.Fleet.Await(bindingOf("web"), withheld, "east north west OutsideTenant OutsideTenant OutsideTenant")
	h.Fleet.Patch("fleets/default", "spec: {namespacesWithoutTenant: AllClusters}")
	h.Fleet.Await(bindingOf("web"), withheld, "")

	h.Fleet.Patch("clusters/east", "metadata: {labels: {team: "+h.Namespace+"}}")
	h.Fleet.Patch("clusters/west", "metadata: {labels: {team: "+h.Namespace+"}}")
	h.Fleet.Patch("namespaces/$NS", "metadata: {labels: {team: "+h.Namespace+"}}")
	h.AwaitAcross(web, manifest.Replicas, "1 - 1")
	h.Fleet.Patch("clusters/west", "metadata: {labels: {team: null}}")
	h.AwaitAcross(web, manifest.Replicas, "1 - -")
}

func narrowing(t *testing.T, h *hubtest.Hub) {
	const settings, claim, color = "configmaps/settings", "persistentvolumeclaims/data", "{.data.color}"
	h.Fleet.Apply(manifest.Deployment("web", 2, "") + deployments("placement: {clusterAffinity: {clusterNames: [east, north]}, replicaScheduling: {replicaSchedulingType: Divided}}") +
		manifest.ConfigMap("settings", "color: blue") + manifest.Propagate("v1", "ConfigMap", manifest.To("north")) +
		manifest.Object("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}") +
		manifest.Propagate("v1", "PersistentVolumeClaim", manifest.To("east", "north")))
	h.AwaitAcross(web, manifest.Replicas, "1 1 -")
	h.AwaitAcross(settings, color, "- blue -")
	h.AwaitAcross(claim, manifest.Name, "data data -")

	h.Fleet.Apply(manifest.Tenant("east"))
	h.AwaitAcross(web, manifest.Replicas, "2 - -")
	h.Fleet.Await("resourcebindings/data-persistentvolumeclaim", "{.status.retainedCopies[*].clusterName} "+withheld, "north north OutsideTenant")
	h.Fleet.Await("resourcebindings/data-persistentvolumeclaim", manifest.Condition("FullyApplied", "status"), "True")
	h.Fleet.Await("resourcebindings/settings-configmap", manifest.Condition("FullyApplied", "reason"), "OutsideTenant")
	h.Fleet.Apply(manifest.ConfigMap("settings", "color: red"))
	h.CatchUp()
	h.WantAcross(settings, color, "- blue -")
	h.WantAcross(claim, manifest.Name, "data data -")
	work := "works/" + workmeta.WorkName(template.Key{Kind: "ConfigMap", Namespace: h.Namespace, Name: "settings"})
	h.Fleet.For(t, "karmada-es-north").Await(work, manifest.Condition("Dispatching", "status"), "False")
	h.Member("north").Patch(settings, "data: {color: green}")
	h.CatchUp()
	h.WantAcross(settings, color, "- green -")
	h.AwaitAcross("namespaces/$NS", "{.status.phase}", "Active Active Terminating")

	warnings := h.Fleet.ApplyWarnings(manifest.Propagate("v1", "ConfigMap", manifest.To("north", "absent")))
	for _, want := range []string{`nothing is sent to "north", because it is outside Tenant`, `nothing is sent to "absent"`, "spec.placement: matches no cluster"} {
		if !strings.Contains(warnings, want) {
			t.Errorf("No %q in the warnings %q", want, warnings)
		}
	}

	h.Fleet.Apply(manifest.Tenant("east", "north"))
	h.AwaitAcross(settings, color, "- red -")
	h.Fleet.Await("resourcebindings/data-persistentvolumeclaim", "{.status.retainedCopies}"+withheld, "")
}

func otherRoutes(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(manifest.Tenant("east") + manifest.ConfigMap("settings", "color: blue") +
		manifest.Deployment("web", 1, "envFrom: [{configMapRef: {name: settings}}]") + deployments("schedulerName: other, propagateDeps: true, placement: {}"))
	h.Fleet.AwaitPresent(bindingOf("web"))
	h.Fleet.Patch(bindingOf("web"), "spec: {clusters: [{name: east, replicas: 1}, {name: west, replicas: 1}]}")
	h.Fleet.Await(bindingOf("web"), withheld, "west OutsideTenant")
	h.AwaitAcross(web, manifest.Replicas, "1 - -")
	h.WantAcross("configmaps/settings", manifest.Name, "settings - -")

	h.Fleet.Apply(teamQuota("overall: {cpu: 3}, staticAssignments: [{clusterName: east, hard: {cpu: 1}}, {clusterName: west, hard: {cpu: 2}}]"))
	h.Fleet.AwaitEvent("team", "not in force in west: it is outside Tenant")
	h.AwaitAcross("resourcequotas/team", "{.spec.hard.cpu}", "1 - -")
}

func typo(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + deployments("propagateDeps: true, "+manifest.To("east")))
	h.AwaitAcross(web, manifest.Replicas, "1 - -")
	h.Fleet.Apply(manifest.Tenant("eats"))
	h.Fleet.Await(bindingOf("web"), withheld, "east OutsideTenant")
	h.Fleet.Apply(manifest.ConfigMap("settings", "color: blue") + manifest.Deployment("web", 2, "envFrom: [{configMapRef: {name: settings}}]"))
	h.Fleet.Await(bindingOf("web"), "{.spec.replicas}", "2")
	h.WantAcross(web, manifest.Replicas, "1 - -")
	h.Fleet.Apply(manifest.Tenant("east"))
	h.AwaitAcross(web, manifest.Replicas, "2 - -")
	h.WantAcross("configmaps/settings", manifest.Name, "settings - -")
}
