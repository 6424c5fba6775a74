package admit

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/testing/fixture"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestOnlyTheServerSaysWhichGuardedKindsAWildcardTakes(t *testing.T) {
	plugin := mayPropagate{authorizer: authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetResource() == "limitranges" {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	})}
	fields := func(selector, kinds string) string {
		return "metadata: {namespace: shop, annotations: {" + fleetv1alpha1.MaySelectAnnotation + ": '" + kinds + "'}}, spec: {resourceSelectors: [{" + selector + "}]}"
	}
	policy := func(selector, kinds string) runtime.Object {
		return fixture.Fields[policyv1alpha1.PropagationPolicy](fields(selector, kinds))
	}
	const shop, other = "helmRelease: shop", "helmRelease: other"
	for name, c := range map[string]struct {
		old, updated      runtime.Object
		subresource, want string
	}{
		"a new policy":            {nil, policy(shop, "ResourceQuota"), "", "LimitRange"},
		"a new rollout policy":    {nil, fixture.Fields[fleetv1alpha1.RolloutPolicy](fields(shop, "ResourceQuota")), "", "LimitRange"},
		"no wildcard":             {nil, policy("apiVersion: v1, kind: Secret", "ResourceQuota"), "", ""},
		"only the annotation":     {policy(shop, ""), policy(shop, "ResourceQuota"), "", ""},
		"another's spec, left":    {policy(shop, "ResourceQuota"), policy(shop, ""), "", "ResourceQuota"},
		"another's spec, changed": {policy(shop, "ResourceQuota"), policy(other, "ResourceQuota"), "", "LimitRange"},
		"the status":              {policy(shop, ""), policy(other, "ResourceQuota"), "status", ""},
	} {
		a := admission.NewAttributesRecord(c.updated, c.old, schema.GroupVersionKind{},
			"shop", "p", schema.GroupVersionResource{}, c.subresource, admission.Update, nil, false, &user.DefaultInfo{Name: "author"})
		err := plugin.Admit(t.Context(), a, nil)
		if got := c.updated.(metav1.Object).GetAnnotations()[fleetv1alpha1.MaySelectAnnotation]; got != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

func TestAdmissionGuardsTheKindsThatWildcardsLeaveOut(t *testing.T) {
	kinds := sets.New[schema.GroupKind]()
	for _, guarded := range guardedKinds {
		kinds.Insert(guarded.kind)
	}
	if !kinds.Equal(sets.New(claim.GuardedKinds...)) {
		t.Errorf("Admission guards %v, and wildcards leave out %v", kinds.UnsortedList(), claim.GuardedKinds)
	}
}
