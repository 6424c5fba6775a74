// Package resourceregistry stores ResourceRegistries.
// It reads no other object.
package resourceregistry

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	searchvalidation "github.com/skein-dev/skein/internal/validation/search"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type registry = *searchv1alpha1.ResourceRegistry

var rules = store.Rules[registry, searchv1alpha1.ResourceRegistrySpec, searchv1alpha1.ResourceRegistryStatus]{
	Spec:           func(r registry) *searchv1alpha1.ResourceRegistrySpec { return &r.Spec },
	Status:         func(r registry) *searchv1alpha1.ResourceRegistryStatus { return &r.Status },
	Validate:       searchvalidation.ValidateRegistry,
	ValidateStatus: searchvalidation.ValidateRegistryStatus,
	Columns:        []store.Column[registry]{store.Age[registry]()},
}

// NewStorage returns the storage of ResourceRegistries, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &searchv1alpha1.ResourceRegistry{}, &searchv1alpha1.ResourceRegistryList{}, store.Names{
		Plural:   searchv1alpha1.Resource("resourceregistries"),
		Singular: "resourceregistry",
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
