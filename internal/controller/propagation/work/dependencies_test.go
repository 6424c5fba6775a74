package work_test

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestDependenciesHostObjectsAndRemovals(t *testing.T) {
	h, _, _ := start(t)
	h.RunAlone("a dependency stays until its last user leaves, even across a restart", lastUser)
	h.Run("a dependency stays while a suspended copy uses it", suspendedUser)
	h.Run("a cluster gets the dependency that its override names, and gets it first", overriddenDependency)
	h.Run("a preserved workload keeps a dependency that others share", preservedUser)
	h.Run("a host object follows only a workload whose selector opts in, and is frozen when that ends", hostDependency)
	h.Run("a host object travels only with its owner's label", labelledHostObject)
	h.Run("a host object is claimed only by its name, and is frozen without that", hostWorkload)
	h.Run("a placement that is added and dropped at once leaves nothing", flappingPlacement)
	h.Run("a deleted copy is not made again while its binding is being deleted", deletedCopy)
	h.Run("a CRD that is wanted again for a moment is not orphaned", wantedCRD)
}

const settingsRef = "configmaps/settings"

func envFrom(configMap string) string { return "envFrom: [{configMapRef: {name: " + configMap + "}}]" }

// withDependencies is a policy for every Deployment and its dependencies.
func withDependencies(spec string) string {
	return manifest.Propagate("apps/v1", "Deployment", "propagateDeps: true, "+spec)
}

func lastUser(_ *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	place := func(name string, clusters ...string) string {
		return manifest.Policy(name, "apiVersion: apps/v1, kind: Deployment, name: "+name, "propagateDeps: true, "+manifest.To(clusters...))
	}
	api := strings.Replace(manifest.Deployment("api", 1, envFrom("settings")), "containers:", usesClaim+" containers:", 1)
	h.Fleet.Apply(configMap("settings") + claim + manifest.Deployment("web", 1, envFrom("settings")) + api + place("web", "east", "west") + place("api", "east"))
	h.AwaitAcross(settingsRef, manifest.Name, "settings settings")
	h.AwaitAcross("persistentvolumeclaims/data", manifest.Name, "data -")
	const identity = "{.metadata.uid} {.metadata.deletionTimestamp}"
	settings, data := east.Field(settingsRef, identity), east.Field("persistentvolumeclaims/data", identity)

	h.StopControllers()
	h.Fleet.Delete("deployments/web")
	h.StartControllers()
	h.AwaitAcross("deployments/web", manifest.Name, "- -")
	h.AwaitAcross(settingsRef, manifest.Name, "settings -")
	east.Want(settingsRef, identity, settings)
	east.Want("persistentvolumeclaims/data", identity, data)

	h.Fleet.Delete("deployments/api")
	h.AwaitAcross(settingsRef, manifest.Name, "- -")
}

func overriddenDependency(t *testing.T, h *hubtest.Hub) {
	abroad := func(name string) string {
		return manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "abroad", `spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
			overrideRules: [{targetCluster: {clusterNames: [west]},
			overriders: {plaintext: [{path: /spec/template/spec/containers/0/envFrom/0/configMapRef/name, operator: replace, value: `+name+`}]}}]}`)
	}
	h.Fleet.Apply(abroad("second") + configMap("first") + configMap("second") + configMap("third") + manifest.Deployment("web", 1, envFrom("first")) +
		withDependencies("dependentOverrides: [abroad], "+manifest.To("east", "west")))
	const used = "{.spec.template.spec.containers[0].envFrom[0].configMapRef.name}"
	h.AwaitAcross("deployments/web", used, "first second")
	h.WantAcross("configmaps/first", manifest.Name, "first -")
	h.WantAcross("configmaps/second", manifest.Name, "- second")
	if sent := h.Writes(hubtest.Match{Target: "west", If: func(w hubtest.Write) bool { return w.Namespace == h.Namespace && w.Name == "first" }}); len(sent) > 0 {
		t.Errorf("west was sent what its override replaces: %s", sent)
	}

	h.Fleet.Apply(abroad("third"))
	h.AwaitAcross("deployments/web", used, "first third")
	h.WantAcross("configmaps/third", manifest.Name, "- third")
	h.AwaitAcross("configmaps/second", manifest.Name, "- -")

	h.Fleet.Apply(withDependencies(manifest.To("east", "west")))
	h.Fleet.Delete("overridepolicies/abroad")
	h.AwaitAcross("deployments/web", used, "first first")
	h.WantAcross("configmaps/first", manifest.Name, "first first")
	h.AwaitAcross("configmaps/third", manifest.Name, "- -")
}

