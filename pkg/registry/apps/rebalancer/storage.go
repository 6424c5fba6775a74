// Package rebalancer stores WorkloadRebalancers.
// It reads no other object.
package rebalancer

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	appsvalidation "github.com/skein-dev/skein/internal/validation/apps"
	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type rebalancer = *appsv1alpha1.WorkloadRebalancer

var rules = store.Rules[rebalancer, appsv1alpha1.WorkloadRebalancerSpec, appsv1alpha1.WorkloadRebalancerStatus]{
	Spec:           func(r rebalancer) *appsv1alpha1.WorkloadRebalancerSpec { return &r.Spec },
	Status:         func(r rebalancer) *appsv1alpha1.WorkloadRebalancerStatus { return &r.Status },
	ValidateStatus: appsvalidation.ValidateRebalancerStatus,
	Validate:       appsvalidation.ValidateRebalancer,
	Columns:        []store.Column[rebalancer]{store.Age[rebalancer]()},
}

// NewStorage returns the storage of WorkloadRebalancers, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &appsv1alpha1.WorkloadRebalancer{}, &appsv1alpha1.WorkloadRebalancerList{}, store.Names{
		Plural:   appsv1alpha1.Resource("workloadrebalancers"),
		Singular: "workloadrebalancer",
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
