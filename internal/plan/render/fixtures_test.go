package render

import (
	"context"
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestMain(m *testing.M) {
	// Fixed before the command line is read, so that -rapid.seed still chooses another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {app.kubernetes.io/name: web}}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers: [{name: setup, image: "setup:1"}]
      containers: [{name: app, image: "r.example/app:v", args: [-v, --debug, -v]}]
`

// failer is a *testing.T, a *testing.B or a *rapid.T.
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

func object(t failer, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	must(t, utilyaml.Unmarshal([]byte(text), &obj.Object))
	return obj
}

// policy makes an OverridePolicy, or without a namespace a ClusterOverridePolicy, from its spec in flow style.
func policy(t failer, namespace, name, text string) policyv1alpha1.Overrider {
	t.Helper()
	var spec policyv1alpha1.OverrideSpec
	must(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec))
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	if namespace == "" {
		return &policyv1alpha1.ClusterOverridePolicy{ObjectMeta: meta, Spec: spec}
	}
	return &policyv1alpha1.OverridePolicy{ObjectMeta: meta, Spec: spec}
}

// input renders for the cluster east.
func input(template *unstructured.Unstructured, policies ...policyv1alpha1.Overrider) Input {
	selected, _ := Select(template, policies)
	return Input{
		Template: template,
		Kind:     interpreter.NewRegistry().For(template.GroupVersionKind()),
		Cluster: &clusterv1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{"example.com/tier": "010", "public": "no"}},
			Spec:       clusterv1alpha1.ClusterSpec{Region: "eu", Provider: `a", "b": "${cluster.name}`},
		},
		Overrides: selected,
		Fleet:     "fleet-uid",
		Work:      types.NamespacedName{Namespace: "karmada-es-east", Name: "web-1"},
	}
}

// overridden renders a template under one rule, with variables on.
func overridden(t failer, template *unstructured.Unstructured, overriders string) (*unstructured.Unstructured, error) {
	t.Helper()
	out, err := Render(context.Background(), input(template, policy(t, "shop", "local", "expandVariables: true, overrideRules: [{overriders: {"+overriders+"}}]")))
	return out.Object, err
}

// at returns what a pointer points at, or nil.
func at(obj *unstructured.Unstructured, pointer string) any {
	var node any = obj.Object
	for _, token := range tokens(pointer) {
		node, _ = child(node, token)
	}
	return node
}