func suspendedUser(_ *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	use := func(name string) {
		h.Fleet.Apply(configMap(name) + manifest.Deployment("web", 1, envFrom(name)))
		h.AwaitAcross("configmaps/"+name, manifest.Name, name+" -")
	}
	h.Fleet.Apply(withDependencies(manifest.To("east")))
	use("first")
	h.Fleet.Await("resourcebindings/web-deployment", manifest.Condition("FullyApplied", "status"), "True")

	h.Fleet.Apply(withDependencies("suspension: {dispatching: true}, " + manifest.To("east")))
	h.Fleet.AwaitContaining("resourcebindings/web-deployment", "{.status.aggregatedStatus[*].appliedMessage}", "suspended")
	use("second")
	h.CatchUp()
	east.Want("configmaps/first", manifest.Name, "first")

	h.Fleet.Apply(withDependencies(manifest.To("east")))
	east.AwaitGone("configmaps/first")
}

func preservedUser(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(configMap("shared") + manifest.Deployment("web", 1, "env: [{name: A, valueFrom: {configMapKeyRef: {name: shared, key: A}}}]") +
		manifest.Propagate("v1", "ConfigMap", manifest.To("west")) + withDependencies("preserveResourcesOnDeletion: true, "+manifest.To("east")))
	h.AwaitAcross("configmaps/shared", manifest.Name, "shared shared")
	h.AwaitAcross("deployments/web", manifest.Name, "web -")

	h.Fleet.Delete("deployments/web")
	h.AwaitAcross("configmaps/shared", "managed="+manifest.Managed, "managed= managed=true")
}

func hostDependency(_ *testing.T, h *hubtest.Hub) {
	selecting := func(selector string, clusters ...string) string {
		return manifest.ClusterPolicy("$NS", "{apiVersion: apps/v1, kind: Deployment, "+selector+"}", "propagateDeps: true, "+manifest.To(clusters...))
	}
	h.Host.Apply(configMap("planted, " + manifest.OnHost))
	h.Fleet.Apply(manifest.Deployment("$NS", 1, envFrom("planted")) + selecting("namespace: $NS, name: $NS", "east"))
	h.AwaitAcross("deployments/$NS", "{.kind}", "Deployment -")
	h.CatchUp()
	h.Member("east").WantAbsent("configmaps/planted")

	h.Fleet.Apply(selecting("namespace: $NS, hostObjects: true", "east"))
	h.Member("east").AwaitPresent("configmaps/planted")

	h.Fleet.Apply(selecting("namespace: $NS", "east", "west"))
	h.Member("west").AwaitPresent("deployments/$NS")
	h.Fleet.Await("resourcebindings/planted-configmap", `{.metadata.annotations.fleet\.skein\.dev/barred}`, "true")
	h.Host.Patch("configmaps/planted", "data: {late: edit}")
	h.CatchUp()
	h.WantAcross("configmaps/planted", manifest.Name+"{.data.late}", "planted -")

	h.Fleet.Delete("deployments/$NS")
	h.Member("east").AwaitGone("configmaps/planted")
}

