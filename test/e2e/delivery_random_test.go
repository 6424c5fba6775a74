package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// An author writes random manifests in flow style. It uses only fields that the oldest supported member has.
type author struct{ *rand.Rand }

func (a author) one(options ...string) string { return options[a.IntN(len(options))] }

// some returns each of the fields with a chance of one in three, and a comma after it.
func (a author) some(fields ...string) (chosen string) {
	for _, field := range fields {
		if a.IntN(3) == 0 {
			chosen += field + ", "
		}
	}
	return chosen
}

// list has one to four items, which may repeat.
func (a author) list(item func(i int) string) string {
	items := make([]string, 1+a.IntN(4))
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (a author) container(i int) string {
	handler := func() string {
		return a.one("httpGet: {port: 80}", "httpGet: {port: 80, path: /, scheme: HTTP}", "tcpSocket: {port: 80}", "grpc: {port: 81}", "exec: {command: [ok]}")
	}
	return fmt.Sprintf("{name: c%d, image: %q, %s}", i, a.one("app", "app:1", "app:latest"), a.some(
		"imagePullPolicy: "+a.one("Always", "IfNotPresent"),
		"env: "+a.list(func(int) string {
			return "{name: " + a.one("A", "B", "C") + ", " + a.one("value: x", "value: z", "valueFrom: {fieldRef: {fieldPath: metadata.name}}") + "}"
		}),
		"ports: "+a.list(func(j int) string {
			return fmt.Sprintf("{name: p%d-%d, containerPort: %s, %s}", i, j, a.one("80", "81"), a.some("protocol: "+a.one("TCP", "UDP")))
		}),
		"readinessProbe: {"+a.some("periodSeconds: "+a.one("10", "5"))+handler()+"}", "livenessProbe: {"+handler()+"}",
		"lifecycle: {preStop: {"+a.one("httpGet: {port: 80}", "sleep: {seconds: 1}")+"}}",
		"resources: {"+a.some("limits: {cpu: 10m}", "requests: {memory: 1Mi}")+"}", "securityContext: {"+a.some("runAsNonRoot: true")+"}",
	))
}

func (a author) podSpec(more string) string {
	return "spec: {" + more + "containers: " + a.list(a.container) + ", " + a.some(
		"dnsPolicy: "+a.one("ClusterFirst", "Default"), "terminationGracePeriodSeconds: "+a.one("30", "0"), "enableServiceLinks: "+a.one("true", "false"),
		"imagePullSecrets: "+a.list(func(int) string { return "{name: " + a.one("a", "b") + "}" }),
		"hostAliases: "+a.list(func(i int) string {
			return fmt.Sprintf("{ip: %s, hostnames: [h%d]}", a.one("192.0.2.1", "192.0.2.2"), i)
		}),
		"tolerations: "+a.list(func(int) string { return "{key: " + a.one("a", "b") + ", operator: Exists}" }),
		"volumes: "+a.list(func(i int) string {
			return fmt.Sprintf("{name: v%d, %s}", i, a.one("emptyDir: {}", "secret: {secretName: a}", "configMap: {name: a, defaultMode: 420}", "hostPath: {path: /a}",
				"projected: {sources: [{serviceAccountToken: {path: t}}]}", "downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}",
				"ephemeral: {volumeClaimTemplate: {"+minimalClaim+"}}"))
		}),
	) + "}"
}

// manifest returns an object of the i-th kind. The workloads run no pods.
func (a author) manifest(i int, name string) string {
	workload := "selector: {matchLabels: {app: " + name + "}}, template: {metadata: {labels: {app: " + name + "}}, " + a.podSpec("nodeSelector: {absent: node}, ") + "}"
	job := "spec: {suspend: true, " + a.some("parallelism: "+a.one("1", "2"), "backoffLimit: "+a.one("6", "0")) + "template: {" + a.podSpec("restartPolicy: Never, ") + "}}"
	port := func(i int) string {
		return fmt.Sprintf("{name: p%d, port: %d, %s}", i, 80+i, a.some("protocol: "+a.one("TCP", "UDP"), "targetPort: "+a.one("80", "http")))
	}
	names := a.list(func(int) string { return "{name: " + a.one("a", "b") + "}" })
	kinds := [][3]string{
		{"apps/v1", "Deployment", "spec: {replicas: 0, " + a.some("revisionHistoryLimit: "+a.one("10", "2"),
			"strategy: "+a.one("{}", "{type: Recreate}", "{type: RollingUpdate}", "{rollingUpdate: {maxSurge: 1}}")) + workload + "}"},
		{"apps/v1", "StatefulSet", "spec: {replicas: 0, " + a.some("updateStrategy: "+a.one("{}", "{type: OnDelete}", "{rollingUpdate: {partition: 1}}"),
			"persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}") + workload + "}"},
		{"apps/v1", "DaemonSet", "spec: {" + a.some("updateStrategy: "+a.one("{type: OnDelete}", "{rollingUpdate: {maxUnavailable: 2}}")) + workload + "}"},
		{"apps/v1", "ReplicaSet", "spec: {replicas: 0, " + workload + "}"},
		{"batch/v1", "Job", job},
		{"batch/v1", "CronJob", "spec: {schedule: '0 0 1 1 *', " + a.some("suspend: false", "concurrencyPolicy: "+a.one("Allow", "Forbid")) + "jobTemplate: {" + job + "}}"},
		{"v1", "Pod", a.podSpec("nodeSelector: {absent: node}, ")},
		{"v1", "Service", "spec: {" + a.some("type: "+a.one("ClusterIP", "NodePort", "LoadBalancer"), "sessionAffinity: "+a.one("None", "ClientIP"),
			"internalTrafficPolicy: "+a.one("Cluster", "Local")) + "ports: " + a.list(port) + "}"},
		{"v1", "ServiceAccount", a.some("secrets: "+names, "imagePullSecrets: "+names, "automountServiceAccountToken: false")},
		{"v1", "Secret", a.some("type: Opaque", "data: {a: "+a.one("eA==", "eg==")+"}")},
		{"v1", "ConfigMap", a.some("data: {a: '<b>'}", "binaryData: {b: AA==}")},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}, " +
			a.some("minReplicas: "+a.one("1", "2"), "behavior: {scaleDown: {"+a.some("stabilizationWindowSeconds: 0")+"}}") + "}"},
		{"networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}, " + a.some("ingress: [{ports: [{port: 80}]}]", "egress: [{}]") + "}"},
		{"policy/v1", "PodDisruptionBudget", "spec: {" + a.one("minAvailable: 1", "maxUnavailable: 10%") + ", " + a.some("selector: {}") + "}"},
	}
	kind := kinds[i%len(kinds)]
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", kind[0], kind[1], name, kind[2])
}

