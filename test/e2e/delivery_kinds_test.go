package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	minimalPodSpec  = "containers: [{name: app, image: registry.example/app:1, readinessProbe: {httpGet: {port: 80}}}]"
	minimalTemplate = "template: {metadata: {labels: {app: $NAME}}, spec: {" + minimalPodSpec + "}}"
	minimalWorkload = "selector: {matchLabels: {app: $NAME}}, " + minimalTemplate
	minimalJob      = "spec: {template: {spec: {restartPolicy: Never, " + minimalPodSpec + "}}}"
	minimalClaim    = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	minimalDevices  = "spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}"
	minimalWebhooks = "webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: a, name: absent}}}]"
	noSuchResource  = "matchConstraints: {resourceRules: [{apiGroups: [absent.example], apiVersions: [v1], operations: [CREATE], resources: [things]}]}"
	minimalBinding  = "subjects: [{kind: User, name: nobody}], roleRef: {kind: ClusterRole, name: absent}"
)

// minimalObjects has the least that each kind must be given, by "APIVERSION KIND".
var minimalObjects = map[string]string{
	"v1 ConfigMap":             "",
	"v1 Endpoints":             "subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]",
	"v1 LimitRange":            "spec: {limits: [{type: Container, max: {cpu: 64}, default: {cpu: 1m}}]}",
	"v1 Namespace":             "",
	"v1 PersistentVolume":      "spec: {accessModes: [ReadOnlyMany], capacity: {storage: 1Gi}, hostPath: {path: /data}}",
	"v1 PersistentVolumeClaim": minimalClaim,
	"v1 Pod":                   "spec: {" + minimalPodSpec + "}",
	"v1 PodTemplate":           minimalTemplate,
	"v1 ReplicationController": "spec: {" + minimalTemplate + "}",
	"v1 ResourceQuota":         "",
	"v1 Secret":                "",
	"v1 Service":               "spec: {ports: [{port: 80}]}",
	"v1 ServiceAccount":        "",

	"admissionregistration.k8s.io/v1 MutatingAdmissionPolicy": "spec: {reinvocationPolicy: Never, " + noSuchResource +
		", mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: \"remove\", path: \"/a\"}]'}}]}",
	"admissionregistration.k8s.io/v1 MutatingAdmissionPolicyBinding":   "spec: {policyName: absent}",
	"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration":     minimalWebhooks,
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy":        "spec: {" + noSuchResource + ", validations: [{expression: 'true'}]}",
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding": "spec: {policyName: absent, validationActions: [Audit]}",
	"admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration":   minimalWebhooks,

	"apiextensions.k8s.io/v1 CustomResourceDefinition": "spec: {group: minimal.example, scope: Cluster, names: {kind: Thing, plural: things}, " +
		"versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}",
	"apiregistration.k8s.io/v1 APIService": "spec: {group: minimal.example, version: v1, groupPriorityMinimum: 1000, versionPriority: 100}",

	"apps/v1 ControllerRevision":             "revision: 1, data: {a: b}",
	"apps/v1 DaemonSet":                      "spec: {" + minimalWorkload + "}",
	"apps/v1 Deployment":                     "spec: {" + minimalWorkload + "}",
	"apps/v1 ReplicaSet":                     "spec: {" + minimalWorkload + "}",
	"apps/v1 StatefulSet":                    "spec: {" + minimalWorkload + ", volumeClaimTemplates: [{metadata: {name: data}, " + minimalClaim + "}]}",
	"autoscaling/v2 HorizontalPodAutoscaler": "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}}",
	"batch/v1 CronJob":                       "spec: {schedule: '0 0 1 1 *', jobTemplate: {" + minimalJob + "}}",
	"batch/v1 Job":                           minimalJob,

	"certificates.k8s.io/v1 ClusterTrustBundle":                  "spec: {trustBundle: $CA}",
	"coordination.k8s.io/v1 Lease":                               "",
	"discovery.k8s.io/v1 EndpointSlice":                          "addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [192.0.2.1]}]",
	"flowcontrol.apiserver.k8s.io/v1 FlowSchema":                 "spec: {priorityLevelConfiguration: {name: absent}}",
	"flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration": "spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}",
	"networking.k8s.io/v1 Ingress":                               "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}",
	"networking.k8s.io/v1 IngressClass":                          "spec: {controller: example.com/ingress, parameters: {kind: Thing, name: a}}",
	"networking.k8s.io/v1 NetworkPolicy":                         "spec: {ingress: [{ports: [{port: 80}]}]}",
	"node.k8s.io/v1 RuntimeClass":                                "handler: runc",
	"policy/v1 PodDisruptionBudget":                              "",
	"rbac.authorization.k8s.io/v1 ClusterRole":                   "",
	"rbac.authorization.k8s.io/v1 ClusterRoleBinding":            minimalBinding,
	"rbac.authorization.k8s.io/v1 Role":                          "",
	"rbac.authorization.k8s.io/v1 RoleBinding":                   minimalBinding,
	"resource.k8s.io/v1 DeviceClass":                             "",
	"resource.k8s.io/v1 ResourceClaim":                           minimalDevices,
	"resource.k8s.io/v1 ResourceClaimTemplate":                   "spec: {" + minimalDevices + "}",
	"scheduling.k8s.io/v1 PriorityClass":                         "value: 1",
	"storage.k8s.io/v1 CSIDriver":                                "",
	"storage.k8s.io/v1 StorageClass":                             "provisioner: example.com/disk",
	"storage.k8s.io/v1 VolumeAttributesClass":                    "driverName: disk.example.com, parameters: {a: b}",
}

