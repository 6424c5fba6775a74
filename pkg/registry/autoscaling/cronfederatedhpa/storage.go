// Package cronfederatedhpa stores CronFederatedHPAs.
// It reads no other object.
package cronfederatedhpa

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	autoscalingvalidation "github.com/skein-dev/skein/internal/validation/autoscaling"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	autoscaler = *autoscalingv1alpha1.CronFederatedHPA
	spec       = autoscalingv1alpha1.CronFederatedHPASpec
	status     = autoscalingv1alpha1.CronFederatedHPAStatus
)

var rules = store.Rules[autoscaler, spec, status]{
	Spec:           func(a autoscaler) *spec { return &a.Spec },
	Status:         func(a autoscaler) *status { return &a.Status },
	Validate:       autoscalingvalidation.ValidateCronFederatedHPA,
	Warnings:       autoscalingvalidation.CronFederatedHPAWarnings,
	ValidateStatus: autoscalingvalidation.ValidateCronFederatedHPAStatus,
	Columns: []store.Column[autoscaler]{
		store.Text("Reference-Kind", "The kind of the target.", func(a autoscaler) string { return a.Spec.ScaleTargetRef.Kind }),
		store.Text("Reference-Name", "The name of the target.", func(a autoscaler) string { return a.Spec.ScaleTargetRef.Name }),
		store.Age[autoscaler](),
	},
}

// NewStorage returns the storage of CronFederatedHPAs, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &autoscalingv1alpha1.CronFederatedHPA{}, &autoscalingv1alpha1.CronFederatedHPAList{}, store.Names{
		Plural:     autoscalingv1alpha1.Resource("cronfederatedhpas"),
		Singular:   "cronfederatedhpa",
		Short:      []string{"cronfhpa"},
		Categories: []string{store.Category},
		Namespaced: true,
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
