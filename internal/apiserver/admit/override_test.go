package admit

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestAPolicyClaimsOnlyTheGuardedKindsThatItsAuthorMayUpdate(t *testing.T) {
	plugin := mayPropagate{authorizer: authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetVerb() == "update" && a.GetResource() == "roles" && a.GetNamespace() == "shop" {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	})}
	policy := func(apiVersion, kind string, priority int32) runtime.Object {
		return &policyv1alpha1.PropagationPolicy{Spec: policyv1alpha1.PropagationSpec{
			Priority: priority, ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: apiVersion, Kind: kind}},
		}}
	}
	for name, c := range map[string]struct {
		old, updated runtime.Object
		refused      bool
	}{
		"an unguarded kind":       {nil, policy("v1", "ConfigMap", 0), false},
		"one that it may update":  {nil, policy("rbac.authorization.k8s.io/v1", "Role", 0), false},
		"one that it may not":     {nil, policy("v1", "ResourceQuota", 0), true},
		"another's spec, changed": {policy("v1", "LimitRange", 0), policy("v1", "LimitRange", 1), true},
		"another's spec, left":    {policy("v1", "LimitRange", 0), policy("v1", "LimitRange", 0), false},
	} {
		err := plugin.Validate(t.Context(), admission.NewAttributesRecord(c.updated, c.old, schema.GroupVersionKind{},
			"shop", "p", schema.GroupVersionResource{}, "", admission.Update, nil, false, &user.DefaultInfo{Name: "author"}), nil)
		if (err != nil) != c.refused || apierrors.IsForbidden(err) != c.refused {
			t.Errorf("%s: got %v, want refused to be %t", name, err, c.refused)
		}
	}
}
