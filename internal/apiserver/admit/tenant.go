package admit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/skein-dev/skein/internal/apiserver/teams"
)

// mayChangeTenants keeps a namespace from being relabelled into or out of a Tenant by someone whose rights end at that namespace.
// In RBAC a RoleBinding can grant the right to update its own namespace, as one to skein-deployer does.
type mayChangeTenants struct {
	*admission.Handler
	authorizer authorizer.UnconditionalAuthorizer
	tenants    *teams.Directory
}

func (m mayChangeTenants) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetResource().GroupResource() != corev1.Resource("namespaces") {
		return nil
	}
	namespace, old := a.GetObject().(metav1.Object), a.GetOldObject().(metav1.Object)
	if maps.Equal(namespace.GetLabels(), old.GetLabels()) {
		return nil
	}
	rules, err := m.tenants.Rules(ctx)
	if err != nil || slices.Equal(rules.Limit(a.GetName(), namespace.GetLabels()).Tenants(), rules.Limit(a.GetName(), old.GetLabels()).Tenants()) {
		return err
	}
	decision, _, err := m.authorizer.Authorize(ctx, authorizer.AttributesRecord{User: a.GetUserInfo(), Verb: "update", Resource: "namespaces", ResourceRequest: true})
	if decision == authorizer.DecisionAllow {
		return nil
	}
	return cmp.Or(err, admission.NewForbidden(a, errors.New(
		"metadata.labels: this would change the namespace's Tenants, which needs the right to update every namespace: ask the fleet's administrator")))
}
