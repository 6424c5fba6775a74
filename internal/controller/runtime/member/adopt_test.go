package member

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/lru"
	"sigs.k8s.io/yaml"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// claim makes one from its metadata and spec, and pairs of a manager and the fields that it owns.
func claim(t *testing.T, metadata, spec string, managers ...string) *unstructured.Unstructured {
	t.Helper()
	var entries []string
	for i := 0; i < len(managers); i += 2 {
		entries = append(entries, fmt.Sprintf("{manager: %s, operation: Apply, fieldsV1: {%s}}", managers[i], managers[i+1]))
	}
	text := fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, uid: u, managedFields: [%s], %s}, spec: {%s}}", strings.Join(entries, ", "), metadata, spec)
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatalf("fixture %s: %v", text, err)
	}
	return obj
}

func TestAnObjectIsAdoptedOnlyWithConsent(t *testing.T) {
	const (
		abort, ifIdentical = policyv1alpha1.ConflictAbort, policyv1alpha1.ConflictAdoptIfIdentical

		fast, class = "storageClassName: fast", `"f:spec": {"f:storageClassName": {}}`
	)
	var (
		tried    = claim(t, "", fast, FieldManager, class)
		alike    = claim(t, "", fast, "kubectl", class)
		karmadas = claim(t, `labels: {karmada.io/managed: "true", work.karmada.io/permanent-id: x}`, fast,
			"karmada", class+`, "f:metadata": {"f:labels": {"f:work.karmada.io/permanent-id": {}}}`)
	)
	for name, c := range map[string]struct {
		onConflict policyv1alpha1.ConflictResolution
		inherit    bool
		// trial is the member's answer to a dry run over live.
		live, trial *unstructured.Unstructured
		refusal     string
	}{
		"Karmada's under Abort":                 {abort, true, karmadas, tried, ""},
		"Karmada's under AdoptIfIdentical":      {ifIdentical, true, karmadas, tried, ""},
		"Karmada's outside a migration":         {ifIdentical, false, karmadas, tried, "differs in .metadata.labels.work.karmada.io/permanent-id"},
		"someone else's during a migration":     {abort, true, alike, tried, "delete it there"},
		"an identical one":                      {ifIdentical, false, alike, tried, ""},
		"one whose API cannot say who set what": {ifIdentical, false, claim(t, "", "storageClassName: slow"), claim(t, "", fast), "no managed fields"},
		"one that the member's controller has bound": {ifIdentical, false,
			claim(t, `annotations: {bind-completed: "yes"}`, fast+", volumeName: v",
				"kubectl", class, "binder", `"f:spec": {"f:volumeName": {}}, "f:metadata": {"f:annotations": {"f:bind-completed": {}}}`),
			claim(t, `annotations: {bind-completed: "yes"}`, fast+", volumeName: v", FieldManager, `"f:spec": {"f:storageClassName": {}, "f:volumeName": {}}`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			client := fake.NewSimpleDynamicClient(runtime.NewScheme())
			client.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, c.trial.DeepCopy(), nil })
			m := &Member{name: "a", fleet: "f", dynamic: client, refusals: lru.New(1)}
			_, err := m.prepare(t.Context(), Apply{
				Desired: claim(t, "", fast), OnConflict: c.onConflict, Inherit: c.inherit,
				WithDefaults: func(obj map[string]any) (map[string]any, error) { return obj, nil },
				Retain: func(desired, live *unstructured.Unstructured) error {
					volume, bound, err := unstructured.NestedString(live.Object, "spec", "volumeName")
					if !bound {
						return err
					}
					return unstructured.SetNestedField(desired.Object, volume, "spec", "volumeName")
				},
			}, c.live)
			if c.refusal == "" && err != nil || c.refusal != "" && (!errors.Is(err, ErrNotOurs) || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got %v, want the refusal %q", err, c.refusal)
			}
		})
	}
}
