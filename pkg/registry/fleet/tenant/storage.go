// Package tenant stores Tenants.
// It reads no other object.
package tenant

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type tenant = *fleetv1alpha1.Tenant

var rules = store.Rules[tenant, fleetv1alpha1.TenantSpec, store.None]{
	Spec:     func(t tenant) *fleetv1alpha1.TenantSpec { return &t.Spec },
	Validate: policyvalidation.ValidateTenant,
	Columns: []store.Column[tenant]{
		store.Text("Namespaces", "The namespaces that it names.", func(t tenant) string { return strings.Join(t.Spec.Namespaces, ",") }),
		store.Text("Namespace-Selector", "The labels of its other namespaces.", namespaceSelector),
		store.Age[tenant](),
	},
}

func namespaceSelector(t tenant) string {
	selector := t.Spec.NamespaceSelector
	switch {
	case selector == nil:
		return ""
	case len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		return "<all>"
	}
	return metav1.FormatLabelSelector(selector)
}

// NewStorage returns the storage of Tenants, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter, &fleetv1alpha1.Tenant{}, &fleetv1alpha1.TenantList{}, store.Names{
		Plural:   fleetv1alpha1.Resource("tenants"),
		Singular: "tenant",
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
