package revisions

import (
	"context"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apistorage "k8s.io/apiserver/pkg/storage"
	"k8s.io/kubernetes/pkg/apis/apps"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	"k8s.io/kubernetes/pkg/apis/core"

	"github.com/skein-dev/skein/internal/storage"
)

type fullStore struct{ apistorage.Interface }

func (fullStore) GuaranteedUpdate(context.Context, string, runtime.Object, bool, *apistorage.Preconditions, apistorage.UpdateFunc, runtime.Object) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusInsufficientStorage, Message: "delete templates"}}
}

func TestAFullStoreRefusesOnlyTheEditsWhoseRevisionItCannotRecord(t *testing.T) {
	deployment := func(image string, replicas int32) *apps.Deployment {
		pods := core.PodTemplateSpec{Spec: core.PodSpec{Containers: []core.Container{{Image: image}}}}
		return &apps.Deployment{Spec: apps.DeploymentSpec{Replicas: replicas, Template: pods}}
	}
	w, stored := &Workloads{histories: fullStore{}}, deployment("app:1", 1)

	_, err := w.record(t.Context(), deployment("app:2", 1), stored, &metav1.UpdateOptions{})
	if !storage.IsFull(err) || !strings.Contains(err.Error(), "history: delete templates") {
		t.Errorf("a new image gives %v", err)
	}
	if _, err := w.record(t.Context(), deployment("app:1", 0), stored, &metav1.UpdateOptions{}); err != nil {
		t.Errorf("a scale gives %v", err)
	}
}
