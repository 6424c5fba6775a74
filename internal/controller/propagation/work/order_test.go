package work_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
)

const webBinding = "resourcebindings/default/web-deployment"

func TestADependencyIsAppliedBeforeItsWorkload(t *testing.T) {
	h, east, _ := start(t)
	for i, name := range []string{"first", "second"} {
		slow := h.Pause(hubtest.Match{Target: "east", Resource: "configmaps", Name: name})
		h.Fleet.Apply(configMap(name) + web(uses(name)) + policy(deployments, to("east", "west")))
		slow.Await()
		// The other member is not delayed, and shows that the workload has been rendered.
		h.Member("west").Await(webRef, "{.spec.template.spec.volumes[0].configMap.name}", name)
		if sent := h.Writes(hubtest.Match{Target: "east", Resource: "deployments"}); len(sent) != i {
			t.Fatalf("The workload went ahead of the ConfigMap %s:\n%s", name, sent)
		}
		slow.Release()
		east.Await(webRef, "{.spec.template.spec.volumes[0].configMap.name}", name)
	}
}

func TestAWorkloadSaysWhichDependencyItWaitsForAndCanDropIt(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(configMap("spoilt") + `{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: o}, spec: {
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: spoilt}], overrideRules: [{overriders: {plaintext: [{path: /data/none, operator: replace, value: x}]}}]}}`)
	h.Fleet.Apply(web(uses("spoilt")) + policy(deployments, to("east")))
	h.Fleet.Await(webBinding, condition("Rendered", "reason"), "WaitingForDependencies")

	// Neither a dependency without a template, nor one that the member has of its own, delays anything.
	east.Apply(configMap("own"))
	h.Fleet.Apply(configMap("own") + web("volumes: [{name: a, configMap: {name: own}}, {name: b, configMap: {name: absent}}],"))
	east.AwaitPresent(webRef)
	h.Fleet.Await(webBinding, condition("Rendered", "reason"), "")
}

func TestADroppedConfigMapOutlastsItsPodsButNotItsTemplate(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(configMap("old") + configMap("leaked") + web("volumes: [{name: a, configMap: {name: old}}, {name: b, configMap: {name: leaked}}],") + policy(deployments, to("east")))
	east.AwaitPresent(webRef)
	east.Create(pod("first", uses("old")) + pod("second", uses("leaked")))

	h.Fleet.Apply(web(""))
	h.Fleet.Await("resourcebindings/default/old-configmap", "{.status.retainedCopies[*].message}", "it is still in use by Pod first")
	h.Fleet.Await("resourcebindings/default/leaked-configmap", retainedIn, "east")
	neverDeleted(t, h, "east", "configmaps")

	h.Fleet.Delete("configmaps/default/leaked")
	east.AwaitGone("configmaps/default/leaked")
	east.Delete("pods/default/first")
	east.AwaitGone("configmaps/default/old")
	h.Fleet.AwaitGone("resourcebindings/default/old-configmap")
}

// settingsPolicy places the ConfigMap "settings" by itself.
func settingsPolicy(clusters ...string) string {
	return "{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: settings}, spec: {" +
		"resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: settings}], " + to(clusters...) + "}}\n---\n"
}

