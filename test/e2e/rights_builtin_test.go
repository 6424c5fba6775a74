package e2e

import (
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/testing/expect"
)

// builtInResources returns all that the fleet endpoint serves but Skein's own kinds, custom resources, and the reviews that anyone may make.
func (e *env) builtInResources() (resources []metav1.APIResource) {
	e.t.Helper()
	custom := sets.New(strings.Fields(e.fleet.kubectl("get", "crds", "-o", "jsonpath={.items[*].spec.group}"))...)
	// Other tests add and delete CRDs meanwhile, outside k8s.io, so discovery may be partial.
	_, lists, _ := e.fleet.kubeClient().Discovery().ServerGroupsAndResources()
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		if custom.Has(group) || template.IsOwnGroup(group) || strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") {
			continue
		}
		for _, resource := range list.APIResources {
			if resource.Group = group; !strings.HasPrefix(resource.Name, "selfsubject") {
				resources = append(resources, resource)
			}
		}
	}
	if len(resources) < 80 {
		e.t.Fatalf("discovery has only %d built-in resources", len(resources))
	}
	return resources
}

func TestSkeinsRolesGrantTheBuiltInKindsThatKubernetesOwnDo(t *testing.T) {
	e := parallel(t)
	resources := e.builtInResources()
	// The metrics server adds this one.
	upstream := []rbacv1.PolicyRule{{APIGroups: []string{"metrics.k8s.io"}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}}}
	for _, role := range []string{"view", "edit", "admin"} { // Each includes the one before.
		for _, part := range bootstrappolicy.ClusterRoles() {
			if part.Name == "system:aggregate-to-"+role {
				upstream = append(upstream, part.Rules...)
			}
		}
		user := e.userWith(true, "skein-"+role)
		e.host.kubectl("create", "clusterrolebinding", user+"-everywhere", "--clusterrole", "skein-"+role, "--user", user)
		e.host.undo("delete", "clusterrolebinding", user+"-everywhere")
		review, err := e.fleet.as(user).kubeClient().AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(),
			&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: e.ns}}, metav1.CreateOptions{})
		expect.NoError(t, err)
		var granted []rbacv1.PolicyRule
		for _, rule := range review.Status.ResourceRules {
			granted = append(granted, rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: rule.Resources, Verbs: rule.Verbs})
		}
		for _, resource := range resources {
			for _, verb := range resource.Verbs {
				asked := []rbacv1.PolicyRule{{APIGroups: []string{resource.Group}, Resources: []string{resource.Name}, Verbs: []string{verb}}}
				got, _ := rbacvalidation.Covers(granted, asked)
				want, _ := rbacvalidation.Covers(upstream, asked)
				if got != want {
					t.Errorf("may skein-%s %s %s in the group %q? %t, and %[1]s: %[6]t", role, verb, resource.Name, resource.Group, got, want)
				}
				kind := schema.GroupKind{Group: resource.Group, Kind: resource.Kind}
				if role == "edit" && verb == "update" && !got && resource.Namespaced && !strings.Contains(resource.Name, "/") && !slices.Contains(claim.GuardedKinds, kind) {
					t.Errorf("an editor may not write a %s, but could override one", kind)
				}
			}
		}
	}
}
