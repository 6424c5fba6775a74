package interpreter

import (
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// scalable is a kind with spec.replicas, status.replicas and a pod template.
type scalable struct{ podBearing }

func (scalable) Replicas(_ context.Context, template *unstructured.Unstructured) (*Replicas, error) {
	count, found, err := unstructured.NestedInt64(template.Object, "spec", "replicas")
	if err != nil {
		return nil, err
	}
	if !found {
		count = 1
	}
	return replicasOf(template, int32(count))
}

func (scalable) SetReplicas(_ context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error {
	share, ok := shareOf(cluster, shares)
	if !ok {
		return nil
	}
	return unstructured.SetNestedField(obj.Object, int64(share), "spec", "replicas")
}

func (scalable) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	if desired.GetLabels()[workv1alpha2.RetainReplicasLabel] != "true" {
		return nil
	}
	return keep(desired, live, "spec", "replicas")
}

func (scalable) Started(_ context.Context, share int32, reflected *runtime.RawExtension) (int32, error) {
	status, err := fromRaw[autoscalingv1.ScaleStatus](reflected)
	return min(share, status.Replicas), err
}

func shareOf(cluster string, shares []workv1alpha2.TargetCluster) (int32, bool) {
	i := slices.IndexFunc(shares, func(share workv1alpha2.TargetCluster) bool { return share.Name == cluster })
	if i < 0 {
		return 0, false
	}
	return shares[i].Replicas, true
}
