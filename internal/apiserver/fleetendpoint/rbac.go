package fleetendpoint

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	clusterrolecheck "k8s.io/kubernetes/pkg/registry/rbac/clusterrole/policybased"
	clusterrolestore "k8s.io/kubernetes/pkg/registry/rbac/clusterrole/storage"
	clusterbindingcheck "k8s.io/kubernetes/pkg/registry/rbac/clusterrolebinding/policybased"
	clusterbindingstore "k8s.io/kubernetes/pkg/registry/rbac/clusterrolebinding/storage"
	rolecheck "k8s.io/kubernetes/pkg/registry/rbac/role/policybased"
	rolestore "k8s.io/kubernetes/pkg/registry/rbac/role/storage"
	bindingcheck "k8s.io/kubernetes/pkg/registry/rbac/rolebinding/policybased"
	bindingstore "k8s.io/kubernetes/pkg/registry/rbac/rolebinding/storage"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// rbacProvider serves RBAC templates to those who have escalate or bind on the host. Kubernetes' own provider
// also admits whoever the stored bindings give those rights, so a template could empower its author.
type rbacProvider struct {
	authorizer authorizer.UnconditionalAuthorizer
}

func (p rbacProvider) NewRESTStorage(_ serverstorage.APIResourceConfigSource, options generic.RESTOptionsGetter) (genericapiserver.APIGroupInfo, error) {
	group := genericapiserver.NewDefaultAPIGroupInfo(rbacv1.GroupName, legacyscheme.Scheme, legacyscheme.ParameterCodec, legacyscheme.Codecs)
	roles, rolesErr := rolestore.NewREST(options)
	bindings, bindingsErr := bindingstore.NewREST(options)
	clusterRoles, clusterRolesErr := clusterrolestore.NewREST(options)
	clusterBindings, clusterBindingsErr := clusterbindingstore.NewREST(options)
	if err := errors.Join(rolesErr, bindingsErr, clusterRolesErr, clusterBindingsErr); err != nil {
		return group, err
	}
	group.VersionedResourcesStorageMap["v1"] = map[string]rest.Storage{
		"roles":               rolecheck.NewStorage(roles, p.authorizer, noRules{}),
		"rolebindings":        bindingcheck.NewStorage(bindings, p.authorizer, noRules{}),
		"clusterroles":        clusterrolecheck.NewStorage(clusterRoles, p.authorizer, noRules{}),
		"clusterrolebindings": clusterbindingcheck.NewStorage(clusterBindings, p.authorizer, noRules{}),
	}
	return group, nil
}

// noRules is the rule resolver that Kubernetes consults once escalate or bind has been denied. A user's rules in the members
// cannot be relied on, so it only returns errors that say which right is missing.
type noRules struct{}

func (noRules) GetRoleReferenceRules(_ context.Context, role rbacv1.RoleRef, _ string) ([]rbacv1.PolicyRule, error) {
	resource := rbacv1.Resource(strings.ToLower(role.Kind) + "s")
	return nil, apierrors.NewForbidden(resource, role.Name,
		fmt.Errorf(`roleRef: the host's RBAC must grant "bind" on resource %q in API group %q`, resource, fleetv1alpha1.RestrictedGroup))
}

func (noRules) RulesFor(context.Context, user.Info, string) ([]rbacv1.PolicyRule, error) {
	return nil, fmt.Errorf(`the host's RBAC must grant "escalate" on this resource in API group %q`, fleetv1alpha1.RestrictedGroup)
}

func (noRules) VisitRulesFor(context.Context, user.Info, string, func(fmt.Stringer, *rbacv1.PolicyRule, error) bool) {
}
