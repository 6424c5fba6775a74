// Package impersonation decides whom a member lets the cluster proxy act as, and who a caller is there.
// It is pure: the controller gives it the host's RBAC, and the proxy gives it the member's rules.
// It imports no client.
package impersonation

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// The resources by which RBAC grants impersonation.
const (
	users           = "users"
	groups          = "groups"
	serviceAccounts = "serviceaccounts"
)

// AccountName names a fleet's impersonator in a member: its ServiceAccount in kube-system, its ClusterRole and their binding.
func AccountName(fleet types.UID) string { return "skein-" + string(fleet) + "-impersonator" }

// Subjects returns the subjects that the host's RBAC allows to use a cluster's proxy with any verb. role finds a ClusterRole,
// or returns nil. Aggregated roles need no special handling, because the host fills in their rules.
func Subjects(cluster string, bindings []*rbacv1.ClusterRoleBinding, role func(name string) *rbacv1.ClusterRole) []rbacv1.Subject {
	var subjects []rbacv1.Subject
	for _, binding := range bindings {
		if r := role(binding.RoleRef.Name); r != nil && opensProxy(r.Rules, cluster) {
			subjects = append(subjects, binding.Subjects...)
		}
	}
	return subjects
}

func opensProxy(rules []rbacv1.PolicyRule, cluster string) bool {
	// The verb of a proxied request follows its HTTP method, so it is never list or watch.
	return slices.ContainsFunc([]string{"get", "create", "update", "patch", "delete"}, func(verb string) bool {
		return allow(rules, rbacv1.PolicyRule{
			Verbs: []string{verb}, APIGroups: []string{clusterv1alpha1.GroupName}, Resources: []string{"clusters/proxy"}, ResourceNames: []string{cluster},
		})
	})
}

// Rules returns the RBAC rules that allow impersonating subjects, and also system:masters, which the host always authorizes.
func Rules(subjects []rbacv1.Subject) []rbacv1.PolicyRule {
	names := map[string]sets.Set[string]{users: sets.New(Administrator), groups: sets.New(user.SystemPrivilegedGroup), serviceAccounts: {}}
	// A group's members cannot be listed, so allowing a group means allowing every name that its members may have.
	anyName := sets.New[string]()
	for _, subject := range subjects {
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			names[serviceAccounts].Insert(subject.Name)
		case rbacv1.UserKind:
			resource, name := account(subject.Name)
			names[resource].Insert(name)
		case rbacv1.GroupKind:
			names[groups].Insert(subject.Name)
			anyName.Insert(membersOf(subject.Name)...)
		}
	}
	rules := []rbacv1.PolicyRule{extraRule(credentialExtra), extraRule(nameExtra)}
	for _, resource := range []string{users, groups, serviceAccounts} {
		if anyName.Has(resource) {
			rules = append(rules, rule(resource))
		} else if len(names[resource]) > 0 {
			rules = append(rules, rule(resource, sets.List(names[resource])...))
		}
	}
	return rules
}

// membersOf returns the resources (users, service accounts) on which any name must be impersonable for the group's members to
// use the proxy.
func membersOf(group string) []string {
	switch {
	case group == user.SystemPrivilegedGroup:
		return nil // Administrator stands in for them
	case group == user.AllAuthenticated:
		return []string{users, serviceAccounts}
	case group == serviceaccount.AllServiceAccountsGroup, strings.HasPrefix(group, serviceaccount.ServiceAccountGroupPrefix):
		return []string{serviceAccounts}
	}
	return []string{users}
}

// account returns the resource and name about which Kubernetes asks its authorizer when a user name is impersonated.
func account(username string) (resource, name string) {
	if _, name, err := serviceaccount.SplitUsername(username); err == nil {
		return serviceAccounts, name
	}
	return users, username
}

func rule(resource string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"impersonate"}, APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: names}
}

func extraRule(key string, values ...string) rbacv1.PolicyRule {
	r := rule("userextras/"+key, values...)
	r.APIGroups = []string{authenticationv1.GroupName}
	return r
}

func allow(rules []rbacv1.PolicyRule, wanted rbacv1.PolicyRule) bool {
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{wanted})
	return covered
}
