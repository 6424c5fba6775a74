package propagationpolicy

import (
	"k8s.io/utils/ptr"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// In storage format 1, `association: true` sent dependencies, and a false propagateDeps was never stored. In format 2 association
// has no effect, and a policy that sets it is always stored with a propagateDeps. That is how the two are told apart.

func markAssociationInert(spec, _ *policyv1alpha1.PropagationSpec) {
	if ptr.Deref(spec.Association, false) && spec.PropagateDeps == nil {
		spec.PropagateDeps = new(false)
	}
}

func upgradeAssociation(spec *policyv1alpha1.PropagationSpec) {
	if ptr.Deref(spec.Association, false) && spec.PropagateDeps == nil {
		spec.PropagateDeps = new(true)
	}
}
