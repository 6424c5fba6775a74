package interpreter

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type clusterRole struct{ defaultKind }

// Prune drops the rules of an aggregated role, which a controller in each member writes.
func (clusterRole) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	if obj.Object["aggregationRule"] != nil {
		delete(obj.Object, "rules")
	}
	return nil
}
