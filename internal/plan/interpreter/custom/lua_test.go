package custom

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var herds = schema.GroupVersionKind{Group: "farm.example", Version: "v1", Kind: "Herd"}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func herd(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	return &unstructured.Unstructured{Object: parse[map[string]any](t, "{apiVersion: farm.example/v1, kind: Herd, metadata: {name: goats, namespace: farm}, "+fields+"}")}
}

func customization(t *testing.T, name string, target schema.GroupVersionKind, field, source string) *configv1alpha1.ResourceInterpreterCustomization {
	t.Helper()
	c := &configv1alpha1.ResourceInterpreterCustomization{}
	c.Name, c.Spec.Target = name, configv1alpha1.CustomizationTarget{APIVersion: target.GroupVersion().String(), Kind: target.Kind}
	if err := convert(map[string]configv1alpha1.Script{field: {LuaScript: source}}, &c.Spec.Customizations); err != nil {
		t.Fatal(err)
	}
	return c
}

func sourcesOf(customizations ...*configv1alpha1.ResourceInterpreterCustomization) Sources {
	return Sources{Customizations: customizations}
}

func scripted(t *testing.T, field, source string) interpreter.Kind {
	t.Helper()
	return NewRegistry(sourcesOf(customization(t, "herds", herds, field, source)), Unhurried).For(herds)
}

// shows compares a value, as JSON, with YAML.
func shows(t *testing.T, got any, err error, want string) {
	t.Helper()
	value, _ := plain(got)
	if err != nil || !reflect.DeepEqual(value, parse[map[string]any](t, "{v: "+want+"}")["v"]) {
		t.Errorf("got %v, %v; want %s", value, err, want)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, interpreter.ErrCustomization) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a failure with %q", err, want)
	}
}

func TestScriptsGiveReplicasAndComponents(t *testing.T) {
	obj := herd(t, "spec: {heads: 4, pod: {spec: {nodeSelector: {a: b}, containers: [{resources: {limits: {cpu: 1}}}]}}}")
	for source, want := range map[string]string{
		"return h.spec.heads": "{Count: 4, Requirements: null, Components: null}",
		"return 0, {resourceRequest = {cpu = 0.5}, nodeClaim = {tolerations = {}}}": "{Count: 0, Requirements: {resourceRequest: {cpu: 500m}, nodeClaim: {}}, Components: null}",
		"return 1, kube.accuratePodRequirements(h.spec.pod)": `{Count: 1, Components: null,
			Requirements: {namespace: farm, resourceRequest: {cpu: "1"}, nodeClaim: {nodeSelector: {a: b}}}}`,
		"return kube.getResourceQuantity('1Ki') * kube.getResourceQuantity('250m'), {resourceRequest = {memory = kube.resourceAdd('1Gi', nil, '512Mi')}}": "{Count: 256, Requirements: {resourceRequest: {memory: 1536Mi}}, Components: null}",
	} {
		got, err := scripted(t, "replicaResource", "local kube = require('kube') function GetReplicas(h) "+source+" end").Replicas(t.Context(), obj)
		shows(t, got, err, want)
	}
	got, err := scripted(t, "componentResource", "function GetComponents(h) return {{name = 'a', replicas = 2}} end").Replicas(t.Context(), obj)
	shows(t, got, err, "{Count: 0, Requirements: null, Components: [{name: a, replicas: 2}]}")
}

func TestAStatusScriptCustomizesAKindThatSchedulingStillReadsItself(t *testing.T) {
	if kind := scripted(t, "statusReflection", "function ReflectStatus(obj) return {} end"); !kind.Customized() || kind.Scripted() {
		t.Errorf("customized is %t, and scripted is %t", kind.Customized(), kind.Scripted())
	}
}

func TestAnAnswerThatCannotBeUsedIsAFailure(t *testing.T) {
	obj := herd(t, "spec: {}")
	for source, want := range map[string]string{"return -1": "zero or more", "": "zero or more", "return 1.5": "wrong form", "error('no hay')": "no hay"} {
		_, err := scripted(t, "replicaResource", "function GetReplicas(h) "+source+" end").Replicas(t.Context(), obj)
		fails(t, err, want)
	}
	_, err := scripted(t, "componentResource", "function GetComponents() return {{name = 'a'}, {name = 'a'}} end").Replicas(t.Context(), obj)
	fails(t, err, "a name of its own")
	_, err = scripted(t, "healthInterpretation", "function Healthy() end").Health(t.Context(), obj)
	fails(t, err, "defines no global function InterpretHealth")
	for source, want := range map[string]string{"": "must return the object", "h.metadata.name = 'sheep' return h": "same apiVersion", "h.metadata.labels = {a = 1} return h": "labels"} {
		fails(t, scripted(t, "retention", "function Retain(h) "+source+" end").Retain(t.Context(), obj, obj), want)
	}
	shows(t, obj.Object, nil, "{apiVersion: farm.example/v1, kind: Herd, metadata: {name: goats, namespace: farm}, spec: {}}")
}

