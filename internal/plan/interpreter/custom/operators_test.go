package custom

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestACustomizationReplacesOneOperationOfAnOperatorsKind(t *testing.T) {
	job := &unstructured.Unstructured{Object: parse[map[string]any](t, `{apiVersion: batch.volcano.sh/v1alpha1, kind: Job,
		metadata: {name: train, namespace: lab}, spec: {tasks: [{name: worker, replicas: 2}]}, status: {state: {phase: Aborted}}}`)}
	with := func(field, source string) interpreter.Kind {
		return NewRegistry(sourcesOf(customization(t, "jobs", job.GroupVersionKind(), field, source)), Unhurried).For(job.GroupVersionKind())
	}

	kind := with("healthInterpretation", "function InterpretHealth() return true end")
	verdict, err := kind.Health(t.Context(), job)
	shows(t, verdict.Healthy, err, "true")
	status, err := kind.Reflect(t.Context(), job)
	shows(t, kind.RunFailed(status), err, "false")
	replicas, err := kind.Replicas(t.Context(), job)
	shows(t, replicas.Components, err, "[{name: worker, replicas: 2}]")

	kind = with("componentResource", "function GetComponents() return {} end")
	replicas, err = kind.Replicas(t.Context(), job)
	shows(t, replicas == nil, err, "true")
	verdict, err = kind.Health(t.Context(), job)
	shows(t, verdict.Reason, err, "Failed")

	kind = with("replicaResource", "function GetReplicas() return 2 end")
	err = kind.SetReplicas(t.Context(), job, "a", []workv1alpha2.TargetCluster{{Name: "a", Replicas: 1}, {Name: "b", Replicas: 1}})
	if !errors.Is(err, interpreter.ErrCustomization) {
		t.Errorf("a share that cannot be set gave %v", err)
	}
}
