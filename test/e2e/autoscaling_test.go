package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	demoLoad = "fleet.skein.dev/demo-load"
	oneToTwo = `placement: {replicaScheduling: {weightPreference: {staticWeightList: [
      {targetCluster: {clusterNames: [member1]}, weight: 1}, {targetCluster: {clusterNames: [member2]}, weight: 2}]}}}`
	webTarget = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "
)

func autoscaler(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: autoscaling.karmada.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

// verdict reads a condition of a FederatedHPA, as "STATUS REASON: MESSAGE".
func (e *env) verdict(hpa, conditionType string) expect.Probe {
	c := `.status.conditions[?(@.type=="` + conditionType + `")]`
	return e.fleet.field("fhpa/"+hpa, c+".status} {"+c+".reason}: {"+c+".message")
}

// overdue leaves the only rule of a CronFederatedHPA as a long outage of the controller would.
func (e *env) overdue(cron string) {
	e.t.Helper()
	e.fleet.field("cronfhpa/"+cron, ".status.executionHistories[0].nextExecutionTime").ComesToContain("T")
	e.fleet.kubectl("patch", "cronfhpa/"+cron, "--subresource=status", "--type=json",
		"-p", `[{"op": "replace", "path": "/status/executionHistories/0/nextExecutionTime", "value": "2020-01-01T00:00:00Z"}]`)
}

func TestReplicasFollowTheLoadOfTwoMembersAndFallAfterTheWindow(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("apply", "-f", "artifacts/examples/autoscaling.yaml")
	e.across("statefulset/shop", ".status.readyReplicas").Becomes("1 2 -")
	e.verdict("shop", "ScalingActive").ComesToContain("True ValidMetricFound")

	// Both members have a pod shop-0. Three pods use 300m, twice the target of 50m each: ceil(3 * 2) = 6.
	e.member1.kubectl("annotate", "statefulset/shop", demoLoad+"=cpu=100m")
	e.member2.kubectl("annotate", "statefulset/shop", demoLoad+"=cpu=200m")
	e.across("statefulset/shop", ".status.readyReplicas").Becomes("2 4 -")
	e.fleet.field("fhpa/shop", ".status.currentReplicas} {.status.currentMetrics[0].resource.current.averageUtilization").Becomes("6 50")
	e.verdict("shop", "AbleToScale").ComesToContain("ReadyForNewScale")
	version := e.fleet.field("fhpa/shop", ".metadata.resourceVersion")
	version.Stays(version.Read(), 3*time.Second)

	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if got := words(e.fleet.skein("top", "pods", "shop-0", "-n", e.ns, "-C", "member1,member2")); got != "NAME CLUSTER CPU(cores) MEMORY(bytes) shop-0 member1 50m 8Mi shop-0 member2 50m 8Mi" {
		t.Errorf("skein top pods prints %s", got)
	}
	e.fleet.try("skein", "top", "clusters", "-C", "member1,member2").OK().Says("CPU(%)", "member1", "member2")
	e.member2.try("kubectl", "top", "pod", "shop-3").OK().Says("50m")

	e.member1.kubectl("annotate", "statefulset/shop", demoLoad+"-")
	e.member2.kubectl("annotate", "statefulset/shop", demoLoad+"=unreadable", "--overwrite")
	e.verdict("shop", "ScalingActive").ComesToContain("MetricsMissing: The replicas can rise but not fall: spec.metrics[0]: member2")
	e.member2.kubectl("annotate", "statefulset/shop", demoLoad+"-")
	e.verdict("shop", "AbleToScale").ComesToContain("ScaleDownStabilized")
	e.fleet.field("statefulset/shop", ".spec.replicas").Is("6")

	e.fleet.kubectl("patch", "fhpa/shop", "--type=merge", "-p", `{"spec": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 3}}}}`)
	e.across("statefulset/shop", ".spec.replicas").Becomes("1 2 -")
}

func TestACronRuleScalesUpFromZeroOnceAndRecordsFailures(t *testing.T) {
	e := parallel(t)
	const yearly = "rules: [{name: open, schedule: '0 0 1 1 *', timeZone: Asia/Tokyo, targetReplicas: 3}]"
	e.fleet.apply(autoscaler("CronFederatedHPA", "web", webTarget+yearly))
	e.overdue("web")
	e.fleet.field("cronfhpa/web", ".status.executionHistories[0].failedExecutions[0].message").ComesToContain("no such template")

	e.fleet.createDeployment("web", 0)
	e.propagate("apps/v1", "Deployment", oneToTwo)
	e.fleet.condition("rb/web-deployment", "Scheduled").Becomes("True")
	e.overdue("web")
	e.across("deployment/web", ".spec.replicas").Becomes("1 2 -")
	runs := e.fleet.field("cronfhpa/web", ".status.executionHistories[0].successfulExecutions[*].appliedReplicas")
	runs.Becomes("3")
	e.fleet.field("cronfhpa/web", ".status.executionHistories[0].successfulExecutions[0].scheduleTime").ComesToContain("-12-31T15:00:00Z")
	runs.Stays("3", time.Second)
}

func TestACustomResourceIsScaledThroughItsScaleSubresource(t *testing.T) {
	e := parallel(t)
	group := e.ns + ".example"
	e.fleet.createGadgetCRD(group)
	e.fleet.kubectl("patch", "crd/gadgets."+group, "--type=json", "-p", `[{"op": "add", "path": "/spec/versions/0/subresources",
		"value": {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}}]`)
	e.fleet.apply("{apiVersion: " + group + "/v1, kind: Gadget, metadata: {name: a}, spec: {size: 1}}")
	e.fleet.apply(autoscaler("FederatedHPA", "a", "scaleTargetRef: {apiVersion: "+group+"/v1, kind: Gadget, name: a}, minReplicas: 2, maxReplicas: 4"))
	e.fleet.field("gadgets."+group+"/a", ".spec.size").Becomes("2")
	e.verdict("a", "ScalingActive").ComesToContain("placed in no cluster")

	e.fleet.apply(autoscaler("CronFederatedHPA", "a", "scaleTargetRef: {apiVersion: "+group+"/v1, kind: Gadget, name: a}, rules: [{name: a, schedule: '@yearly', targetReplicas: 0}]"))
	e.overdue("a")
	e.fleet.field("gadgets."+group+"/a", ".spec.size").Becomes("0")
	e.verdict("a", "ScalingActive").ComesToContain("ScalingDisabled")
}

func TestMembersOwnAutoscalersAreLeftToScaleAndRivalsAreReported(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 3)
	e.propagate("apps/v1", "Deployment", oneToTwo)
	e.across("deployment/web", ".spec.replicas").Becomes("1 2 -")
	e.fleet.apply(autoscaler("FederatedHPA", "first", webTarget+"maxReplicas: 9"))
	e.fleet.apply(autoscaler("FederatedHPA", "second", webTarget+"minReplicas: 8, maxReplicas: 9"))
	e.verdict("second", "ScalingActive").ComesToContain("False AmbiguousTarget: Deployment " + e.ns + "/web: the older FederatedHPA first")
	e.verdict("first", "ScalingActive").ComesToContain("requests no cpu")

	e.fleet.apply("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: own}, spec: {" + webTarget + "maxReplicas: 9}}")
	e.propagate("autoscaling/v2", "HorizontalPodAutoscaler", to("member1", "member2"))
	const retained = `.metadata.labels.resourcetemplate\.karmada\.io/retain-replicas`
	e.across("deployment/web", retained).Becomes("true true -")
	e.verdict("first", "ScalingActive").ComesToContain("the HorizontalPodAutoscaler own scales it in the members")
	e.member1.kubectl("scale", "deployment/web", "--replicas=4")
	e.fleet.field("deployment/web", ".spec.replicas").Becomes("6")
	e.across("deployment/web", ".spec.replicas").Is("4 2 -")

	e.fleet.kubectl("delete", "hpa/own")
	e.across("deployment/web", ".spec.replicas").Becomes("2 4 -")
	e.fleet.field("deployment/web", retained).Is("")
}

func TestWritingAnAutoscalerNeedsFleetAccess(t *testing.T) {
	e := parallel(t)
	e.host.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user="+e.ns)
	editor := e.host.as(e.ns)
	editor.prints("get", "fhpa,cronfhpa", "-o", "name").Becomes("")
	editor.tryApply(autoscaler("FederatedHPA", "web", webTarget+"maxReplicas: 9")).Refused("skein-user")
}
