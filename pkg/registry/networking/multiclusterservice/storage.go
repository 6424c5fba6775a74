// Package multiclusterservice stores MultiClusterServices.
// It reads no other object.
package multiclusterservice

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	networkingvalidation "github.com/skein-dev/skein/internal/validation/networking"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	service = *networkingv1alpha1.MultiClusterService
	spec    = networkingv1alpha1.MultiClusterServiceSpec
)

var rules = store.Rules[service, spec, corev1.ServiceStatus]{
	Spec:           func(s service) *spec { return &s.Spec },
	Status:         func(s service) *corev1.ServiceStatus { return &s.Status },
	Validate:       networkingvalidation.ValidateService,
	ValidateStatus: networkingvalidation.ValidateServiceStatus,
	Warnings:       networkingvalidation.ServiceWarnings,
	Columns: []store.Column[service]{
		store.Age[service](),
		store.Text("Applied", "Whether every provider and consumer has the Service.", func(s service) string {
			return store.ConditionStatus(s.Status.Conditions, networkingv1alpha1.ConditionServiceApplied)
		}),
		store.Text("Dispatched", "Whether the consumers have the providers' endpoints.", func(s service) string {
			return store.ConditionStatus(s.Status.Conditions, networkingv1alpha1.ConditionEndpointSliceDispatched)
		}),
	},
}

// NewStorage returns the storage of MultiClusterServices, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter,
		&networkingv1alpha1.MultiClusterService{}, &networkingv1alpha1.MultiClusterServiceList{}, store.Names{
			Plural:     networkingv1alpha1.Resource("multiclusterservices"),
			Singular:   "multiclusterservice",
			Short:      []string{"mcs"},
			Categories: []string{store.Category},
			Namespaced: true,
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
