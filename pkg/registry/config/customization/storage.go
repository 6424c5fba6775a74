// Package customization stores ResourceInterpreterCustomizations.
// It reads no other object.
package customization

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	configvalidation "github.com/skein-dev/skein/internal/validation/config"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	customization = *configv1alpha1.ResourceInterpreterCustomization
	spec          = configv1alpha1.ResourceInterpreterCustomizationSpec
)

var rules = store.Rules[customization, spec, store.None]{
	Spec:     func(c customization) *spec { return &c.Spec },
	Validate: configvalidation.ValidateCustomization,
	Columns: []store.Column[customization]{
		store.Text("Target-API-Version", "The group and version of the customized kind.", func(c customization) string { return c.Spec.Target.APIVersion }),
		store.Text("Target-Kind", "The customized kind.", func(c customization) string { return c.Spec.Target.Kind }),
		store.Age[customization](),
	},
}

// NewStorage returns the storage of customizations, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter,
		&configv1alpha1.ResourceInterpreterCustomization{}, &configv1alpha1.ResourceInterpreterCustomizationList{}, store.Names{
			Plural:     configv1alpha1.Resource("resourceinterpretercustomizations"),
			Singular:   "resourceinterpretercustomization",
			Short:      []string{"ric"},
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
