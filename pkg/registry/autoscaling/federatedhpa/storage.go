// Package federatedhpa stores FederatedHPAs.
// It reads no other object.
package federatedhpa

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	autoscalingvalidation "github.com/skein-dev/skein/internal/validation/autoscaling"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	autoscaler = *autoscalingv1alpha1.FederatedHPA
	spec       = autoscalingv1alpha1.FederatedHPASpec
	status     = autoscalingv2.HorizontalPodAutoscalerStatus
)

var rules = store.Rules[autoscaler, spec, status]{
	Spec:           func(a autoscaler) *spec { return &a.Spec },
	Status:         func(a autoscaler) *status { return &a.Status },
	Validate:       autoscalingvalidation.ValidateFederatedHPA,
	ValidateStatus: autoscalingvalidation.ValidateFederatedHPAStatus,
	Columns: []store.Column[autoscaler]{
		store.Text("Reference-Kind", "The kind of the target.", func(a autoscaler) string { return a.Spec.ScaleTargetRef.Kind }),
		store.Text("Reference-Name", "The name of the target.", func(a autoscaler) string { return a.Spec.ScaleTargetRef.Name }),
		store.Number("MinPods", "The fewest replicas that the target is given.", func(a autoscaler) int32 { return *a.Spec.MinReplicas }),
		store.Number("MaxPods", "The most replicas that the target is given.", func(a autoscaler) int32 { return a.Spec.MaxReplicas }),
		store.Number("Replicas", "The replicas that the target had at the latest reading.", func(a autoscaler) int32 { return a.Status.CurrentReplicas }),
		store.Age[autoscaler](),
	},
}

// NewStorage returns the storage of FederatedHPAs, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &autoscalingv1alpha1.FederatedHPA{}, &autoscalingv1alpha1.FederatedHPAList{}, store.Names{
		Plural:     autoscalingv1alpha1.Resource("federatedhpas"),
		Singular:   "federatedhpa",
		Short:      []string{"fhpa"},
		Categories: []string{store.Category},
		Namespaced: true,
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
