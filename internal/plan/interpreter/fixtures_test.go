package interpreter

import (
	"context"
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestMain(m *testing.M) {
	// Fixed before the command line is read, so that -rapid.seed still chooses another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func fields(t failer, text string) map[string]any {
	t.Helper()
	var content map[string]any
	must(t, yaml.Unmarshal([]byte("{"+text+"}"), &content))
	return content
}

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1",
	"Job": "batch/v1", "CronJob": "batch/v1",
	"Pod": "v1", "Service": "v1", "Secret": "v1", "ServiceAccount": "v1", "Namespace": "v1", "ConfigMap": "v1",
	"PersistentVolume": "v1", "PersistentVolumeClaim": "v1",
	"Ingress":                 "networking.k8s.io/v1",
	"PodDisruptionBudget":     "policy/v1",
	"HorizontalPodAutoscaler": "autoscaling/v2",
	"ClusterRole":             "rbac.authorization.k8s.io/v1",
	"Gadget":                  "example.com/v1",
}

// object makes shop/web, of that kind, from flow-style YAML without the outer braces.
func object(t failer, kind, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{Object: fields(t, text)}
	obj.SetAPIVersion(apiVersions[kind])
	obj.SetKind(kind)
	obj.SetNamespace("shop")
	obj.SetName("web")
	return obj
}

func kindOf(obj *unstructured.Unstructured) Kind { return NewRegistry().For(obj.GroupVersionKind()) }

// reportOf returns the hub's Report on a copy that was applied from the present template.
func reportOf(t failer, cluster string, share int32, live *unstructured.Unstructured) Report {
	t.Helper()
	status, err := kindOf(live).Reflect(context.Background(), live)
	must(t, err)
	return Report{Cluster: cluster, Replicas: share, Status: status, Generation: live.GetGeneration(), Current: true}
}
