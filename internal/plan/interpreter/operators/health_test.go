package operators

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// resource makes shop/web, at generation 2, of a kind such as "Job.batch.volcano.sh". The version is one that no project has.
func resource(t *testing.T, kind, spec, status string) (*unstructured.Unstructured, interpreter.Kind) {
	t.Helper()
	name, group, _ := strings.Cut(kind, ".")
	obj := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: %s/v9, kind: %s, metadata: {namespace: shop, name: web, generation: 2}, spec: {%s}, status: {%s}}", group, name, spec, status)
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	gvk := obj.GroupVersionKind()
	if !Knows(gvk.GroupKind()) {
		t.Fatalf("%s is not known", kind)
	}
	return obj, Extend(gvk.GroupKind(), interpreter.NewRegistry().For(gvk))
}

// conditions lists conditions that are written as Type=Status or Type=Status=Reason.
func conditions(all ...string) string {
	for i, c := range all {
		parts := strings.Split(c+"=", "=")
		all[i] = fmt.Sprintf("{type: %s, status: '%s', reason: '%s'}", parts[0], parts[1], parts[2])
	}
	return "conditions: [" + strings.Join(all, ", ") + "]"
}

func TestEachProjectsStatusIsRead(t *testing.T) {
	const (
		healthy = ""
		silent  = "Progressing: its operator has reported no status"
		unseen  = "Progressing: its controller has not seen the latest edit"
		three   = "replicas: 3"
		parent  = "parentRefs: [{name: edge}]"
	)
	type row struct{ spec, status, want string }
	for kind, rows := range map[string][]row{
		"CloneSet.apps.kruise.io": {
			{three, "replicas: 3, readyReplicas: 3, updatedReplicas: 3, " + conditions("FailedScale=True"), healthy},
			{three, "replicas: 5, readyReplicas: 5, " + conditions("FailedScale=True"), "Failed: FailedScale is True"},
			{three, "readyReplicas: 3, updatedReplicas: 0, expectedUpdatedReplicas: 3, " + conditions("FailedUpdate=True"), "Failed: FailedUpdate is True"},
			{three, "readyReplicas: 3, " + conditions("Progressing=False=ProgressDeadlineExceeded"), "Failed: Progressing is False: ProgressDeadlineExceeded"},
			{three + ", updateStrategy: {rollingUpdate: {partition: 100%}}", "readyReplicas: 3, updatedReplicas: 0", healthy},
			{three + ", updateStrategy: {rollingUpdate: {paused: true}}", "readyReplicas: 3, updatedReplicas: 1, expectedUpdatedReplicas: 3", healthy},
			{three, "", silent},
			{three, "observedGeneration: 1, readyReplicas: 3", unseen},
			{three, "replicas: 3", "Progressing: 0 of 3 replicas are ready"},
			{three, "readyReplicas: 3, updatedReplicas: 1", "Progressing: 1 of 3 replicas are updated and ready"},
			{three, "readyReplicas: 3, updatedReplicas: 3, updatedReadyReplicas: 3", healthy},
			{three + ", updateStrategy: {partition: 60%}", "readyReplicas: 3, updatedReplicas: 1, expectedUpdatedReplicas: 1", healthy},
			{three, conditions("FailedScale=True"), "Failed: FailedScale is True"},
			{"replicas: 0, updateStrategy: null", "observedGeneration: 2, updatedReplicas: 0", healthy},
			{"replicas: many", "replicas: 1", "Progressing: its status cannot be read"},
		},
		"StatefulSet.apps.kruise.io": {
			{three + ", updateStrategy: {rollingUpdate: {partition: 2}}", "readyReplicas: 3, updatedReplicas: 1, " + conditions("FailedCreatePod=True"), healthy},
			{three, "readyReplicas: 3, updatedReplicas: 1", "Progressing: 1 of 3 replicas are updated"},
		},
		"DaemonSet.apps.kruise.io": {
			{"", "desiredNumberScheduled: 2, numberReady: 1", "Progressing: 1 of 2 pods are ready"},
			{"", "desiredNumberScheduled: 2, numberReady: 2, updatedNumberScheduled: 1", "Progressing: 1 of 2 pods are updated"},
			{"", "desiredNumberScheduled: 2, numberReady: 2, updatedNumberScheduled: 2", healthy},
		},
		"UnitedDeployment.apps.kruise.io": {
			{three, "readyReplicas: 3, updatedReplicas: 3, " + conditions("SubsetFailure=False"), healthy},
			{three, conditions("SubsetProvisioned=False=Error"), "Failed: SubsetProvisioned is False: Error"},
		},
		"SidecarSet.apps.kruise.io": {
			{"", "matchedPods: 2, readyPods: 2", healthy},
			{"", "matchedPods: 0", healthy},
			{"", "matchedPods: 2, readyPods: 2, updatedPods: 1", "Progressing: 1 of 2 matched pods are updated"},
		},
		"BroadcastJob.apps.kruise.io": {
			{"", "phase: running, failed: 2", "Failed: 2 of its pods failed"},
			{"", conditions("Complete=True"), healthy},
			{"", "phase: running", healthy},
			{"", "phase: completed, failed: 1", "Failed: 1 of its pods failed"},
		},
		"AdvancedCronJob.apps.kruise.io": {{"", "type: Job", healthy}, {"", "", silent}},
		"Workflow.argoproj.io": {
			{"", "", silent},
			{"", "phase: Running", healthy},
			{"", "phase: Error, message: no such template", "Failed: status.phase is Error: no such template"},
		},
		"CronWorkflow.argoproj.io": {{"", "", healthy}, {"", conditions("SpecError=True"), "Failed: SpecError is True"}},
		"Rollout.argoproj.io": {
			{three, "observedGeneration: '2', phase: Healthy, availableReplicas: 3", healthy},
			{three, "observedGeneration: '1', phase: Healthy, availableReplicas: 3", unseen},
			{three, "phase: Paused, pauseConditions: [{}], availableReplicas: 3", "Progressing: status.phase is Paused"},
			{three + ", paused: true", "phase: Paused, availableReplicas: 3, updatedReplicas: 3", healthy},
			{three, "phase: Degraded", "Failed: status.phase is Degraded"},
			{three, "replicas: 3", "Progressing: 0 of 3 replicas are available"},
		},
		"Experiment.argoproj.io":  {{"", conditions("InvalidSpec=True"), "Failed: InvalidSpec is True"}},
		"AnalysisRun.argoproj.io": {{"", "phase: Successful", healthy}, {"", "phase: Inconclusive", "Failed: status.phase is Inconclusive"}},
		"HelmRelease.helm.toolkit.fluxcd.io": {
			{"suspend: true", conditions("Ready=False=RollbackSucceeded"), "Failed: Ready is False: RollbackSucceeded"},
			{"", "observedGeneration: -1", unseen},
			{"", conditions("Ready=True"), healthy},
			{"", conditions("Ready=True", "Reconciling=True"), "Progressing: its controller is reconciling it"},
			{"", conditions("Ready=False=DependencyNotReady"), "Progressing: Ready is False: DependencyNotReady"},
			{"suspend: true", "observedGeneration: 1, " + conditions("Ready=True"), healthy},
			{"suspend: true", conditions("Ready=False=InstallFailed"), "Failed: Ready is False: InstallFailed"},
		},
		"HelmRepository.source.toolkit.fluxcd.io": {{"", "", silent}, {"type: oci", "", healthy}, {"type: oci", "observedGeneration: -1", healthy}},
		"Alert.notification.toolkit.fluxcd.io":    {{"", "", healthy}},
		"ClusterPolicy.kyverno.io": {
			{"", "ready: true", healthy},
			{"", "ready: true, " + conditions("Ready=False=Failed"), "Failed: Ready is False: Failed"},
		},
		"ValidatingPolicy.policies.kyverno.io": {
			{"", "conditionStatus: {ready: true}", healthy},
			{"", "conditionStatus: {ready: false}", "Progressing: it is not ready"},
		},
		"GeneratingPolicy.policies.kyverno.io": {
			{"", "", healthy},
			{"", "conditionStatus: {ready: false}", "Progressing: it is not ready"},
		},
		"PyTorchJob.kubeflow.org": {
			{"", conditions("Created=True"), "Progressing: it has no condition Running yet"},
			{"", conditions("Created=True", "Running=True"), healthy},
			{"", conditions("Running=False", "Succeeded=True"), healthy},
			{"", conditions("Running=False", "Suspended=True"), healthy},
			{"", conditions("Running=False", "Failed=True"), "Failed: Failed is True"},
		},
		"TrainJob.trainer.kubeflow.org": {
			{"", "jobsStatus: [{succeeded: 1}, {failed: 1}]", "Progressing: one of its jobs has failed"},
			{"", conditions("Complete=True"), healthy},
			{"", "jobsStatus: [{active: 1}]", healthy},
			{"", conditions("Suspended=False"), "Progressing: none of its jobs runs yet"},
		},
		"Notebook.kubeflow.org": {{"", "readyReplicas: 1", healthy}, {"", "readyReplicas: 0", "Progressing: 0 of 1 replicas are ready"}},
		"RayCluster.ray.io": {
			{"", conditions("RayClusterProvisioned=True"), healthy},
			{"", conditions("RayClusterProvisioned=False"), "Progressing: RayClusterProvisioned is False"},
			{"", "state: ready, observedGeneration: 1", healthy},
			{"", conditions("HeadPodReady=True"), healthy},
			{"", "state: ready, " + conditions("HeadPodReady=False"), "Progressing: HeadPodReady is False"},
			{"", "state: ready, desiredWorkerReplicas: 2, readyWorkerReplicas: 1", "Progressing: 1 of 2 workers are ready"},
			{"suspend: true", "state: suspended", healthy},
		},
		"RayJob.ray.io": {
			{"", "jobDeploymentStatus: Running", healthy},
			{"", "jobDeploymentStatus: Running, jobId: a", "Progressing: status.jobStatus is not set"},
			{"", "jobDeploymentStatus: Complete, jobStatus: STOPPED", "Failed: status.jobStatus is STOPPED"},
			{"", "jobDeploymentStatus: Initializing", "Progressing: status.jobDeploymentStatus is Initializing"},
			{"", "jobDeploymentStatus: Running, jobStatus: RUNNING", healthy},
			{"", "jobDeploymentStatus: Complete, jobStatus: FAILED", "Failed: status.jobStatus is FAILED"},
		},
		"RayService.ray.io": {
			{"suspend: true", conditions("Ready=False=SuspendComplete", "Suspended=True"), healthy},
			{"", conditions("Ready=True", "RollbackInProgress=True"), "Progressing: it is moving to another Ray cluster"},
			{"", "serviceStatus: Running", healthy},
			{"", conditions("Ready=True", "UpgradeInProgress=False"), healthy},
			{"", "serviceStatus: Running, activeServiceStatus: {applicationStatuses: {a: {status: UNHEALTHY}}}",
				"Failed: one of its Serve applications is unhealthy, or failed to deploy"},
		},
		"SparkApplication.sparkoperator.k8s.io": {
			{"", "applicationState: {state: COMPLETED}", healthy},
			{"", "applicationState: {state: FAILED, errorMessage: OOM}", "Failed: status.applicationState.state is FAILED: OOM"},
		},
		"ScheduledSparkApplication.sparkoperator.k8s.io": {{"", "scheduleState: Scheduled", healthy}, {"", "", silent}},
		"FlinkDeployment.flink.apache.org": {
			{"job: {}", "lifecycleState: STABLE", healthy},
			{"", "lifecycleState: STABLE", healthy},
			{"job: {}", "lifecycleState: DEPLOYED", "Progressing: status.jobManagerDeploymentStatus is not set"},
			{"job: {}", "lifecycleState: STABLE, jobManagerDeploymentStatus: READY, jobStatus: {}", "Progressing: status.jobStatus.state is not set"},
			{"job: {}", "lifecycleState: STABLE, jobStatus: {state: RUNNING}, error: bad spec", "Progressing: its operator reports an error: bad spec"},
			{"job: {}", "reconciliationStatus: {state: ROLLED_BACK}, jobStatus: {state: RUNNING}", "Failed: status.reconciliationStatus.state is ROLLED_BACK"},
			{"", "lifecycleState: STABLE, jobManagerDeploymentStatus: READY, jobStatus: {}", healthy},
			{"job: {}", "jobManagerDeploymentStatus: READY, jobStatus: {state: RUNNING}", healthy},
			{"job: {}", "jobManagerDeploymentStatus: READY, jobStatus: {state: RESTARTING}", "Progressing: status.jobStatus.state is RESTARTING"},
			{"job: {}", "jobManagerDeploymentStatus: ERROR, error: no image", "Failed: status.jobManagerDeploymentStatus is ERROR: no image"},
			{"job: {state: suspended}", "lifecycleState: SUSPENDED, jobManagerDeploymentStatus: MISSING", healthy},
		},
		"FlinkSessionJob.flink.apache.org": {
			{"job: {}", "jobStatus: {state: FAILED}", "Failed: status.jobStatus.state is FAILED"},
			{"job: {}", "lifecycleState: STABLE", healthy},
		},
		"Job.batch.volcano.sh": {
			{"", "state: {phase: Running}", healthy},
			{"", "state: {phase: Pending}", "Progressing: status.state.phase is Pending"},
			{"", "state: {phase: Aborted}", "Failed: status.state.phase is Aborted"},
		},
		"Certificate.cert-manager.io": {
			{"", conditions("Ready=True", "Issuing=True"), healthy},
			{"", "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", unseen},
			{"", conditions("Ready=False=DoesNotExist", "Issuing=False=Failed"), "Failed: Issuing is False: Failed"},
		},
		"ClusterIssuer.cert-manager.io": {{"", conditions("Ready=False=ErrGetKeyPair"), "Failed: Ready is False: ErrGetKeyPair"}},
		"Gateway.gateway.networking.k8s.io": {
			{"", conditions("Programmed=True", "ResolvedRefs=False=RefNotPermitted"), "Failed: ResolvedRefs is False: RefNotPermitted"},
			{"", conditions("Programmed=False=AddressNotUsable"), "Failed: Programmed is False: AddressNotUsable"},
			{"", conditions("Accepted=Unknown=Pending"), "Progressing: Accepted is Unknown: Pending"},
			{"", conditions("Programmed=True") + ", listeners: [{name: tls, " + conditions("Conflicted=False") + "}]", healthy},
			{"", conditions("Programmed=True") + ", listeners: [{name: tls, " + conditions("ResolvedRefs=False=InvalidCertificateRef") + "}]",
				"Failed: tls: ResolvedRefs is False: InvalidCertificateRef"},
		},
		"HTTPRoute.gateway.networking.k8s.io": {
			{parent, "parents: [{parentRef: {name: edge}, " + conditions("Accepted=True", "PartiallyInvalid=True") + "}]", "Failed: edge: PartiallyInvalid is True"},
			{parent, "parents: [{" + conditions("Accepted=True") + "}]", healthy},
			{"parentRefs: [{name: edge, sectionName: a}, {name: edge, sectionName: b}]",
				"parents: [{parentRef: {name: edge, sectionName: a}, " + conditions("Accepted=True") + "}]", "Progressing: not all of its parents have accepted it"},
			{parent, "", silent},
			{parent, "parents: []", "Progressing: not all of its parents have accepted it"},
			{parent, "parents: [{parentRef: {name: edge}, " + conditions("Accepted=True") + "}]", healthy},
			{parent, "parents: [{parentRef: {name: edge}, " + conditions("Accepted=True", "ResolvedRefs=False=BackendNotFound") + "}]",
				"Progressing: edge: ResolvedRefs is False: BackendNotFound"},
		},
		"Prometheus.monitoring.coreos.com": {
			{"", conditions("Available=True", "Reconciled=True"), healthy},
			{"", conditions("Available=Degraded"), "Progressing: Available is Degraded"},
			{"replicas: 2, shards: 2", "availableReplicas: 3", "Progressing: 3 of 4 replicas are available"},
			{"replicas: 0", conditions("Available=False"), healthy},
		},
		"ServiceMonitor.monitoring.coreos.com": {
			{"", "", healthy},
			{"", "bindings: [{name: main, " + conditions("Accepted=True") + "}]", healthy},
			{"", "bindings: [{name: main, " + conditions("Accepted=False=InvalidConfiguration") + "}]", "Failed: main: Accepted is False: InvalidConfiguration"},
		},
		"ScaledObject.keda.sh": {
			{"", conditions("Ready=True", "HPAActive=False=FailedGetExternalMetric"), "Progressing: HPAActive is False: FailedGetExternalMetric"},
			{"", conditions("Ready=True", "HPAActive=False=ScalingDisabled"), healthy},
			{"", conditions("Ready=True", "Active=False", "Fallback=Unknown"), healthy},
			{"", conditions("Ready=True", "Fallback=True"), "Failed: Fallback is True"},
			{"", conditions("Ready=Unknown", "Paused=True"), healthy},
		},
	} {
		for _, r := range rows {
			live, known := resource(t, kind, r.spec, r.status)
			verdict, err := known.Health(t.Context(), live)
			if got := strings.TrimSuffix(verdict.Reason+": "+verdict.Message, ": "); err != nil || got != r.want || verdict.Healthy != (r.want == healthy) {
				t.Errorf("%s {%s} {%s}: got %q, %v; want %q", kind, r.spec, r.status, got, err, r.want)
			}
		}
	}
}

