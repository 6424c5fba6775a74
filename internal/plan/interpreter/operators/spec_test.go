package operators

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const pod = "template: {spec: {serviceAccountName: runner, containers: [{ports: [{containerPort: 80}], resources: {limits: {cpu: 2}}}]}}"

func describe(name string, count int32, requests corev1.ResourceList, nodes *workv1alpha2.NodeClaim) string {
	text := fmt.Sprint(name, "*", count)
	for _, resource := range slices.Sorted(maps.Keys(requests)) {
		text += fmt.Sprintf(" %s=%s", resource, new(requests[resource]))
	}
	if nodes != nil {
		text += fmt.Sprint(" on ", nodes.NodeSelector)
	}
	return text
}

func TestEachProjectsPodsAreCounted(t *testing.T) {
	ray := "headGroupSpec: {" + pod + "}, workerGroupSpecs: [{groupName: tpu, replicas: 1, minReplicas: 2, numOfHosts: 4, " + pod + "}]"
	for _, tt := range []struct{ kind, spec, want string }{
		{"CloneSet.apps.kruise.io", "replicas: 3, " + pod, "*3 cpu=2"},
		{"UnitedDeployment.apps.kruise.io", "replicas: 3, template: {cloneSetTemplate: {spec: {" + pod + "}}}", "*3 cpu=2"},
		{"Rollout.argoproj.io", pod, ""},
		{"Workflow.argoproj.io", "parallelism: 3", ""},
		{"Experiment.argoproj.io", "templates: [{name: canary, " + pod + "}]", "canary*1 cpu=2"},
		{"TFJob.kubeflow.org", "tfReplicaSpecs: {Worker: {replicas: 4, " + pod + "}, PS: {}}", "ps*1; worker*4 cpu=2"},
		{"TrainJob.trainer.kubeflow.org", "trainer: {numNodes: 2, resourcesPerNode: {requests: {cpu: 1}}}", "node*2 cpu=1"},
		{"MPIJob.kubeflow.org", "mpiReplicaSpecs: {Launcher: {}, Worker: {}}", "launcher*1; worker*0"},
		{"Notebook.kubeflow.org", pod, "notebook*1 cpu=2"},
		{"RayCluster.ray.io", ray, "head*1 cpu=2; tpu*8 cpu=2"},
		{"RayJob.ray.io", "rayClusterSpec: {" + ray + "}", "head*1 cpu=2; tpu*8 cpu=2"},
		{"RayJob.ray.io", "clusterSelector: {a: b}", ""},
		{"RayService.ray.io", "rayClusterConfig: {" + ray + "}", "head*1 cpu=2; tpu*8 cpu=2"},
		{"SparkApplication.sparkoperator.k8s.io",
			"driver: {cores: 2, memory: 512m}, executor: {instances: 3, coreRequest: 500m, memory: 10g, gpu: {name: a.io/gpu, quantity: 1}, nodeSelector: {a: b}}",
			"driver*1 cpu=2 memory=896Mi; executor*3 a.io/gpu=1 cpu=500m memory=11Gi on map[a:b]"},
		{"SparkApplication.sparkoperator.k8s.io", "type: Python, driver: {memoryOverhead: '1024'}, dynamicAllocation: {enabled: true, minExecutors: 2}",
			"driver*1 cpu=1 memory=2Gi; executor*2 cpu=1 memory=1433Mi"},
		{"SparkApplication.sparkoperator.k8s.io", "driver: {memory: plenty}", `reading the components of SparkApplication: "plenty" is not a size of memory`},
		{"FlinkDeployment.flink.apache.org", `job: {parallelism: 5}, flinkConfiguration: {taskmanager.numberOfTaskSlots: '2'},
			jobManager: {resource: {cpu: 0.5, memory: 2048m}}, taskManager: {resource: {cpu: 2, memory: 4Gi}}`,
			"jobmanager*1 cpu=500m memory=2Gi; taskmanager*3 cpu=2 memory=4Gi"},
		{"FlinkDeployment.flink.apache.org", "job: {}, flinkConfiguration: {taskmanager.memory.process.size: 3g}", "jobmanager*1; taskmanager*1 memory=3Gi"},
		{"FlinkDeployment.flink.apache.org", "", "jobmanager*1; taskmanager*0"},
		{"Job.batch.volcano.sh", "tasks: [{name: mpi, replicas: 2, " + pod + "}]", "mpi*2 cpu=2"},
		{"Job.batch.volcano.sh", "tasks: [{name: mpi, replicas: -2}]", "reading the components of Job: mpi: replicas must be from 0 to 2147483647"},
		{"Job.batch.volcano.sh", "tasks: [{name: a, template: {spec: {overhead: {cpu: '1e-999999999'}}}}]",
			"reading the components of Job: a: a quantity's exponent may have at most three digits"},
		{"Prometheus.monitoring.coreos.com", "replicas: 2, shards: 3, resources: {requests: {memory: 1Gi}}", "server*6 memory=1Gi"},
	} {
		template, known := resource(t, tt.kind, tt.spec, "")
		var got []string
		switch replicas, err := known.Replicas(t.Context(), template); {
		case err != nil:
			got = []string{err.Error()}
		case replicas == nil:
		case replicas.Components == nil:
			got = []string{describe("", replicas.Count, replicas.Requirements.ResourceRequest, nil)}
		default:
			for _, c := range replicas.Components {
				var needs workv1alpha2.ComponentReplicaRequirements
				if c.ReplicaRequirements != nil {
					needs = *c.ReplicaRequirements
				}
				got = append(got, describe(c.Name, c.Replicas, needs.ResourceRequest, needs.NodeClaim))
			}
		}
		if got := strings.Join(got, "; "); got != tt.want {
			t.Errorf("%s {%s}:\n got %s\nwant %s", tt.kind, tt.spec, got, tt.want)
		}
	}
}

