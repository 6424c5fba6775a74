package simulate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// List returns the fleet's objects that have the kind and namespace of scope, and match the options.
func (h *Hub) List(ctx context.Context, scope template.Key, options ...client.ListOption) ([]*unstructured.Unstructured, error) {
	return h.fleet.listScope(ctx, scope, options...)
}

// Without returns the fleet as it would be with these objects deleted, and the bindings of those that are templates. It takes
// account of templates, of Tenants, and of propagation, override and rollout policies, and returns the other objects.
func (s *Snapshot) Without(objects ...*unstructured.Unstructured) (next *Snapshot, ignored []*unstructured.Unstructured, err error) {
	if next, err = s.With(); err != nil {
		return nil, nil, err
	}
	for _, obj := range objects {
		typed, err := Decode(obj)
		if err != nil {
			return nil, nil, err
		}
		switch typed := typed.(type) {
		case *template.Template:
			next.assumed[typed.Key()] = nil
			next.bindings.set(typed.Key(), nil)
		case *fleetv1alpha1.Tenant:
			next.tenants.all = drop(next.tenants.all, typed)
		case fleetv1alpha1.Rollout:
			next.rollouts = drop(next.rollouts, typed)
		case policyv1alpha1.Propagator:
			next.policies = drop(next.policies, typed)
		case policyv1alpha1.Overrider:
			next.overrides = drop(next.overrides, typed)
		default:
			ignored = append(ignored, obj)
		}
	}
	next.claims = claim.NewIndex(next.policies...)
	next.tenants.compile()
	return next, ignored, nil
}

func drop[T client.Object](objects []T, obj T) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(o T) bool { return client.ObjectKeyFromObject(o) == client.ObjectKeyFromObject(obj) })
}
