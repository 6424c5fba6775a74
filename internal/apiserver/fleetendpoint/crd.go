package fleetendpoint

import (
	"context"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	genericapiserver "k8s.io/apiserver/pkg/server"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// crdGuard refuses the CRDs that would act on the hub. They are the only templates that the fleet reads itself.
type crdGuard struct {
	*admission.Handler
	served sets.Set[string]
}

func newCRDGuard(groups []*genericapiserver.APIGroupInfo) crdGuard {
	served := sets.New(apiextensions.GroupName)
	for _, group := range groups {
		served.Insert(group.PrioritizedVersions[0].Group)
	}
	return crdGuard{admission.NewHandler(admission.Create, admission.Update), served}
}

func (g crdGuard) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	crd, ok := a.GetObject().(*apiextensions.CustomResourceDefinition)
	if !ok {
		return nil
	}
	if group := crd.Spec.Group; g.served.Has(group) || strings.HasSuffix(group, "."+fleetv1alpha1.GroupName) {
		return apierrors.NewInvalid(a.GetKind().GroupKind(), crd.Name, field.ErrorList{
			field.Invalid(field.NewPath("spec", "group"), group, "the fleet serves this group itself: choose another"),
		})
	}
	return nil
}
