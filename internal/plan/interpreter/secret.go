package interpreter

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// secret is propagated unchanged, except that each member fills a service account token Secret with its own token.
type secret struct{ defaultKind }

func (secret) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	if isToken(obj) {
		delete(obj.Object, "data")
		drop(obj, inAnnotations, corev1.ServiceAccountUIDKey)
	}
	return nil
}

func (secret) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	if !isToken(desired) {
		return nil
	}
	return errors.Join(keep(desired, live, "data"), keep(desired, live, "metadata", "annotations", corev1.ServiceAccountUIDKey))
}

func isToken(obj *unstructured.Unstructured) bool {
	return textAt(obj.Object, "type") == string(corev1.SecretTypeServiceAccountToken)
}