func TestAConfigMapStaysForAWorkloadThatHasNoPodsYet(t *testing.T) {
	h, east, _ := start(t)
	const binding, why = "resourcebindings/default/settings-configmap", "{.status.retainedCopies[*].message}"
	for _, name := range []string{"settings", "other"} {
		h.Fleet.Apply(configMap(name) + strings.ReplaceAll(settingsPolicy("east"), "settings", name))
		east.AwaitPresent("configmaps/default/" + name)
	}
	slow := h.Pause(hubtest.Match{Target: "east", Resource: "deployments"})
	h.Fleet.Apply(web("volumes: [{name: a, configMap: {name: settings}}, {name: b, configMap: {name: other}}],") +
		strings.Replace(policy(deployments, to("east")), "propagateDeps: true", "propagateDeps: false", 1))
	slow.Await()

	h.Fleet.Apply(settingsPolicy("west"))
	h.Fleet.Await(binding, why, "it is still in use by Deployment web, which is being sent there")

	// An edit does not call back the version that is on its way.
	h.Fleet.Patch("propagationpolicies/default/p", "spec: {suspension: {dispatching: true}}")
	h.Fleet.Await(workInEast("apps", "Deployment", "web"), "{.spec.suspendDispatching}", "true")
	h.Fleet.Apply(strings.ReplaceAll(settingsPolicy("west"), "settings", "other"))
	h.Fleet.Await("resourcebindings/default/other-configmap", why, "it is still in use by Deployment web, which is being sent there")
	slow.Release()
	h.Fleet.Await(binding, why, "it is still in use by Deployment web")

	pods := "template: {metadata: {labels: {app: other}}, spec: {" + uses("settings") + " restartPolicy: %s, containers: [{name: c, image: app}]}}"
	east.Create("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: other}}, " + fmt.Sprintf(pods, "Always") + "}}\n---\n" +
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '@daily', jobTemplate: {spec: {" + fmt.Sprintf(pods, "Never") + "}}}}")
	neverDeleted(t, h, "east", "configmaps")
	east.Patch(webRef, "spec: {replicas: 0}")
	east.AwaitGone("configmaps/default/other")
	h.Fleet.Await(binding, why, "it is still in use by DaemonSet agent")
	east.Delete("daemonsets/default/agent")
	h.Fleet.Await(binding, why, "it is still in use by CronJob nightly")

	east.Patch("cronjobs/default/nightly", "spec: {suspend: true}")
	east.AwaitGone("configmaps/default/settings")
}

func TestAConfigMapStaysForAWorkloadThatIsInConflictOrIsBeingMadeAgain(t *testing.T) {
	h, east, _ := start(t)
	const binding, why = "resourcebindings/default/settings-configmap", "{.status.retainedCopies[*].message}"
	place := func(name string) {
		h.Fleet.Apply(configMap(name) + strings.ReplaceAll(settingsPolicy("east"), "settings", name))
		east.AwaitPresent("configmaps/default/" + name)
	}
	place("settings")
	place("other")
	east.Create(web(""))
	h.Fleet.Apply(web("volumes: [{name: a, configMap: {name: settings}}, {name: b, configMap: {name: other}}],") +
		strings.Replace(policy(deployments, to("east")), "propagateDeps: true", "propagateDeps: false", 1))
	h.Fleet.Await(workInEast("apps", "Deployment", "web"), condition("Applied", "reason"), "Conflict")
	h.Fleet.Apply(settingsPolicy("west"))
	h.Fleet.Await(binding, why, "it is still in use by Deployment web, which cannot be applied there yet")

	east.Delete(webRef)
	h.Fleet.Await(webBinding, condition("FullyApplied", "status"), "True")
	repair := h.Pause(hubtest.Match{Target: "east", Resource: "deployments"})
	east.Delete(webRef)
	repair.Await()
	h.Fleet.Apply(strings.ReplaceAll(settingsPolicy("west"), "settings", "other"))
	h.Fleet.Await("resourcebindings/default/other-configmap", why, "it is still in use by Deployment web")
	repair.Release()
	east.AwaitPresent(webRef)
	neverDeleted(t, h, "east", "configmaps")

	// One that wants no pods holds nothing.
	h.Fleet.Patch(webRef, "spec: {replicas: 0}")
	east.AwaitGone("configmaps/default/settings")
}

func TestAWorkloadDoesNotCrossWithTheWithdrawalOfItsDependency(t *testing.T) {
	h, east, west := start(t)
	const inEast = "karmada-es-east"
	h.Fleet.Apply(configMap("settings") + settingsPolicy("east", "west"))
	h.Fleet.Await("resourcebindings/default/settings-configmap", condition("FullyApplied", "status"), "True")
	withdrawal := h.Pause(hubtest.Match{Verb: "update", Resource: "works", Namespace: inEast})
	h.Fleet.Apply(settingsPolicy("west"))
	withdrawal.Await()

	// The ConfigMap's Work in east still looks applied. The other member shows that the workload has been rendered.
	h.Fleet.Apply(web(uses("settings")) + policy(deployments, to("east", "west")))
	west.AwaitPresent(webRef)
	if sent := h.Writes(hubtest.Match{Verb: "create", Resource: "works", Namespace: inEast, Name: path.Base(workInEast("apps", "Deployment", "web"))}); len(sent) > 0 {
		t.Fatalf("The workload was sent while its ConfigMap was being withdrawn:\n%s", sent)
	}
	withdrawal.Release()

	arrival := h.AwaitWrite(hubtest.Match{Target: "east", Resource: "deployments"})
	east.AwaitPresent("configmaps/default/settings")
	if writes := h.Writes(hubtest.Match{Target: "east", Resource: "configmaps"}); writes[len(writes)-1].Sequence > arrival.Sequence {
		t.Errorf("The ConfigMap was written after its workload had arrived:\n%s", writes)
	}
}

