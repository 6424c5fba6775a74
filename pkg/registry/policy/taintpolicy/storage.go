// Package taintpolicy stores ClusterTaintPolicies.
// It reads no other object.
package taintpolicy

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type policy = *policyv1alpha1.ClusterTaintPolicy

var rules = store.Rules[policy, policyv1alpha1.ClusterTaintPolicySpec, store.None]{
	Spec:     func(p policy) *policyv1alpha1.ClusterTaintPolicySpec { return &p.Spec },
	Validate: policyvalidation.ValidateClusterTaintPolicy,
	Columns:  []store.Column[policy]{store.Age[policy]()},
}

// NewStorage returns the storage of ClusterTaintPolicies, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &policyv1alpha1.ClusterTaintPolicy{}, &policyv1alpha1.ClusterTaintPolicyList{}, store.Names{
		Plural:   policyv1alpha1.Resource("clustertaintpolicies"),
		Singular: "clustertaintpolicy",
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