func labelledHostObject(_ *testing.T, h *hubtest.Hub) {
	const issued, from, host, fleet = "secrets/issued", "{.data.from}", "aG9zdA==", "ZmxlZXQ="
	east := h.Member("east")
	secret := func(value string) string { return manifest.Object("v1", "Secret", "issued", "data: {from: "+value+"}") }
	h.Host.Apply(secret(host))
	h.Fleet.Apply(manifest.Policy("issued", "apiVersion: v1, kind: Secret, name: issued", manifest.To("east")))
	h.CatchUp()
	east.WantAbsent(issued)

	h.Host.Patch(issued, "metadata: {"+manifest.OnHost+"}")
	east.Await(issued, from, host)
	uid := east.Field(issued, manifest.UID)

	h.Fleet.Apply(secret(fleet))
	east.Await(issued, from, fleet)
	h.Fleet.Delete(issued)
	east.Await(issued, from, host)
	east.Want(issued, manifest.UID, uid)

	h.Host.Patch(issued, "metadata: {labels: null}")
	east.AwaitGone(issued)
}

func hostWorkload(_ *testing.T, h *hubtest.Hub) {
	const ref = "deployments/web"
	selecting := func(more string) string {
		return manifest.ClusterPolicy("$NS", "{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {test: $NS}}, "+more+"}", manifest.To("east", "west"))
	}
	h.Host.Apply(manifest.Deployment("web, labels: {fleet.skein.dev/template: 'true', test: $NS}", 1, ""))
	h.Host.PatchStatus(ref, manifest.Ready("1", 1))
	h.Fleet.Apply(selecting("namespace: $NS"))
	h.CatchUp()
	h.WantAcross(ref, manifest.Name, "- -")

	h.Fleet.Apply(selecting("namespace: $NS, name: web"))
	for _, member := range []*hubtest.Server{h.Member("east"), h.Member("west")} {
		member.AwaitPresent(ref)
		member.PatchStatus(ref, manifest.Ready(member.Field(ref, "{.metadata.generation}"), 1))
	}
	h.Fleet.Await("resourcebindings/web-deployment", "{.status.aggregatedStatus[*].health}", "Healthy Healthy")
	h.CatchUp()
	h.Host.Want(ref, "{.status.replicas}", "1")

	h.Fleet.Apply(selecting("namespace: $NS"))
	h.Fleet.Await("resourcebindings/web-deployment", `policy={.metadata.annotations.clusterpropagationpolicy\.karmada\.io/name}`, "policy=")
	h.Host.Patch(ref, "spec: {replicas: 2}")
	h.CatchUp()
	h.WantAcross(ref, "{.spec.replicas}", "1 1")
}

func flappingPlacement(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(configMap("settings") + manifest.Propagate("v1", "ConfigMap", manifest.To("east")))
	h.AwaitAcross(settingsRef, manifest.Name, "settings -")
	for range 10 {
		h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", manifest.To("east", "west")) + manifest.Propagate("v1", "ConfigMap", manifest.To("east")))
	}
	h.Fleet.Patch(settingsRef, "metadata: {labels: {last: 'yes'}}")
	h.Member("east").Await(settingsRef, "{.metadata.labels.last}", "yes")
	h.CatchUp()
	h.Eventually("only east has a Work", func() bool { return h.Works("settings") == "karmada-es-east" })
	h.WantAcross(settingsRef, manifest.Name, "settings -")
}

