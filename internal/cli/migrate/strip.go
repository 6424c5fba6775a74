package migrate

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var builtIn = interpreter.NewRegistry()

// usersMarks are the labels and annotations under karmada.io that users set. Karmada sets all others.
var usersMarks = []string{
	policyv1alpha1.SkipAutoPropagationLabel, workv1alpha2.DeletionProtectedLabel, workv1alpha2.RetainReplicasLabel, workv1alpha2.ConflictResolutionAnnotation,
}

func bookkeeping(key, _ string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return qualified && strings.HasSuffix("."+domain, ".karmada.io") && !slices.Contains(usersMarks, key)
}

// strip returns an object as its author wrote it. It removes owner references too: the fleet has no objects with those UIDs, and
// would garbage-collect the dependent.
func strip(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	bare := obj.DeepCopy()
	delete(bare.Object, "status")
	delete(bare.Object, "metadata")
	bare.SetNamespace(obj.GetNamespace())
	bare.SetName(obj.GetName())
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	maps.DeleteFunc(labels, bookkeeping)
	maps.DeleteFunc(annotations, bookkeeping)
	bare.SetLabels(labels)
	bare.SetAnnotations(annotations)
	if err := builtIn.For(obj.GroupVersionKind()).Prune(ctx, bare); err != nil {
		return nil, err
	}
	// Prune removes a Job's TTL, which members must not get. Put it back, because the template needs it.
	if ttl, has, _ := unstructured.NestedInt64(obj.Object, "spec", "ttlSecondsAfterFinished"); has {
		return bare, unstructured.SetNestedField(bare.Object, ttl, "spec", "ttlSecondsAfterFinished")
	}
	return bare, nil
}

// authors returns who set which fields, so that the tools that applied an object in Karmada can go on changing and removing them.
func authors(obj *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	if obj == nil {
		return nil
	}
	return slices.DeleteFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "status" || strings.HasPrefix(e.Manager, "karmada-")
	})
}
