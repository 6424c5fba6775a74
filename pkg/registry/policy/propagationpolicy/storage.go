// Package propagationpolicy stores PropagationPolicies and ClusterPropagationPolicies.
// It reads no other object.
package propagationpolicy

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type policy = policyv1alpha1.Propagator

var rules = store.Rules[policy, policyv1alpha1.PropagationSpec, policyv1alpha1.PropagationStatus]{
	Spec:           policy.GetSpec,
	Status:         policy.GetStatus,
	FirstStatus:    policyv1alpha1.PropagationStatus{ObservedGeneration: store.Unobserved},
	Complete:       markAssociationInert,
	Upgrade:        upgradeAssociation,
	Validate:       policyvalidation.ValidatePropagator,
	ValidateChange: policyvalidation.ValidatePropagatorChange,
	ValidateStatus: policyvalidation.ValidatePropagationStatus,
	Warnings:       policyvalidation.PropagatorWarnings,
	Fields: map[string]func(policy) string{
		"spec.schedulerName": func(p policy) string { return p.GetSpec().SchedulerName },
	},
	Columns: []store.Column[policy]{
		store.Text("Conflict-Resolution", "What happens to an unmanaged object of the same name in a member.",
			func(p policy) string { return string(p.GetSpec().ConflictResolution) }),
		store.Number("Priority", "The policy's rank among those that match a template.",
			func(p policy) int32 { return p.GetSpec().Priority }),
		store.Age[policy](),
		store.Number("Claimed", "The number of templates that the policy owns.",
			func(p policy) int32 { return p.GetStatus().Claimed }),
		store.Number("Lost", "The number of templates that the policy matches but another owns.",
			func(p policy) int32 { return p.GetStatus().Lost }),
		store.Number("Ready", "The number of its templates that are applied and healthy in all their clusters.",
			func(p policy) int32 { return p.GetStatus().Ready }),
	},
}

// NewStorage returns the storage of both kinds, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	namespaced, clusterScoped, err := store.NewPair(scheme, getter,
		store.Kind[policy]{Object: &policyv1alpha1.PropagationPolicy{}, List: &policyv1alpha1.PropagationPolicyList{}},
		store.Kind[policy]{Object: &policyv1alpha1.ClusterPropagationPolicy{}, List: &policyv1alpha1.ClusterPropagationPolicyList{}},
		store.Names{
			Plural:     policyv1alpha1.Resource("propagationpolicies"),
			Singular:   "propagationpolicy",
			Short:      []string{"pp"},
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(namespaced, clusterScoped), nil
}
