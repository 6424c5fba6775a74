package admit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// right is a verb on a resource in the group of the kind that needs it.
type right struct{ verb, resource string }

// guardedKinds are the kinds that a namespace's editors may not write. Each lists the rights that a user needs to write any
// object of that kind. The first right is always update.
var guardedKinds = []struct {
	kind   schema.GroupKind
	rights []right
}{
	{schema.GroupKind{Kind: "LimitRange"}, []right{{"update", "limitranges"}}},
	{schema.GroupKind{Kind: "ResourceQuota"}, []right{{"update", "resourcequotas"}}},
	{schema.GroupKind{Group: rbacv1.GroupName, Kind: "Role"}, []right{{"update", "roles"}, {"escalate", "roles"}}},
	// An override can change roleRef, so its author must already be able to grant anything in the namespace.
	{schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}, []right{{"update", "rolebindings"}, {"escalate", "roles"}, {"bind", "roles"}}},
	{schema.GroupKind{Kind: "Endpoints"}, []right{{"update", "endpoints"}}},
	{schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}, []right{{"update", "endpointslices"}}},
	{schema.GroupKind{Kind: "PodTemplate"}, []right{{"update", "podtemplates"}}},
	{schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}, []right{{"update", "controllerrevisions"}}},
}

// mayOverride records on an OverridePolicy which guarded kinds its author could have written.
// The controller, which applies the policy later and with all rights, does not apply it to the other guarded kinds.
type mayOverride struct {
	*admission.Handler
	authorizer authorizer.UnconditionalAuthorizer
}

func (m mayOverride) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	policy, ok := a.GetObject().(*policyv1alpha1.OverridePolicy)
	if !ok {
		return nil
	}
	if old, ok := a.GetOldObject().(*policyv1alpha1.OverridePolicy); ok && equality.Semantic.DeepEqual(old.Spec, policy.Spec) {
		setKinds(policy, fleetv1alpha1.MayOverrideAnnotation, old.Annotations[fleetv1alpha1.MayOverrideAnnotation])
		return nil
	}

	var kinds []string
	for _, guarded := range guardedKinds {
		allowed, err := hasRights(ctx, m.authorizer, a, guarded.kind.Group, guarded.rights)
		if err != nil {
			return apierrors.NewInternalError(err)
		}
		if allowed {
			kinds = append(kinds, guarded.kind.String())
			continue
		}
		if i := selecting(policy.Spec.ResourceSelectors, guarded.kind); i >= 0 {
			return admission.NewForbidden(a, fmt.Errorf("%s: only someone who may write any %s in this namespace may override one",
				field.NewPath("spec", "resourceSelectors").Index(i), guarded.kind.Kind))
		}
	}
	setKinds(policy, fleetv1alpha1.MayOverrideAnnotation, strings.Join(kinds, ","))
	return nil
}

// mayPropagate refuses a PropagationPolicy or a RolloutPolicy that selects a guarded kind which its author may not update.
// Whoever claims a template can withdraw it from the members, and whoever stages its rollout can delay its changes.
type mayPropagate struct {
	*admission.Handler
	authorizer authorizer.UnconditionalAuthorizer
}

func (m mayPropagate) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	var selectors []policyv1alpha1.ResourceSelector
	if policy, changed := namespacedPolicy(a); changed {
		selectors = claim.SelectorsOf(policy)
	}
	for _, guarded := range guardedKinds {
		i := selecting(selectors, guarded.kind)
		if i < 0 {
			continue
		}
		allowed, err := hasRights(ctx, m.authorizer, a, guarded.kind.Group, guarded.rights[:1])
		if err != nil {
			return apierrors.NewInternalError(err)
		}
		if !allowed {
			return admission.NewForbidden(a, fmt.Errorf("%s: only someone who may update any %s in this namespace may propagate one",
				field.NewPath("spec", "resourceSelectors").Index(i), guarded.kind.Kind))
		}
	}
	return nil
}

// selecting returns the index of the first selector that names a kind, or -1.
func selecting(selectors []policyv1alpha1.ResourceSelector, kind schema.GroupKind) int {
	return slices.IndexFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool {
		return claim.KindOf(&s) == kind
	})
}

func hasRights(ctx context.Context, authz authorizer.UnconditionalAuthorizer, a admission.Attributes, group string, rights []right) (bool, error) {
	for _, r := range rights {
		decision, _, err := authz.Authorize(ctx, authorizer.AttributesRecord{
			User: a.GetUserInfo(), Verb: r.verb, Namespace: a.GetNamespace(), APIGroup: group, Resource: r.resource, ResourceRequest: true,
		})
		if decision != authorizer.DecisionAllow {
			return false, err
		}
	}
	return true, nil
}

// setKinds sets one of the annotations that list guarded kinds, or removes it if there are none.
func setKinds(policy metav1.Object, annotation, kinds string) {
	annotations := policy.GetAnnotations()
	delete(annotations, annotation)
	if kinds != "" {
		policy.SetAnnotations(labels.Merge(annotations, labels.Set{annotation: kinds}))
	}
}