// storedKinds returns, as "APIVERSION KIND", the built-in kinds that a server stores, and whether each is namespaced.
func (c target) storedKinds() map[string]bool {
	c.t.Helper()
	lists, err := c.kubeClient().Discovery().ServerPreferredResources()
	expect.NoError(c.t, err)
	kinds := map[string]bool{}
	for _, list := range lists {
		group, _, _ := strings.Cut(list.GroupVersion, "/")
		for _, r := range list.APIResources {
			if builtIn := !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io"); builtIn && r.Kind != "Event" && slices.Contains(r.Verbs, "watch") {
				kinds[list.GroupVersion+" "+r.Kind] = r.Namespaced
			}
		}
	}
	return kinds
}

// Under `make test-skew` the members are of the oldest and the newest supported versions.
func TestAMinimalObjectOfEveryKindReachesEveryMemberThatServesIt(t *testing.T) {
	e := private(t)
	e.demo("up", "--members", "3").OK()
	kinds := e.fleet.storedKinds()
	if missing := sets.KeySet(kinds).SymmetricDifference(sets.KeySet(minimalObjects)); missing.Len() > 0 {
		t.Fatalf("the fleet's kinds and minimalObjects differ in %q", sets.List(missing))
	}
	served := map[string]map[string]bool{}
	for _, member := range e.members() {
		served[member.name] = member.storedKinds()
	}

	public, private, err := ed25519.GenerateKey(rand.Reader)
	expect.NoError(t, err)
	authority := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "a"}, IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, authority, authority, public, private)
	expect.NoError(t, err)
	ca := fmt.Sprintf("%q", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))

	var objects, selectors []string
	want := map[string]string{}
	for key, fields := range minimalObjects {
		apiVersion, kind, _ := strings.Cut(key, " ")
		name := strings.ToLower(kind)
		switch kind {
		case "CustomResourceDefinition":
			name = "things.minimal.example"
		case "APIService": // The member makes this one for the CRD, so the policy overwrites.
			name = "v1.minimal.example"
		}
		objects = append(objects, fmt.Sprintf("# flow style\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}",
			apiVersion, kind, name, strings.NewReplacer("$NAME", name, "$CA", ca).Replace(fields)))
		selectors = append(selectors, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s}", apiVersion, kind, name))
		for _, member := range e.members() {
			if _, serves := served[member.name][key]; serves {
				want[kind+"/"+name] += member.name + "=true "
			}
		}
	}
	e.fleet.withInput(strings.Join(objects, "\n---\n")).kubectl("create", "-f", "-")
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: minimal}
spec: {conflictResolution: Overwrite, resourceSelectors: [` + strings.Join(selectors, ", ") + "]}")
	e.awaitDeliveries(want)
}

// awaitDeliveries waits until each template's binding, by "KIND/NAME", shows that these members have its present content.
func (e *env) awaitDeliveries(want map[string]string) {
	e.t.Helper()
	expect.Eventually(e.t, patience, func() error {
		got := map[string]string{}
		for line := range strings.Lines(e.fleet.kubectl("get", "resourcebindings,clusterresourcebindings", "-o", `jsonpath={range .items[*]}`+
			`{.spec.resource.kind}/{.spec.resource.name} {range .status.aggregatedStatus[*]}{.clusterName}={.applied}{.appliedMessage} {end};{"\n"}{end}`)) {
			template, states, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(line), ";"), " ")
			got[template] = states
		}
		var wrong []string
		for template, states := range want {
			if got[template] != states {
				wrong = append(wrong, template+": "+got[template])
			}
		}
		if len(wrong) > 0 {
			return fmt.Errorf("not delivered:\n%s", strings.Join(wrong, "\n"))
		}
		return nil
	})
}