func TestEveryRuleCopesWithAResourceThatSaysAlmostNothing(t *testing.T) {
	for kind, k := range catalog() {
		obj, known := resource(t, kind.String(), "", "note: hello")
		if _, err := known.Replicas(t.Context(), obj); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
		if k.Health == nil {
			continue
		}
		if _, err := k.Health.judge(obj); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestOnlyAJobThatFailedIsAFailedRun(t *testing.T) {
	for _, tt := range []struct {
		kind, status string
		want         bool
	}{
		{"Workflow.argoproj.io", "phase: Failed", true},
		{"Workflow.argoproj.io", "phase: Pending", false},
		{"Workflow.argoproj.io", "", false},
		{"TFJob.kubeflow.org", conditions("Failed=True"), true},
		{"FlinkDeployment.flink.apache.org", "lifecycleState: FAILED", false},
	} {
		live, known := resource(t, tt.kind, "", tt.status)
		status, err := known.Reflect(t.Context(), live)
		if got := known.RunFailed(status); err != nil || got != tt.want {
			t.Errorf("%s {%s}: got %v, %v", tt.kind, tt.status, got, err)
		}
	}
}

func TestAMistakeInAProjectsFileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[{kinds: [A], helth: {}}]":                              "unknown field",
		"[{kinds: [A], components: 'spek.x'}]":                   "undeclared reference",
		"[{kinds: [A], health: {rules: [{when: 'true'}]}}]":      "one whole check",
		"[{kinds: [A], references: [{kinds: [B], at: [spec]}]}]": "cannot name the kind B",
		"[{kinds: [A, A]}]":                                      "described twice",
	} {
		if _, err := load(fstest.MapFS{"projects/a.yaml": {Data: []byte(text)}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