// lacking returns the path of something in written that got does not have, or "". A member may append to a list.
func lacking(written, got any, path string) string {
	switch written := written.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, child := range written {
			if missing := lacking(child, fields[name], path+"."+name); missing != "" {
				return missing
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) < len(written) {
			return path
		}
		for i, item := range written {
			if missing := lacking(item, items[i], fmt.Sprintf("%s[%d]", path, i)); missing != "" {
				return missing
			}
		}
	default:
		if written != got {
			return fmt.Sprintf("%s, which is %v and not %v", path, got, written)
		}
	}
	return ""
}

func TestARandomObjectIsEitherRefusedByTheFleetOrDeliveredAsWritten(t *testing.T) {
	const objects = 84
	e := parallel(t)
	a, ctx := author{rand.New(rand.NewPCG(1, 1))}, t.Context()
	clients := map[string]dynamic.Interface{}
	for _, server := range append(e.members(), e.fleet) {
		config := server.config()
		config.WarningHandler = rest.NoWarnings{}
		clients[server.name] = dynamic.NewForConfigOrDie(config)
	}
	in := func(server target, obj *unstructured.Unstructured) dynamic.ResourceInterface {
		resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		return clients[server.name].Resource(resource).Namespace(e.ns)
	}

	// Each object is created, and then replaced by another of its kind.
	stored, selectors, refusals := map[int]*unstructured.Unstructured{}, map[string]string{}, 0
	for round := range 2 {
		for i := range objects {
			obj := &unstructured.Unstructured{}
			expect.NoError(t, yaml.Unmarshal([]byte(a.manifest(i, fmt.Sprint("o", i))), obj))
			var err error
			switch method := a.IntN(2); {
			case method == 0 && stored[i] == nil:
				_, err = in(e.fleet, obj).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "author"})
				if err != nil && strings.Contains(err.Error(), "duplicate entries") { // as Kubernetes does
					_, err = in(e.fleet, obj).Create(ctx, obj, metav1.CreateOptions{})
				}
			case stored[i] == nil:
				_, err = in(e.fleet, obj).Create(ctx, obj, metav1.CreateOptions{})
			default:
				expect.Eventually(t, patience, func() error { // The controller writes the template's status meanwhile.
					current, getErr := in(e.fleet, obj).Get(ctx, obj.GetName(), metav1.GetOptions{})
					expect.NoError(t, getErr)
					next := obj.DeepCopy()
					next.SetResourceVersion(current.GetResourceVersion())
					if _, err = in(e.fleet, obj).Update(ctx, next, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
						return err
					}
					return nil
				})
			}
			if apierrors.IsInvalid(err) {
				refusals++
				continue
			}
			expect.NoError(t, err)
			stored[i], selectors[obj.GetKind()] = obj, fmt.Sprintf("{apiVersion: %s, kind: %s}", obj.GetAPIVersion(), obj.GetKind())
		}
		if round == 0 {
			e.fleet.apply("apiVersion: policy.karmada.io/v1alpha1\nkind: PropagationPolicy\nmetadata: {name: all}\n" +
				"spec: {resourceSelectors: [" + strings.Join(slices.Collect(maps.Values(selectors)), ", ") + "]}")
		}

		want := map[string]string{}
		for _, obj := range stored {
			want[obj.GetKind()+"/"+obj.GetName()] = "member1=true member2=true member3=true "
		}
		e.awaitDeliveries(want)
		for _, obj := range stored {
			for _, member := range e.members() {
				expect.Eventually(t, patience, func() error {
					got, err := in(member, obj).Get(ctx, obj.GetName(), metav1.GetOptions{})
					if err != nil {
						return err
					}
					if missing := lacking(obj.Object, got.Object, ""); missing != "" {
						return fmt.Errorf("round %d: in %s, %s %s lacks %s\nwritten: %v", round, member.name, obj.GetKind(), obj.GetName(), missing, obj.Object)
					}
					return nil
				})
			}
		}
		e.awaitDeliveries(want)
	}
	if len(stored) < objects*9/10 || refusals > objects/2 {
		t.Errorf("the fleet has only %d of %d objects, after %d refusals: the generator tests too little", len(stored), objects, refusals)
	}
}
