package impersonation

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// Administrator is the user name that is impersonated in a member for a caller who is admitted only through system:masters.
	// That group's rights do not depend on the name, and without a fixed name every member would have to allow impersonating
	// any user.
	Administrator = "skein:administrator"

	// These two extras serve a member's audit log. Others, such as the node of a token's Pod, are true only of the host.
	nameExtra       = fleetv1alpha1.GroupName + "/user"
	credentialExtra = user.CredentialIDKey
)

// Hub is whom Skein acts as for its own purposes, in a member where it may only impersonate.
var Hub user.Info = &user.DefaultInfo{Name: Administrator, Groups: []string{user.SystemPrivilegedGroup}}

// Identity returns the caller's name, with the groups and extras that rules allow to be impersonated. It returns false if no
// name can be impersonated. The other groups and extras are left out, because the member would refuse the whole request for any
// of them.
func Identity(caller user.Info, rules []rbacv1.PolicyRule) (user.Info, bool) {
	identity := &user.DefaultInfo{Name: caller.GetName(), Extra: map[string][]string{}}
	for _, group := range caller.GetGroups() {
		// The member adds system:authenticated itself.
		if group != user.AllAuthenticated && allow(rules, rule(groups, group)) {
			identity.Groups = append(identity.Groups, group)
		}
	}
	for key, values := range caller.GetExtra() {
		if key != nameExtra && allow(rules, extraRule(key, values...)) {
			identity.Extra[key] = values
		}
	}
	if resource, name := account(identity.Name); allow(rules, rule(resource, name)) {
		return identity, true
	}
	identity.Name, identity.Extra[nameExtra] = Administrator, []string{caller.GetName()}
	return identity, slices.Contains(identity.Groups, user.SystemPrivilegedGroup) && allow(rules, rule(users, Administrator))
}
