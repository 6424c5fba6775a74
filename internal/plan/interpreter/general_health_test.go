package interpreter

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func verdictOn(t *testing.T, kind Kind, live *unstructured.Unstructured) string {
	t.Helper()
	verdict, err := kind.Health(t.Context(), live)
	must(t, err)
	equal(t, verdict.Healthy, verdict.Reason == "")
	return strings.TrimSuffix(verdict.Reason+": "+verdict.Message, ": ")
}

func TestTheGeneralRulesBelieveOnlyWhatAStatusPlainlySays(t *testing.T) {
	const (
		early, late = "lastTransitionTime: '2030-01-01T00:00:00Z'", "lastTransitionTime: '2030-01-02T00:00:00Z'"
		unseen      = "Progressing: its controller has not seen the latest edit"
	)
	for _, tt := range []struct{ spec, status, want string }{
		{"replicas: 3", "", ""},
		{"replicas: 3", "readyReplicas: 0", "Progressing: 0 of 3 replicas are ready"},
		{"replicas: 3", "readyReplicas: 3, availableReplicas: 2", "Progressing: 2 of 3 replicas are available"},
		{"replicas: 3", "replicas: 3, unavailableReplicas: 3", "Progressing: 0 of 3 replicas are ready"},
		{"replicas: 3", "replicas: 3", ""},
		{"replicas: 3", "desiredReplicas: 2, readyReplicas: 2", ""},
		{"", "desiredNumberScheduled: 2, numberReady: 1", "Progressing: 1 of 2 replicas are ready"},
		{"replicas: 0", "readyReplicas: 0, conditions: [{type: Available, status: 'False'}]", ""},
		{"replicas: 3", "phase: Succeeded, readyReplicas: 0, conditions: [{type: Ready, status: 'False'}]", ""},
		{"suspend: true", "phase: Pending", ""},
		{"suspend: true", "conditions: [{type: Ready, status: 'False', reason: BuildFailed}]", "Progressing: Ready is False: BuildFailed"},

		{"", "phase: Failed, message: no disk", "Failed: status.phase is Failed: no disk"},
		{"", "state: SUBMISSION_FAILED", "Failed: status.state is SUBMISSION_FAILED"},
		{"", "state: {phase: Error}", "Failed: status.state.phase is Error"},
		{"", "health: {status: Degraded}", "Failed: status.health.status is Degraded"},
		{"", "phase: Pending", "Progressing: status.phase is Pending"},
		{"", "ready: false", "Progressing: status.ready is false"},
		{"", "phase: Failover", ""},
		{"", "state: NoError", ""},
		{"", "phase: Running", ""},
		{"", "phase: 3, conditions: {a: b}, observedGeneration: 7c9f", ""},

		{"", "conditions: [{type: Failed, status: 'True'}]", "Failed: Failed is True"},
		{"", "conditions: [{type: Degraded, status: 'True', " + early + "}, {type: Ready, status: 'True', " + late + "}]", "Failed: Degraded is True"},
		{"", "conditions: [{type: Succeeded, status: 'False'}]", "Failed: Succeeded is False"},
		{"", "conditions: [{type: Succeeded, status: Unknown}]", ""},
		{"", "conditions: [{type: Synced, status: 'False'}, {type: Ready, status: 'True'}]", "Progressing: Synced is False"},
		{"", "conditions: [{type: Degraded, status: 'False'}, {type: NoError, status: 'True'}, {type: Progressing, status: 'False'}]", ""},
		{"", "conditions: [{type: Failed, status: 'True'}, {type: Succeeded, status: 'True'}]", ""},
		{"", "conditions: [{type: Ready, status: 'True', " + late + "}, {type: Failed, status: 'True', " + early + "}]", ""},
		{"", "conditions: [{type: Failed, status: 'True', " + late + "}, {type: Running, status: 'True', " + early + "}]", "Failed: Failed is True"},
		{"", "conditions: [{type: Ready, status: 'False'}, {type: Ready, status: 'True'}]", ""},

		{"", "conditions: [{type: Degraded, status: false}, {type: Ready, status: true}, {type: Other, status: {a: b}}]", ""},
		{"", "conditions: [{type: Ready, status: false}]", "Progressing: Ready is False"},

		// Strimzi
		{"", "conditions: [{type: NotReady, status: 'True', reason: TimeoutException}]", "Progressing: NotReady is True: TimeoutException"},
		{"replicas: 0", "conditions: [{type: NotReady, status: 'True', reason: TimeoutException}]", "Progressing: NotReady is True: TimeoutException"},
		{"", "conditions: [{type: Warning, status: 'True'}, {type: Ready, status: 'True'}]", ""},
		{"replicas: 2", "readyReplicas: 1, conditions: [{type: ReconciliationPaused, status: 'True'}]", ""},
		// Argo CD
		{"", "health: {status: Healthy}, conditions: [{type: ComparisonError, message: no repo}]", "Failed: ComparisonError is True: no repo"},
		{"", "health: {status: Healthy}, conditions: [{type: SharedResourceWarning}]", ""},
		{"", "health: {status: Missing}", "Progressing: status.health.status is Missing"},
		// ECK
		{"", "phase: Ready, health: unknown", "Progressing: status.health is unknown"},
		{"", "phase: Ready, health: yellow", ""},
		{"", "phase: ApplyingChanges, health: green", "Progressing: status.phase is ApplyingChanges"},
		{"", "phase: Stalled, health: green", "Failed: status.phase is Stalled"},
		// KubeVirt
		{"", "printableStatus: Stopped, conditions: [{type: Ready, status: 'False'}]", ""},
		{"", "printableStatus: ErrImagePull", "Failed: status.printableStatus is ErrImagePull"},
		{"", "printableStatus: Running, ready: true", ""},
		// CloudNativePG
		{"instances: 3", "instances: 2, readyInstances: 2, conditions: [{type: Ready, status: 'True'}]", "Progressing: 2 of 3 instances are ready"},
		{"instances: 3", "phase: Cluster in healthy state, readyInstances: 3", ""},
		{"", "phase: Cluster is unrecoverable", "Failed: status.phase is Cluster is unrecoverable"},
		{"", "phase: Unable to create objects", "Failed: status.phase is Unable to create objects"},
		{"instances: 3", "conditions: [{type: Ready, status: 'False'}, {type: cnpg.io/hibernation, status: 'True'}]", ""},
		// Crossplane
		{"", "conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False', reason: ReconcilePaused}]", ""},
		// Tekton
		{"", "conditions: [{type: Succeeded, status: Unknown, reason: Running}]", ""},
		{"", "conditions: [{type: Succeeded, status: Unknown, reason: Pending}]", "Progressing: Succeeded is Unknown: Pending"},
		// Istio
		{"", "validationMessages: [{level: WARNING}, {level: ERROR, type: {code: IST0101}}]", "Failed: status.validationMessages has an error: IST0101"},
		{"", "validationMessages: [{level: WARNING}, 7]", ""},
		// Velero
		{"", "phase: New", "Progressing: status.phase is New"},
		{"", "phase: PartiallyFailed", "Failed: status.phase is PartiallyFailed"},
		// Knative
		{"", "desiredReplicas: 0, conditions: [{type: Active, status: 'False'}, {type: Ready, status: 'True'}]", ""},

		{"", "observedGeneration: 1", unseen},
		{"", "observedGeneration: '1'", unseen},
		{"", "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", unseen},
		{"", "conditions: [{type: Created, status: 'True', observedGeneration: 1}, {type: Ready, status: 'True', observedGeneration: 2}]", ""},
	} {
		t.Run(tt.spec+"/"+tt.status, func(t *testing.T) {
			live := object(t, "Gadget", fmt.Sprintf("metadata: {generation: 2}, spec: {%s}, status: {%s}", tt.spec, tt.status))
			equal(t, tt.want, verdictOn(t, kindOf(live), live))
			equal(t, tt.want, verdictOn(t, define(t, schemaless), live))
		})
	}
}

