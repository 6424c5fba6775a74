package cronhpa_test

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/controller/autoscaling/cronhpa"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	cron     = "cronfederatedhpas/open"
	web      = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "
	applied  = "{.status.executionHistories[0].successfulExecutions[*].appliedReplicas}"
	failures = "{.status.executionHistories[0].failedExecutions[*].message}"
	next     = "{.status.executionHistories[0].nextExecutionTime}"
	// defaults are what the server gives a rule.
	defaults = "suspend: false, successfulHistoryLimit: 3, failedHistoryLimit: 3, "
)

func autoscaler(kind, name, spec string) string {
	return manifest.Object("autoscaling.karmada.io/v1alpha1", kind, name, "spec: {"+spec+"}")
}

// runOnce stores objects and a rule for each New Year in Tokyo, and then lets one New Year pass.
func runOnce(t *testing.T, objects, target, rule string) *fakehub.Hub {
	t.Helper()
	t.Parallel()
	// The server dates the rule by the real clock, so this one begins before that.
	h, now := fakehub.New(t), clocktesting.NewFakePassiveClock(time.Date(2020, 6, 1, 0, 0, 0, 0, time.UTC))
	h.Fleet.Apply(objects + autoscaler("CronFederatedHPA", "open", target+"rules: [{name: open, schedule: '0 0 1 1 *', timeZone: Asia/Tokyo, "+defaults+rule+"}]"))
	h.Run(cronhpa.New(h.Cache, interpreter.NewRegistry(), now).Run)
	h.Fleet.Await(cron, next, "2020-12-31T15:00:00Z")
	h.Fleet.WantRequests("patch", 0)

	now.SetTime(now.Now().AddDate(1, 0, 0))
	// The reconciler's timer is a real one, and any change wakes it.
	h.Fleet.Patch(cron, "metadata: {labels: {woken: 'yes'}}")
	h.Fleet.Await(cron, next, "2021-12-31T15:00:00Z")
	return h
}

func TestADueRuleScalesItsTargetOnceAndRecordsIt(t *testing.T) {
	// A FederatedHPA rests while its target has no replicas.
	h := runOnce(t, manifest.Deployment("web", 0, "")+autoscaler("FederatedHPA", "hpa", web+"maxReplicas: 9"), web, "targetReplicas: 3")
	h.Fleet.Want("deployments/web", manifest.Replicas, "3")
	h.Fleet.Want(cron, applied+failures, "3")
	h.Fleet.WantRequests("patch deployments", 1)
}

func TestADueRuleSetsOnlyTheBoundsThatItNames(t *testing.T) {
	h := runOnce(t, autoscaler("FederatedHPA", "hpa", web+"minReplicas: 1, maxReplicas: 9"),
		"scaleTargetRef: {apiVersion: autoscaling.karmada.io/v1alpha1, kind: FederatedHPA, name: hpa}, ", "targetMinReplicas: 4")
	h.Fleet.Want("federatedhpas/hpa", "{.spec.minReplicas} {.spec.maxReplicas}", "4 9")
}

func TestARuleThatCannotBeRunIsRecordedAsFailedAndChangesNothing(t *testing.T) {
	for why, objects := range map[string]string{
		"the fleet has no such template":      "",
		"the FederatedHPA hpa would undo it":  manifest.Deployment("web", 1, "") + autoscaler("FederatedHPA", "hpa", web+"maxReplicas: 9"),
		"the members keep their own replicas": manifest.Deployment("web, labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}", 1, ""),
	} {
		t.Run(why, func(t *testing.T) {
			h := runOnce(t, objects, web, "targetReplicas: 3")
			h.Fleet.AwaitContaining(cron, failures, why)
			h.Fleet.AwaitEvent("open", why)
			h.Fleet.WantRequests("patch deployments", 0)
		})
	}
}
