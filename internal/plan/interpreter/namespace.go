package interpreter

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type namespace struct{ defaultKind }

// Prune drops spec.finalizers, which name the fleet's controllers. The member sets its own.
func (namespace) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	delete(obj.Object, "spec")
	return nil
}
