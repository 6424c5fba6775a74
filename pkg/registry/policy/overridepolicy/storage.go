// Package overridepolicy stores OverridePolicies and ClusterOverridePolicies.
// It reads no other object.
package overridepolicy

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type policy = policyv1alpha1.Overrider

var rules = store.Rules[policy, policyv1alpha1.OverrideSpec, store.None]{
	Spec:     policy.GetSpec,
	Validate: policyvalidation.ValidateOverrider,
	Warnings: policyvalidation.OverriderWarnings,
	Columns:  []store.Column[policy]{store.Age[policy]()},
}

// NewStorage returns the storage of both kinds, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	namespaced, clusterScoped, err := store.NewPair(scheme, getter,
		store.Kind[policy]{Object: &policyv1alpha1.OverridePolicy{}, List: &policyv1alpha1.OverridePolicyList{}},
		store.Kind[policy]{Object: &policyv1alpha1.ClusterOverridePolicy{}, List: &policyv1alpha1.ClusterOverridePolicyList{}},
		store.Names{
			Plural:     policyv1alpha1.Resource("overridepolicies"),
			Singular:   "overridepolicy",
			Short:      []string{"op"},
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(namespaced, clusterScoped), nil
}
