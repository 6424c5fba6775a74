package fleetendpoint

import (
	"context"
	"errors"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/discovery"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/kubernetes/pkg/registry/rbac/validation"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"

	"github.com/skein-dev/skein/internal/apiserver/authz"
)

// ruleLister answers `kubectl auth can-i --list`. It names each resource, since a wildcard
// on the host stands for only some of the fleet's. It grants nothing.
type ruleLister struct {
	host  validation.AuthorizationRuleResolver
	fleet discovery.DiscoveryInterfaceWithContext
}

func newRuleLister(host rbacv1client.RbacV1Interface, fleet discovery.DiscoveryInterfaceWithContext) ruleLister {
	r := hostRBAC{host}
	return ruleLister{validation.NewDefaultRuleResolver(r, r, r, r), fleet}
}

func (l ruleLister) RulesFor(ctx context.Context, who user.Info, namespace string) ([]authorizer.ResourceRuleInfo, []authorizer.NonResourceRuleInfo, bool, error) {
	everywhere, everywhereErr := l.host.RulesFor(ctx, who, "")
	here, hereErr := l.host.RulesFor(ctx, who, namespace)
	_, lists, discoveryErr := l.fleet.ServerGroupsAndResourcesWithContext(ctx)
	err := errors.Join(everywhereErr, hereErr, discoveryErr)

	var listed []authorizer.ResourceRuleInfo
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, served := range list.APIResources {
			rules := everywhere
			if served.Namespaced {
				rules = here
			}
			add := func(verbs, names []string) {
				if len(verbs) > 0 {
					listed = append(listed, &authorizer.DefaultResourceRuleInfo{
						Verbs: verbs, APIGroups: []string{group}, Resources: []string{served.Name}, ResourceNames: names,
					})
				}
			}
			onAny := sets.New[string]() // The verbs are listed in one order, however many rules grant them.
			for _, rule := range rules {
				verbs := slices.DeleteFunc(grantedVerbs(rule, group, served), func(verb string) bool {
					return !rbac.RulesAllow(authz.FleetAccess(who, authz.VerbFor(group, served.Name, verb)), everywhere...)
				})
				if len(rule.ResourceNames) > 0 {
					add(verbs, rule.ResourceNames)
				} else {
					onAny.Insert(verbs...)
				}
			}
			add(sets.List(onAny), nil)
		}
	}
	return listed, nil, err != nil, err
}

// grantedVerbs returns those verbs of a resource of the fleet that one of the host's rules grants, on some name.
func grantedVerbs(rule rbacv1.PolicyRule, group string, served metav1.APIResource) []string {
	rule.ResourceNames = nil
	name, subresource, _ := strings.Cut(served.Name, "/")
	onHost := authz.OnHost(schema.GroupResource{Group: group, Resource: name})
	return slices.DeleteFunc(slices.Clone(served.Verbs), func(verb string) bool {
		return !slices.ContainsFunc(onHost, func(as schema.GroupResource) bool {
			return rbac.RuleAllows(authorizer.AttributesRecord{
				Verb: authz.VerbFor(group, served.Name, verb), APIGroup: as.Group, Resource: as.Resource, Subresource: subresource, ResourceRequest: true,
			}, &rule)
		})
	})
}

// hostRBAC reads the host on demand: the question is too rare to pay for caches.
type hostRBAC struct {
	client rbacv1client.RbacV1Interface
}

func (h hostRBAC) GetRole(ctx context.Context, namespace, name string) (*rbacv1.Role, error) {
	return h.client.Roles(namespace).Get(ctx, name, metav1.GetOptions{})
}

func (h hostRBAC) GetClusterRole(ctx context.Context, name string) (*rbacv1.ClusterRole, error) {
	return h.client.ClusterRoles().Get(ctx, name, metav1.GetOptions{})
}

func (h hostRBAC) ListRoleBindings(ctx context.Context, namespace string) ([]*rbacv1.RoleBinding, error) {
	list, err := h.client.RoleBindings(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return pointers(list.Items), nil
}

func (h hostRBAC) ListClusterRoleBindings(ctx context.Context) ([]*rbacv1.ClusterRoleBinding, error) {
	list, err := h.client.ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return pointers(list.Items), nil
}

func pointers[T any](items []T) []*T {
	out := make([]*T, len(items))
	for i := range items {
		out[i] = &items[i]
	}
	return out
}
