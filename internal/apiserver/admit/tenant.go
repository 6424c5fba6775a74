package admit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/kubernetes/pkg/apis/core"

	"github.com/skein-dev/skein/internal/apiserver/teams"
)

// tenantLabels keeps someone whose rights end at a namespace from choosing its Tenants, by its labels or by the lack of them. In RBAC
// a RoleBinding can grant the right to write its own namespace, as one to skein-deployer does. And a RoleBinding can outlast the
// fleet's namespace, which the next template then makes again with no labels.
type tenantLabels struct {
	*admission.Handler
	authorizer authorizer.UnconditionalAuthorizer
	tenants    *teams.Directory
}

func (t tenantLabels) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	namespace, ok := a.GetObject().(*core.Namespace)
	if !ok {
		return nil
	}
	old, stored := a.GetOldObject().(*core.Namespace)
	if !stored {
		return t.mayCreate(ctx, a, namespace.Name, namespace.Labels)
	}
	if maps.Equal(namespace.Labels, old.Labels) {
		return nil
	}
	rules, err := t.tenants.Rules(ctx)
	if err != nil || slices.Equal(rules.Limit(old.Name, namespace.Labels).Tenants(), rules.Limit(old.Name, old.Labels).Tenants()) {
		return err
	}
	return t.require(ctx, a, "update", "metadata.labels: this would change the namespace's Tenants")
}

// mayCreate admits a new namespace if its labels give it nothing, and the lack of others frees it of nothing.
func (t tenantLabels) mayCreate(ctx context.Context, a admission.Attributes, name string, set labels.Set) error {
	rules, err := t.tenants.Rules(ctx)
	if err != nil || !rules.ReadsLabels() {
		return err
	}
	if bare := rules.Limit(name, nil); bare.Limits() && slices.Equal(bare.Tenants(), rules.Limit(name, set).Tenants()) {
		return nil
	}
	return t.require(ctx, a, "create", "the fleet has no namespace "+name+", and making it would choose its Tenants")
}

func (t tenantLabels) require(ctx context.Context, a admission.Attributes, verb, why string) error {
	decision, _, err := t.authorizer.Authorize(ctx, authorizer.AttributesRecord{User: a.GetUserInfo(), Verb: verb, Resource: "namespaces", ResourceRequest: true})
	if decision == authorizer.DecisionAllow {
		return nil
	}
	return cmp.Or(err, admission.NewForbidden(a, fmt.Errorf("%s, which needs the right to %s any namespace: ask the fleet's administrator", why, verb)))
}
