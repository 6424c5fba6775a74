package interpreter

import (
	"cmp"
	"testing"
)

func TestPruneDropsWhatMustNotTravel(t *testing.T) {
	for name, tt := range map[string]struct{ kind, template, want string }{
		"revisions": {"Deployment", "metadata: {annotations: {deployment.kubernetes.io/revision: '3', a: b}}", "metadata: {annotations: {a: b}}"},
		"the fleet's cluster IP and families, but not a chosen node port": {"Service",
			"spec: {clusterIP: 192.0.2.1, clusterIPs: [192.0.2.1], ipFamilies: [IPv4], ipFamilyPolicy: SingleStack, ports: [{nodePort: 30001}]}",
			"spec: {ports: [{nodePort: 30001}]}"},
		"nothing of a headless IPv6 Service": {"Service",
			"spec: {clusterIP: None, clusterIPs: [None], ipFamilies: [IPv6]}", "spec: {clusterIP: None, clusterIPs: [None], ipFamilies: [IPv6]}"},
		"a Job's generated selector and TTL": {"Job",
			`metadata: {labels: {controller-uid: u}}, spec: {ttlSecondsAfterFinished: 1, selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}},
				template: {metadata: {labels: {app: a, controller-uid: u, batch.kubernetes.io/controller-uid: u, job-name: web}}}}`,
			"metadata: {labels: {}}, spec: {template: {metadata: {labels: {app: a}}}}"},
		"not a manual selector": {"Job",
			"spec: {manualSelector: true, selector: {matchLabels: {job-name: a}}}", "spec: {manualSelector: true, selector: {matchLabels: {job-name: a}}}"},
		"generated tokens": {"ServiceAccount", "secrets: [{name: web-token-x}, {name: mine}]", "secrets: [{name: mine}]"},
		"a token's data": {"Secret",
			"type: kubernetes.io/service-account-token, data: {token: eA==}, metadata: {annotations: {kubernetes.io/service-account.uid: u}}",
			"type: kubernetes.io/service-account-token, metadata: {annotations: {}}"},
		"no other Secret's data": {"Secret", "type: Opaque, data: {token: eA==}", "type: Opaque, data: {token: eA==}"},
		"a binding that a controller made": {"PersistentVolumeClaim",
			"metadata: {annotations: {pv.kubernetes.io/bound-by-controller: 'yes', volume.kubernetes.io/selected-node: a}}, spec: {volumeName: v}",
			"metadata: {annotations: {}}, spec: {}"},
		"not a binding that the user wrote": {"PersistentVolumeClaim", "spec: {volumeName: v}", "spec: {volumeName: v}"},
		"a claim's UID":                     {"PersistentVolume", "spec: {claimRef: {name: c, uid: u}}", "spec: {claimRef: {name: c}}"},
		"aggregated rules":                  {"ClusterRole", "aggregationRule: {}, rules: []", "aggregationRule: {}"},
		"not plain rules":                   {"ClusterRole", "rules: [{verbs: [get]}]", "rules: [{verbs: [get]}]"},
		"a namespace's finalizers":          {"Namespace", "spec: {finalizers: [kubernetes, fleet.skein.dev/twin]}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			obj := object(t, tt.kind, tt.template)
			must(t, kindOf(obj).Prune(t.Context(), obj))
			equal(t, object(t, tt.kind, tt.want), obj)
		})
	}
}

