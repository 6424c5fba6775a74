// Package remedy stores Remedies.
// It reads no other object.
package remedy

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	remedyvalidation "github.com/skein-dev/skein/internal/validation/remedy"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type remedy = *remedyv1alpha1.Remedy

var rules = store.Rules[remedy, remedyv1alpha1.RemedySpec, store.None]{
	Spec:     func(r remedy) *remedyv1alpha1.RemedySpec { return &r.Spec },
	Validate: remedyvalidation.ValidateRemedy,
	Columns:  []store.Column[remedy]{store.Age[remedy]()},
}

// NewStorage returns the storage of Remedies, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &remedyv1alpha1.Remedy{}, &remedyv1alpha1.RemedyList{}, store.Names{
		Plural:     remedyv1alpha1.Resource("remedies"),
		Singular:   "remedy",
		Categories: []string{store.Category},
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