func TestReplicasAreNotDividedWithoutAWayToSetThem(t *testing.T) {
	kind := scripted(t, "replicaResource", "function GetReplicas() return 4 end")
	fails(t, kind.SetReplicas(t.Context(), herd(t, ""), "a", []workv1alpha2.TargetCluster{{Name: "a", Replicas: 1}, {Name: "b", Replicas: 3}}), "replicaRevision")
}

func TestRetainCannotRemoveSkeinsMark(t *testing.T) {
	obj := herd(t, "")
	obj.SetLabels(map[string]string{workv1alpha2.ManagedLabel: "true", "a": "b"})
	err := scripted(t, "retention", "function Retain(h) h.metadata.labels = nil return h end").Retain(t.Context(), obj, obj)
	shows(t, obj.GetLabels(), err, `{karmada.io/managed: "true"}`)
}

func TestAScriptAggregatesTheBindingsItems(t *testing.T) {
	kind := scripted(t, "statusAggregation", `function AggregateStatus(h, items)
		h.status = {first = items and items[1].clusterName .. items[1].status.fed .. items[1].health or 'none'} return h end`)
	in := interpreter.Aggregation{Template: herd(t, "")}
	got, err := kind.Aggregate(t.Context(), in)
	shows(t, got, err, "{first: none}")
	in.Reports = []interpreter.Report{{Cluster: "a", Health: "Healthy", Status: &runtime.RawExtension{Raw: []byte(`{"fed":2}`)}}}
	got, err = kind.Aggregate(t.Context(), in)
	shows(t, got, err, "{first: a2Healthy}")
	shows(t, in.Template.Object["status"], nil, "null")
}

func TestDependenciesAreJoinedAndStayInTheNamespace(t *testing.T) {
	needs := func(name, list string) *configv1alpha1.ResourceInterpreterCustomization {
		return customization(t, name, herds, "dependencyInterpretation", "function GetDependencies(h) return "+list+" end")
	}
	obj := herd(t, "spec: {pod: {spec: {serviceAccountName: vet}}}")
	got, err := NewRegistry(sourcesOf(
		needs("a", "require('kube').getPodDependencies(h.spec.pod)"), needs("b", "{}"),
		needs("c", "{{apiVersion = 'v1', kind = 'Secret', labelSelector = {matchLabels = {feeds = 'goats'}}}}"),
	), Unhurried).For(herds).Dependencies(t.Context(), obj)
	shows(t, got, err, "[{apiVersion: v1, kind: Secret, namespace: farm, labelSelector: feeds=goats}, {apiVersion: v1, kind: ServiceAccount, namespace: farm, name: vet}]")

	_, err = NewRegistry(sourcesOf(needs("a", "{{apiVersion = 'v1', kind = 'Secret', namespace = 'bank', name = 'key'}}")), Unhurried).For(herds).Dependencies(t.Context(), obj)
	fails(t, err, "template's namespace")
}

func TestTheFirstCustomizationByNameWinsAndOnlyItsKindChanges(t *testing.T) {
	healthy := func(name, verdict string) *configv1alpha1.ResourceInterpreterCustomization {
		return customization(t, name, herds, "healthInterpretation", "function InterpretHealth() return "+verdict+" end")
	}
	registry := NewRegistry(sourcesOf(healthy("b", "true"), healthy("a", "false")), Unhurried)
	registry.For(herds.GroupVersion().WithKind("Flock"))
	got, err := registry.For(herds).Health(t.Context(), herd(t, ""))
	shows(t, got.Healthy, err, "false")

	shows(t, registry.Update(sourcesOf(healthy("a", "false"))), nil, "null")
	shows(t, registry.Update(sourcesOf(healthy("b", "true"))), nil, "[{Group: farm.example, Kind: Herd}]")
	got, err = registry.For(herds).Health(t.Context(), herd(t, ""))
	shows(t, got.Healthy, err, "true")
}

func TestAnErrorNeverQuotesASecret(t *testing.T) {
	secret := herd(t, "data: {key: hunter2}")
	secret.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "Secret"})
	leaky := customization(t, "leaky", secret.GroupVersionKind(), "retention", "function Retain(s) error(s.data.key) end")
	err := NewRegistry(sourcesOf(leaky), Unhurried).For(secret.GroupVersionKind()).Retain(t.Context(), secret, secret)
	fails(t, err, "leaky")
	if strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestAQuantityWithALongExponentIsRefused(t *testing.T) {
	obj := herd(t, "spec: {cpu: '1e-999999999'}")
	for _, source := range []string{
		"return kube.getResourceQuantity(h.spec.cpu)",
		"return 1, kube.accuratePodRequirements({spec = {overhead = h.spec}})",
		"return 1, {resourceRequest = h.spec}",
	} {
		_, err := scripted(t, "replicaResource", "local kube = require('kube') function GetReplicas(h) "+source+" end").Replicas(t.Context(), obj)
		fails(t, err, "at most three digits")
	}
}
