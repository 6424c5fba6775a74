package admit

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Admit records on a policy with a wildcard which guarded kinds its author could have named. claim.SelectorsOf keeps the wildcard
// from the others. Whatever the request says in that annotation is discarded.
func (m mayPropagate) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	policy, changed := namespacedPolicy(a)
	switch {
	case policy == nil:
		return nil
	case !changed || a.GetSubresource() != "":
		if old, ok := a.GetOldObject().(metav1.Object); ok {
			setKinds(policy, fleetv1alpha1.MaySelectAnnotation, old.GetAnnotations()[fleetv1alpha1.MaySelectAnnotation])
		}
		return nil
	}
	var kinds []string
	if claim.HasWildcard(claim.SelectorsOf(policy)) {
		for _, guarded := range guardedKinds {
			allowed, err := hasRights(ctx, m.authorizer, a, guarded.kind.Group, guarded.rights[:1])
			if err != nil {
				return apierrors.NewInternalError(err)
			}
			if allowed {
				kinds = append(kinds, guarded.kind.String())
			}
		}
	}
	setKinds(policy, fleetv1alpha1.MaySelectAnnotation, strings.Join(kinds, ","))
	return nil
}

// namespacedPolicy returns the PropagationPolicy or RolloutPolicy that is being written, or nil, and whether its spec is new.
func namespacedPolicy(a admission.Attributes) (policy metav1.Object, changed bool) {
	switch policy := a.GetObject().(type) {
	case *policyv1alpha1.PropagationPolicy:
		old, ok := a.GetOldObject().(*policyv1alpha1.PropagationPolicy)
		return policy, !ok || !equality.Semantic.DeepEqual(old.Spec, policy.Spec)
	case *fleetv1alpha1.RolloutPolicy:
		old, ok := a.GetOldObject().(*fleetv1alpha1.RolloutPolicy)
		return policy, !ok || !equality.Semantic.DeepEqual(old.Spec, policy.Spec)
	}
	return nil, false
}