func deletedCopy(t *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	h.Fleet.Apply(configMap("settings") + manifest.Deployment("web", 1, envFrom("settings")) + withDependencies(manifest.To("east")))
	work := "works/karmada-es-east/" + workmeta.WorkName(template.Key{Kind: "ConfigMap", Namespace: h.Namespace, Name: "settings"})
	east.AwaitPresent(settingsRef)
	east.AwaitPresent("deployments/web")
	first := h.Fleet.Get(work).GetUID()

	// Without its workload the ConfigMap belongs nowhere.
	unbind := h.Pause(hubtest.Match{Verb: "delete", Resource: "resourcebindings", Namespace: h.Namespace, Name: "settings-configmap"})
	h.Fleet.Delete("deployments/web")
	unbind.Await()
	h.Eventually("the Work's deletion has ended, if it has begun", func() bool {
		w := h.Fleet.Get(work)
		return w == nil || w.GetUID() != first || w.GetDeletionTimestamp() == nil
	})
	h.CatchUp()
	unbind.Release()
	h.Fleet.AwaitGone("resourcebindings/settings-configmap")
	h.Fleet.AwaitGone(work)
	east.AwaitGone(settingsRef)

	deletion := h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "configmaps", Namespace: h.Namespace})
	again := h.Writes(hubtest.Match{Target: "east", Resource: "configmaps", Namespace: h.Namespace, If: func(w hubtest.Write) bool {
		return w.Verb != "delete" && w.Sequence > deletion.Sequence
	}})
	if len(again) > 0 {
		t.Errorf("The copy was made again after its deletion:\n%s\n%s", deletion, again)
	}
}

func wantedCRD(t *testing.T, h *hubtest.Hub) {
	const crd = "gadgets.example.com"
	east := h.Member("east")
	h.Fleet.Apply(manifest.GadgetCRD("example.com") + manifest.Object("example.com/v1", "Gadget", "one", "") + manifest.Propagate("example.com/v1", "Gadget", manifest.To("east")))
	placeCRD := func(cluster string) {
		h.Fleet.Apply(manifest.ClusterPolicy("$NS", "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: "+crd+"}", manifest.To(cluster)))
		h.Fleet.Await("clusterresourcebindings/"+crd+"-customresourcedefinition", "{.spec.clusters[*].name}", cluster)
		h.CatchUp()
	}
	work := workmeta.WorkName(template.Key{Group: template.CRDKind.Group, Kind: template.CRDKind.Kind, Name: crd})
	placeCRD("east")
	east.AwaitPresent("gadgets/one")

	// The CRD's removal from east waits for the Gadget. Whatever is decided while east is wanted again is written too late.
	placeCRD("west")
	late := h.Pause(hubtest.Match{Verb: "update", Resource: "works", Namespace: "karmada-es-east", Name: work})
	placeCRD("east")
	placeCRD("west")
	late.Release()
	h.CatchUp()

	h.Fleet.Delete("gadgets/one")
	h.Fleet.AwaitGone("works/karmada-es-east/" + work)
	if left := east.Get("customresourcedefinitions/" + crd); left != nil && left.GetDeletionTimestamp() == nil && left.GetLabels()[fleetv1alpha1.FleetLabel] != "" {
		t.Error("The CRD is left in east with the fleet's mark and no Work")
	}
}

func TestAnUnjoinRemovesNothingWhileAWorkloadsNewClusterIsSuspended(t *testing.T) {
	h, _, _ := start(t)
	const ref, binding = "deployments/web", "resourcebindings/web-deployment"
	const either = "placement: {clusterAffinities: [{affinityName: first, clusterNames: [east]}, {affinityName: second, clusterNames: [west]}]}"
	h.Fleet.Apply(configMap("settings") + manifest.Deployment("web", 1, envFrom("settings")) + withDependencies("suspension: {dispatchingOnClusters: {clusterNames: [west]}}, "+either))
	h.Fleet.Await(binding, "{.spec.clusters[*].name} "+manifest.Condition("FullyApplied", "status"), "east True")

	h.Fleet.Delete("clusters/east")
	h.Fleet.AwaitContaining("clusters/east", manifest.Condition("Clearing", "message"), "/web moves to west, where its policy deployment suspends dispatching")
	h.RestartControllers()
	h.Fleet.Patch(settingsRef, "data: {v: later}")
	h.Member("west").Await(settingsRef, "{.data.v}", "later")
	h.WantAcross(ref, "{.metadata.name}{.metadata.deletionTimestamp}", "web -")
	h.WantAcross(settingsRef, manifest.Name, "settings settings")

	h.Fleet.Apply(withDependencies(either))
	h.AwaitAcross(ref, manifest.Name, "- web")
}