func TestRetainSendsWhatTheMemberControls(t *testing.T) {
	const retained = "metadata: {labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}}, "
	for name, tt := range map[string]struct{ kind, desired, live, want string }{
		"replicas under the label": {"Deployment", retained + "spec: {replicas: 1}", "spec: {replicas: 4}", retained + "spec: {replicas: 4}"},
		"no replicas without it":   {"Deployment", "spec: {replicas: 1}", retained + "spec: {replicas: 4}", "spec: {replicas: 1}"},
		"a Job's completions and selector": {"Job", "spec: {parallelism: 2, completions: 3}",
			"spec: {parallelism: 1, completions: 2, selector: {matchLabels: {a: u}}, template: {metadata: {labels: {controller-uid: u}}}}",
			"spec: {parallelism: 2, completions: 2, selector: {matchLabels: {a: u}}, template: {metadata: {labels: {controller-uid: u}}}}"},
		"not an elastic Job's completions": {"Job", "spec: {completions: 3}", "spec: {completions: 2, completionMode: Indexed}", "spec: {completions: 3}"},
		"a Pod's spec, with the changes that are allowed": {"Pod",
			"spec: {containers: [{name: app, image: new}], tolerations: [{key: a}, {key: b}], activeDeadlineSeconds: 5}",
			`spec: {nodeName: node-0, containers: [{name: mesh, image: proxy}, {name: app, image: old, volumeMounts: [{name: token}]}],
				tolerations: [{key: a}, {key: not-ready}], schedulingGates: [{name: lifted}]}`,
			`spec: {nodeName: node-0, containers: [{name: mesh, image: proxy}, {name: app, image: new, volumeMounts: [{name: token}]}],
				tolerations: [{key: a}, {key: not-ready}, {key: b}], schedulingGates: [], activeDeadlineSeconds: 5}`},
		"the member's tokens, but no Secret that the template dropped": {"ServiceAccount",
			"secrets: [{name: new}]", "secrets: [{name: old}, {name: web-token-x}]", "secrets: [{name: new}, {name: web-token-x}]"},
		"a token's data": {"Secret", "type: kubernetes.io/service-account-token", "data: {token: eA==}",
			"type: kubernetes.io/service-account-token, data: {token: eA==}"},
		"no other Secret's data": {"Secret", "data: {a: eQ==}", "data: {a: eA==}", "data: {a: eQ==}"},
		"a claim's volume and default class": {"PersistentVolumeClaim", "spec: {}",
			"spec: {volumeName: v, storageClassName: gp}", "spec: {volumeName: v, storageClassName: gp}"},
		"a volume's claim":      {"PersistentVolume", "spec: {claimRef: {name: a}}", "spec: {claimRef: {name: b, uid: u}}", "spec: {claimRef: {name: b, uid: u}}"},
		"a health check's port": {"Service", "spec: {healthCheckNodePort: 30001}", "spec: {healthCheckNodePort: 30002}", "spec: {healthCheckNodePort: 30002}"},
	} {
		t.Run(name, func(t *testing.T) {
			desired, live := object(t, tt.kind, tt.desired), object(t, tt.kind, tt.live)
			must(t, kindOf(desired).Retain(t.Context(), desired, live))
			equal(t, object(t, tt.kind, tt.want), desired)
			equal(t, object(t, tt.kind, tt.live), live)
		})
	}
}

func TestReflectCarriesNoHeartbeats(t *testing.T) {
	for _, tt := range []struct{ kind, status, want string }{
		{"Pod", "phase: Running, podIP: 192.0.2.1, conditions: [{type: Ready, status: 'True', lastProbeTime: '2026-01-01T00:00:00Z'}]",
			`{"conditions":[{"status":"True","type":"Ready"}],"phase":"Running"}`},
		{"HorizontalPodAutoscaler", "desiredReplicas: 2, currentMetrics: [{type: Resource}]", `{"desiredReplicas":2}`},
		{"Service", "loadBalancer: {}", ""},
		{"ConfigMap", "", ""},
		{"Gadget", "mood: calm", `{"mood":"calm"}`},
	} {
		var got string
		if status := reportOf(t, "east", 1, object(t, tt.kind, "status: {"+tt.status+"}")).Status; status != nil {
			got = string(status.Raw)
		}
		equal(t, tt.want, got)
	}
}