func TestKubernetesOwnKindsAtRestAreHealthy(t *testing.T) {
	for _, text := range []string{
		"apiVersion: v1, kind: Namespace, status: {phase: Active}",
		"apiVersion: v1, kind: PersistentVolume, status: {phase: Released}",
		"apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Bound}",
		"apiVersion: v1, kind: ResourceQuota, status: {hard: {pods: '1'}, used: {pods: '1'}}",
		"apiVersion: v1, kind: ReplicationController, spec: {replicas: 1}, status: {replicas: 1, readyReplicas: 1}",
		"apiVersion: batch/v1, kind: CronJob, status: {}",
		"apiVersion: apiregistration.k8s.io/v1, kind: APIService, status: {conditions: [{type: Available, status: 'True'}]}",
		"apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, status: {conditions: [{type: Dangling, status: 'False'}]}",
		"apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: {conditions: [{type: Established, status: 'True'}]}",
	} {
		live := &unstructured.Unstructured{Object: fields(t, text)}
		if got := verdictOn(t, kindOf(live), live); got != "" {
			t.Errorf("%s: %s", text, got)
		}
	}
}

func TestACountThatTheSchemaHasAndTheStatusOmitsIsZero(t *testing.T) {
	kind := define(t, withStatus("properties: {readyReplicas: {type: integer}}"))
	equal(t, "Progressing: 0 of 3 replicas are ready", verdictOn(t, kind, object(t, "Gadget", "spec: {replicas: 3}, status: {replicas: 3}")))
}

func TestAFailedCopyFailsItsTemplate(t *testing.T) {
	kind, template := define(t, schemaless), object(t, "Gadget", "metadata: {generation: 1}")
	a, b := reportOf(t, "a", 0, object(t, "Gadget", "status: {phase: Running}")), reportOf(t, "b", 0, object(t, "Gadget", "status: {phase: Failed}"))
	a.Health, b.Health = workv1alpha2.ResourceHealthy, workv1alpha2.ResourceUnhealthy
	status, err := kind.Aggregate(t.Context(), Aggregation{Template: template, Placed: true, Reports: []Report{a, b}})
	must(t, err)
	template.Object["status"] = status
	result, err := kstatus.Compute(template)
	must(t, err)
	equal(t, kstatus.FailedStatus, result.Status)
	equal(t, "b: status.phase is Failed", result.Message)
	equal[any](t, "Failed", status["phase"])
	equal(t, true, Waiting(template))
}
