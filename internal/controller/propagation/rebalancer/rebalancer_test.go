package rebalancer_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/controller/propagation/rebalancer"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	rebalancerRef = "workloadrebalancers/back"
	results       = "{range .status.observedWorkloads[*]}{.workload.name}={.result}{.reason} {end}"
	triggeredAt   = "{.spec.rescheduleTriggeredAt}"
	noon          = "2030-01-01T12:00:00Z"
)

// start runs the reconciler at noon, with bindings for the Deployments web and api.
func start(t *testing.T) (*fakehub.Hub, *clocktesting.FakePassiveClock) {
	t.Helper()
	t.Parallel()
	h, now := fakehub.New(t), clocktesting.NewFakePassiveClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	h.Fleet.Apply(manifest.Binding("apps/v1", "Deployment", "web", "") + manifest.Binding("apps/v1", "Deployment", "api", ""))
	h.Fleet.PatchStatus("resourcebindings/api-deployment", "{lastScheduledTime: '"+noon+"'}")
	h.Run(rebalancer.New(h.Cache, now).Run)
	return h, now
}

func rebalance(deployments ...string) string {
	var workloads string
	for _, name := range deployments {
		workloads += "{apiVersion: apps/v1, kind: Deployment, namespace: default, name: " + name + "}, "
	}
	return manifest.Object("apps.karmada.io/v1alpha1", "WorkloadRebalancer", "back", "spec: {workloads: ["+workloads+"]}")
}

func TestEachWorkloadIsTriggeredAfterItsLastSchedulingOrIsReportedMissing(t *testing.T) {
	h, _ := start(t)
	h.Fleet.Apply(rebalance("web", "api", "absent"))
	h.Fleet.Await(rebalancerRef, results+"{.status.finishTime}", "web=Successful api=Successful absent=FailedReferencedBindingNotFound "+noon)
	h.Fleet.Want("resourcebindings/web-deployment", triggeredAt, noon)
	h.Fleet.Want("resourcebindings/api-deployment", triggeredAt, "2030-01-01T12:00:01Z")
}

func TestAnEditTriggersOnlyNewWorkloadsAndForgetsOnlyFailures(t *testing.T) {
	h, _ := start(t)
	h.Fleet.Apply(rebalance("web", "absent"))
	h.Fleet.Await(rebalancerRef, "{.status.observedGeneration}", "1")
	h.Fleet.Apply(rebalance("api"))
	h.Fleet.Await(rebalancerRef, results, "web=Successful api=Successful ")
	h.Fleet.WantRequests("update resourcebindings default/web", 1)
}

func TestAFailedWriteIsRetriedWithoutMovingTheOtherWorkloadsAgain(t *testing.T) {
	h, _ := start(t)
	answer := h.Fleet.Refuse("update resourcebindings default/api", http.StatusInternalServerError)
	h.Fleet.Apply(rebalance("api", "web"))
	h.Fleet.Await(rebalancerRef, results+"{.status.finishTime}", "web=Successful ")
	answer()
	h.Fleet.Await(rebalancerRef, results+"{.status.finishTime}", "web=Successful api=Successful "+noon)
	h.Fleet.WantRequests("update resourcebindings default/web", 1)
}

func TestARebalancerIsDeletedOnceItsTTLHasPassed(t *testing.T) {
	h, now := start(t)
	h.Fleet.Apply(rebalance("web"))
	h.Fleet.Patch(rebalancerRef, "spec: {ttlSecondsAfterFinished: 1}")
	h.Fleet.Await(rebalancerRef, "{.status.observedGeneration} {.status.finishTime}", "2 "+noon)
	// One worker takes the second rebalancer after the first.
	h.Fleet.Apply(strings.Replace(rebalance("api"), "back", "marker", 1))
	h.Fleet.Await("workloadrebalancers/marker", results, "api=Successful ")
	h.Fleet.WantRequests("delete", 0)

	now.SetTime(now.Now().Add(time.Second))
	h.Fleet.AwaitGone(rebalancerRef)
	h.Fleet.WantRequests("delete workloadrebalancers marker", 0)
}