func TestComponentsGetNamesThatABindingAccepts(t *testing.T) {
	long := strings.Repeat("a", 40)
	template, known := resource(t, "Job.batch.volcano.sh", fmt.Sprintf("tasks: [{}, {name: b}, {name: b}, {name: %s1}, {name: %[1]s2}]", long), "")
	replicas, err := known.Replicas(t.Context(), template)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, c := range replicas.Components {
		if c.Name != "" && len(c.Name) <= maxComponentName {
			names[c.Name] = true
		}
	}
	if len(names) != 5 {
		t.Errorf("got %v", replicas.Components)
	}
}

func TestAShareIsSetWithoutAScaleSubresource(t *testing.T) {
	obj, known := resource(t, "CloneSet.apps.kruise.io", "replicas: 3", "")
	err := known.SetReplicas(t.Context(), obj, "a", []workv1alpha2.TargetCluster{{Name: "a", Replicas: 1}})
	if got, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas"); err != nil || got != 1 {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestACountThatTheCRDDeclaresComesBeforeComponents(t *testing.T) {
	template, _ := resource(t, "Prometheus.monitoring.coreos.com", "shards: 3", "")
	known := Extend(template.GroupVersionKind().GroupKind(), interpreter.Scaled([]string{"spec", "shards"}, nil))
	if got, err := known.Replicas(t.Context(), template); err != nil || got.Count != 3 || got.Components != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEachProjectsReferencesAreFollowedWithinTheNamespace(t *testing.T) {
	for _, tt := range []struct{ kind, spec, want string }{
		{"AdvancedCronJob.apps.kruise.io", "template: {jobTemplate: {spec: {" + pod + "}}}", "ServiceAccount/runner"},
		{"CronWorkflow.argoproj.io", `workflowSpec: {serviceAccountName: default, volumes: [{secret: {secretName: a}}], templates: [
			{container: {envFrom: [{configMapRef: {name: b}}, {secretRef: {name: '{{inputs.name}}'}}]}},
			{steps: [[{templateRef: {name: c}}, {templateRef: {name: d, clusterScope: true}}]]}]}`, "ConfigMap/b Secret/a WorkflowTemplate/c"},
		{"Rollout.argoproj.io", pod + ", strategy: {canary: {steps: [{analysis: {templates: [{templateName: a}]}}]}}", "AnalysisTemplate/a ServiceAccount/runner"},
		{"HelmRelease.helm.toolkit.fluxcd.io", `valuesFrom: [{kind: Secret, name: a}, {kind: ConfigMap, name: b}], values: {secretRef: {name: x}},
			chart: {spec: {sourceRef: {kind: HelmRepository, name: c}}}`, "ConfigMap/b HelmRepository/c Secret/a"},
		{"Kustomization.kustomize.toolkit.fluxcd.io", "decryption: {secretRef: {name: a}}, sourceRef: {kind: GitRepository, name: x, namespace: other}", "Secret/a"},
		{"GitRepository.source.toolkit.fluxcd.io", "secretRef: {name: a}, verify: {secretRef: {name: a}}", "Secret/a"},
		{"Policy.kyverno.io", "rules: [{context: [{configMap: {name: a, namespace: shop}}]}]", "ConfigMap/a"},
		{"MPIJob.kubeflow.org", "mpiReplicaSpecs: {Launcher: {" + pod + "}}", "ServiceAccount/runner"},
		{"RayCluster.ray.io", "workerGroupSpecs: [{" + pod + "}]", "ServiceAccount/runner"},
		{"ScheduledSparkApplication.sparkoperator.k8s.io", "template: {imagePullSecrets: [a], sparkConfigMap: b, driver: {serviceAccount: c, secrets: [{name: d}]}}",
			"ConfigMap/b Secret/a Secret/d ServiceAccount/c"},
		{"FlinkDeployment.flink.apache.org", "serviceAccount: a, podTemplate: {spec: {imagePullSecrets: [{name: b}]}}", "Secret/b ServiceAccount/a"},
		{"Certificate.cert-manager.io", "secretName: x, issuerRef: {name: a}", "Issuer/a"},
		{"Certificate.cert-manager.io", "issuerRef: {kind: ClusterIssuer, name: x}", ""},
		{"Issuer.cert-manager.io", "acme: {solvers: [{dns01: {cloudflare: {apiTokenSecretRef: {name: a}}}}]}", "Secret/a"},
		{"Gateway.gateway.networking.k8s.io", "listeners: [{tls: {certificateRefs: [{name: a}, {name: x, namespace: other}]}}]", "Secret/a"},
		{"Prometheus.monitoring.coreos.com", "serviceAccountName: a, secrets: [b], configMaps: [c], remoteWrite: [{basicAuth: {password: {name: d}}}]",
			"ConfigMap/c Secret/b Secret/d ServiceAccount/a"},
		{"ScaledObject.keda.sh", "triggers: [{authenticationRef: {name: a}}, {authenticationRef: {name: x, kind: ClusterTriggerAuthentication}}]", "TriggerAuthentication/a"},
		{"Workflow.argoproj.io", `arguments: {artifacts: [{hdfs: {krbKeytabSecret: {name: a}, krbConfigConfigMap: {name: b}}},
			{http: {auth: {clientCert: {clientKeySecret: {name: c}}, oauth2: {clientIDSecret: {name: d}, scopes: [x]}}}}]}`, "ConfigMap/b Secret/a Secret/c Secret/d"},
		{"AnalysisTemplate.argoproj.io", "templates: [{templateName: a}, {templateName: x, clusterScope: true}]", "AnalysisTemplate/a"},
		{"OCIRepository.source.toolkit.fluxcd.io", "verify: {trustedRootSecretRef: {name: a}}", "Secret/a"},
		{"RayCluster.ray.io", `authOptions: {secretName: a}, autoscalerOptions: {envFrom: [{configMapRef: {name: b}}]},
			gcsFaultToleranceOptions: {storage: {claimName: c}, redisPassword: {valueFrom: {secretKeyRef: {name: d}}}}`,
			"ConfigMap/b PersistentVolumeClaim/c Secret/a Secret/d"},
		{"RayCronJob.ray.io", "jobTemplate: {submitterPodTemplate: {spec: {serviceAccountName: a}}}", "ServiceAccount/a"},
		{"SparkApplication.sparkoperator.k8s.io", "sparkUIOptions: {ingressTLS: [{secretName: a}]}", "Secret/a"},
		{"CronJob.batch.volcano.sh", "jobTemplate: {spec: {volumes: [{volumeClaimName: a}]}}", "PersistentVolumeClaim/a"},
		{"PrometheusRule.monitoring.coreos.com", "groups: [{rules: [{labels: {secret: x, configMap: x}}]}]", ""},
		{"ScrapeConfig.monitoring.coreos.com", "ec2SDConfigs: [{secretKey: {name: a}}], proxyConnectHeader: {h: [{name: b}]}, openstackSDConfigs: [{username: x}]",
			"Secret/a Secret/b"},
		{"Alertmanager.monitoring.coreos.com", "alertmanagerConfiguration: {name: x, global: {slackApiUrl: {name: a}, smtp: {authPassword: {name: b}}}}", "Secret/a Secret/b"},
		{"AlertmanagerConfig.monitoring.coreos.com", "receivers: [{name: x, slackConfigs: [{apiURL: {name: a}}]}]", "Secret/a"},
		{"TriggerAuthentication.keda.sh", "secretTargetRef: [{name: a, key: k}]", "Secret/a"},
	} {
		template, known := resource(t, tt.kind, tt.spec, "")
		dependencies, err := known.Dependencies(t.Context(), template)
		var got []string
		for _, d := range dependencies {
			got = append(got, d.Kind+"/"+d.Name)
			if d.Namespace != "shop" || d.APIVersion == "" {
				t.Errorf("%s: got %v", tt.kind, d)
			}
		}
		if got := strings.Join(got, " "); err != nil || got != tt.want {
			t.Errorf("%s: got %q, %v; want %q", tt.kind, got, err, tt.want)
		}
		template.SetNamespace("")
		if dependencies, _ := known.Dependencies(t.Context(), template); slices.ContainsFunc(dependencies, func(d interpreter.Dependency) bool { return d.Namespace == "" }) {
			t.Errorf("%s without a namespace: got %v", tt.kind, dependencies)
		}
	}
}
