package interpreter

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// defaultKind is the behaviour of a kind that Skein knows nothing special about. The built-in kinds embed it, and override what
// differs.
type defaultKind struct{}

var replicationControllerKind = schema.GroupKind{Kind: "ReplicationController"}

func (defaultKind) Replicas(context.Context, *unstructured.Unstructured) (*Replicas, error) {
	return nil, nil
}

func (defaultKind) Prune(context.Context, *unstructured.Unstructured) error { return nil }

func (defaultKind) SetReplicas(context.Context, *unstructured.Unstructured, string, []workv1alpha2.TargetCluster) error {
	return nil
}

func (defaultKind) Retain(_ context.Context, _, _ *unstructured.Unstructured) error { return nil }

func (defaultKind) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return toRaw(mapAt(live.Object, "status"))
}

func (defaultKind) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	if kstatus.GetLegacyConditionsFn(live) == nil { // kstatus has rules of its own for only a few kinds.
		return generalHealth(live, counting{omitsZero: live.GroupVersionKind().GroupKind() == replicationControllerKind}), nil
	}
	result, err := kstatus.Compute(live)
	switch {
	case err != nil: // The error may quote the object.
		return Progressing("its status cannot be read"), nil
	case result.Status == kstatus.CurrentStatus:
		return Healthy, nil
	case result.Status == kstatus.FailedStatus:
		return Failed("%s", result.Message), nil
	}
	return Progressing("%s", result.Message), nil
}

func (defaultKind) Started(_ context.Context, share int32, _ *runtime.RawExtension) (int32, error) {
	return share, nil
}

func (defaultKind) RunFailed(*runtime.RawExtension) bool { return false }

func (defaultKind) Aggregate(context.Context, Aggregation) (map[string]any, error) { return nil, nil }

func (defaultKind) Dependencies(context.Context, *unstructured.Unstructured) ([]Dependency, error) {
	return nil, nil
}

func (defaultKind) Scripted() bool { return false }

func (defaultKind) Customized() bool { return false }

func (defaultKind) CRD() string { return "" }

func (defaultKind) Retention() string { return "" }

// isCurrent gives the verdict of kstatus, which Helm and Flux wait on. Like them, it takes a status
// that kstatus cannot read as not Current.
func isCurrent(obj *unstructured.Unstructured) bool {
	result, err := kstatus.Compute(obj)
	return err == nil && result.Status == kstatus.CurrentStatus
}
