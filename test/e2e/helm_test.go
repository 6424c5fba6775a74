package e2e

import "testing"

const stallChart = "test/e2e/testdata/stall"

// placeStall sends the release stall to two members. Whatever has the tag risky is broken in the second.
func (e *env) placeStall() {
	e.t.Helper()
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: spoil}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {tag: risky}}}
  - {apiVersion: apps/v1, kind: DaemonSet, labelSelector: {matchLabels: {tag: risky}}}
  - {apiVersion: v1, kind: Pod, labelSelector: {matchLabels: {tag: risky}}}
  overrideRules:
  - targetCluster: {clusterNames: [member2]}
    overriders: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: stall}
spec: {resourceSelectors: [{helmRelease: stall}], ` + to("member1", "member2") + "}")
}

func TestAnAtomicReleaseStaysIfHealthyAndIsRolledBackIfOneMemberIsBroken(t *testing.T) {
	withEach(t, func(_ *testing.T, e *env, h helm) {
		e.placeStall()
		running := e.across("deployment/web", image+"}={.status.updatedReplicas}/{.status.availableReplicas")
		h.run(e.fleet, "install", "stall", stallChart, h.atomic, h.wait, "--timeout=90s")
		running.Is("app:good=2/2 app:good=2/2 -")
		e.across("daemonset/agent", ".status.numberAvailable").Is("1 1 -")

		// The timeout is that of the rollback too, which on a busy machine goes on after Helm has ended.
		h.timesOut(e.fleet, "Deployment", "upgrade", "stall", stallChart, "--set=web=risky", h.atomic, "--timeout=10s")
		h.run(e.fleet, "history", "stall").Says("Rollback")
		e.fleet.field("deployment/web", image).Is("app:good")
		e.member1.prints("get", "replicasets", "-o", "jsonpath={.items[*]"+image+"}").ComesToContain("app:risky")
		e.member2.prints("get", "replicasets", "-o", "jsonpath={.items[*]"+image+"}").ComesToContain("app:broken")
		running.Becomes("app:good=2/2 app:good=2/2 -")
	}, helm4, helm4Legacy, helm3)
}

// In each case the template's counts alone would satisfy these waits.
func TestHelmsPollingWaitPassesNeitherABrokenDaemonSetNorARolloutThatWasRolledBack(t *testing.T) {
	withEach(t, func(_ *testing.T, e *env, h helm) {
		e.placeStall()
		h.run(e.fleet, "install", "stall", stallChart, "--set=agent=risky")
		e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
		e.across("daemonset/agent", ".status.numberReady}/{.status.updatedNumberScheduled").Becomes("1/1 0/1 -")
		e.fleet.field("daemonset/agent", ".status.numberReady}/{.status.updatedNumberScheduled").Becomes("0/1")
		h.timesOut(e.fleet, "DaemonSet", "upgrade", "stall", stallChart, "--set=agent=risky", "--timeout=3s")
		h.run(e.fleet, "upgrade", "stall", stallChart, "--set=agent=good", h.wait, "--timeout=90s")
		e.across("daemonset/agent", ".status.numberReady").Is("1 1 -")

		e.fleet.stage("web", "onFailure: Rollback, stages: [{name: canary, clusters: {clusterNames: [member1]}, deadlineSeconds: 1}]")
		e.fleet.rollout("status", "web", "--timeout=90s").OK()
		h.run(e.fleet, "upgrade", "stall", stallChart, "--set=web=broken")
		e.fleet.field("rolloutpolicy/web", ".status.phase").Becomes("RolledBack")
		e.across("deployment/web", image+"}={.status.replicas").Becomes("app:good=2 app:good=2 -")
		e.fleet.field("deployment/web", ".status.replicas}/{.status.updatedReplicas}/{.status.availableReplicas").Becomes("2/2/2")
		h.timesOut(e.fleet, "Deployment", "upgrade", "stall", stallChart, "--set=web=broken", "--timeout=3s")
	}, helm4Legacy, helm3)
}

func TestHelmTestRunsInEveryMemberAndPrintsALog(t *testing.T) {
	withEach(t, func(_ *testing.T, e *env, h helm) {
		e.placeStall()
		h.run(e.fleet, "install", "stall", stallChart)
		tested := h.run(e.fleet, "test", "stall", "--logs", "--timeout=90s")
		e.across("pod/check", ".status.phase").Is("Succeeded Succeeded -")
		tested.Says("POD LOGS: check", e.member1.kubectl("logs", "check"))

		// The pod of the first run, which has succeeded, does not speak for the second.
		h.run(e.fleet, "upgrade", "stall", stallChart, "--set=check=risky")
		e.fleet.try(h.program, "test", "stall", "--timeout=8s").Refused("Failed")
		e.across("pod/check", ".spec.containers[0].image}={.status.phase").Becomes("app:risky=Succeeded app:broken=Running -")
	}, helm4, helm3)
}