func TestAWorkloadDoesNotCountOnADependencyWhoseWithdrawalTheCacheHasYetToShow(t *testing.T) {
	h, east, west := start(t)
	h.Fleet.Apply(configMap("settings") + settingsPolicy("east", "west"))
	h.Fleet.Await("resourcebindings/default/settings-configmap", condition("FullyApplied", "status"), "True")
	lag := h.DelayWatch(hubtest.Fleet, "works")
	h.Fleet.Apply(settingsPolicy("west"))
	h.Fleet.Await(workInEast("", "ConfigMap", "settings"), "{.spec.removal.mode}", "WhenUnused")

	// A second try in west shows that the first pass is over, and it has had its turn in east by then.
	h.Fleet.Apply(web(uses("settings")) + policy(deployments, to("east", "west")))
	creations := func(cluster string) hubtest.Writes {
		return h.Writes(hubtest.Match{Verb: "create", Resource: "works", Namespace: "karmada-es-" + cluster, Name: path.Base(workInEast("apps", "Deployment", "web"))})
	}
	h.Eventually("the workload has had a second pass", func() bool { return len(creations("west")) > 1 })
	if sent := creations("east"); len(sent) > 0 {
		t.Fatalf("The workload was sent after its ConfigMap had been withdrawn:\n%s", sent)
	}
	lag.Release()
	east.AwaitPresent(webRef)
	west.AwaitPresent(webRef)
}

func TestAServiceStaysBesideItsEvictedWorkload(t *testing.T) {
	h, east, west := start(t)
	h.RestartControllers("--eviction-settle-time=0s")
	h.Fleet.Apply(web("") + "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n---\n" + policy(deployments+", {apiVersion: v1, kind: Service}",
		"placement: {clusterAffinities: [{affinityName: main, clusterNames: [east]}, {affinityName: spare, clusterNames: [west]}]}"))
	east.AwaitPresent(webRef)
	east.AwaitPresent("services/default/web")

	h.Fleet.Patch("clusters/east", "spec: {taints: [{key: maintenance, effect: NoExecute}]}")
	h.Fleet.Await("resourcebindings/default/web-service", retainedIn, "east")
	neverDeleted(t, h, "east", "services")

	west.AwaitPresent(webRef)
	west.PatchStatus(webRef, "{observedGeneration: "+west.Field(webRef, "{.metadata.generation}")+", replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}")
	workload := h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "deployments"})
	if service := h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "services"}); service.Sequence < workload.Sequence {
		t.Error("The Service went before its workload")
	}
}

func TestAnEditDoesNotWaitForAClaimThatItsOwnPodsKeepFromBeingMadeAnew(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(claim + web(usesClaim) + policy(deployments, to("east")))
	h.Fleet.Await(webBinding, condition("FullyApplied", "status"), "True")
	east.Patch(claimRef, "metadata: {finalizers: [kubernetes.io/pvc-protection]}")
	h.Fleet.Delete(claimRef)
	h.Fleet.Apply(claim)
	h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "persistentvolumeclaims"})

	h.Fleet.Patch(webRef, "spec: {replicas: 0}")
	east.Await(webRef, "{.spec.replicas}", "0")
}

func TestAServiceIsWithdrawnAfterItsWorkload(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(web("") + "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n---\n" +
		policy(deployments+", {apiVersion: v1, kind: Service}", "withdrawOnDeletion: true, "+to("east")))
	east.AwaitPresent(webRef)
	east.AwaitPresent("services/default/web")
	east.Patch(webRef, "metadata: {finalizers: [example.com/slow]}")

	h.Fleet.Delete("propagationpolicies/default/p")
	h.Fleet.Await("resourcebindings/default/web-service", retainedIn, "east")
	neverDeleted(t, h, "east", "services")

	east.Patch(webRef, "metadata: {finalizers: null}")
	east.AwaitGone("services/default/web")
}
