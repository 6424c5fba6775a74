package admit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// deletionProtection refuses to delete an object of any kind while it is labelled as protected.
type deletionProtection struct {
	*admission.Handler
}

func (deletionProtection) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	obj, ok := a.GetOldObject().(metav1.Object)
	if !ok || obj.GetLabels()[workv1alpha2.DeletionProtectedLabel] != workv1alpha2.DeletionProtectedAlways {
		return nil
	}
	return apierrors.NewForbidden(a.GetResource().GroupResource(), obj.GetName(),
		fmt.Errorf("it is protected from deletion: remove the label %s first", workv1alpha2.DeletionProtectedLabel))
}