func TestHealth(t *testing.T) {
	for _, tt := range []struct {
		kind, spec, status string
		// want is the verdict's reason and message, or "" for a healthy copy.
		want string
	}{
		{"Deployment", "replicas: 1", "observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1", ""},
		{"Deployment", "replicas: 1", "observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1", "Progressing: its controller has not seen the latest edit"},
		{"Deployment", "replicas: 1", "observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1", "Progressing: 1 of 2 replicas are ready; a rollout has reached 1 of 2"},
		{"ReplicaSet", "replicas: 2", "observedGeneration: 2, availableReplicas: 1", "Progressing: 1 of 2 replicas are ready"},
		{"StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}", "observedGeneration: 2, readyReplicas: 2, availableReplicas: 2, updatedReplicas: 1", ""},
		{"StatefulSet", "replicas: 2, updateStrategy: {type: OnDelete}", "observedGeneration: 2, availableReplicas: 1", "Progressing: 1 of 2 replicas are ready"},
		{"DaemonSet", "", "observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1", "Progressing: 2 of 2 replicas are ready; a rollout has reached 1 of 2"},
		{"Job", "", "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded, message: too often}]", "Failed: it has failed: BackoffLimitExceeded: too often"},
		{"Job", "", "active: 1", ""},
		{"Deployment", "replicas: 2", "observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: over quota}]",
			"Failed: 0 of 2 replicas are ready; FailedCreate: over quota"},
		{"Pod", "", "phase: Succeeded", ""},
		{"Pod", "", "phase: Failed", "Failed: it has failed: a container exited with an error"},
		{"Service", "type: ClusterIP", "", ""},
		{"Service", "type: LoadBalancer", "", "Progressing: it waits for an address: check that the cluster has a load balancer controller"},
		{"Ingress", "", "loadBalancer: {ingress: [{hostname: lb.example}]}", ""},
		{"PersistentVolumeClaim", "", "phase: Pending", "Progressing: PVC is not Bound. phase: Pending"},
		{"PodDisruptionBudget", "", "currentHealthy: 1, desiredHealthy: 2", "Progressing: 1 pods are healthy, and it asks for 2"},
		{"Gadget", "", "", ""},
		{"Gadget", "", "conditions: [{type: Ready, status: 'False', message: no disk}]", "Progressing: Ready is False: no disk"},
	} {
		live := object(t, tt.kind, "metadata: {generation: 2}, spec: {"+tt.spec+"}, status: {"+tt.status+"}")
		got, err := kindOf(live).Health(t.Context(), live)
		if err != nil || got.Healthy != (tt.want == "") || got.Reason+": "+got.Message != cmp.Or(tt.want, ": ") {
			t.Errorf("%s {%s} {%s}: got %v, %v", tt.kind, tt.spec, tt.status, got, err)
		}
	}
}

func TestDependencies(t *testing.T) {
	for name, tt := range map[string]struct {
		kind, spec string
		want       []string
	}{
		"all that a pod spec refers to": {"CronJob", `jobTemplate: {spec: {template: {spec: {serviceAccountName: runner, imagePullSecrets: [{name: pull}],
			resourceClaims: [{name: a, resourceClaimTemplateName: gpu}],
			initContainers: [{envFrom: [{configMapRef: {name: env}}]}], containers: [{env: [{valueFrom: {secretKeyRef: {name: pull}}}]}],
			volumes: [{persistentVolumeClaim: {claimName: data}}, {csi: {nodePublishSecretRef: {name: csi}}}, {projected: {sources: [{configMap: {name: ca}}]}}]}}}}`,
			[]string{"ConfigMap/ca", "ConfigMap/env", "PersistentVolumeClaim/data", "ResourceClaimTemplate/gpu", "Secret/csi", "Secret/pull", "ServiceAccount/runner"}},
		"nothing that members make themselves": {"StatefulSet", `volumeClaimTemplates: [{metadata: {name: data}}], template: {spec: {serviceAccountName: default,
			volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: ca, configMap: {name: kube-root-ca.crt}}]}}`, nil},
		"an Ingress's certificates": {"Ingress", "tls: [{secretName: b}, {hosts: [shop.example]}, {secretName: a}]", []string{"Secret/a", "Secret/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			template := object(t, tt.kind, "spec: {"+tt.spec+"}")
			dependencies, err := kindOf(template).Dependencies(t.Context(), template)
			must(t, err)
			var got []string
			for _, d := range dependencies {
				equal(t, "shop", d.Namespace)
				got = append(got, d.Kind+"/"+d.Name)
			}
			equal(t, tt.want, got)
		})
	}
}
