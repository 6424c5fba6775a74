// Package quota stores FederatedResourceQuotas.
// It reads no other object.
package quota

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	quota  = *policyv1alpha1.FederatedResourceQuota
	spec   = policyv1alpha1.FederatedResourceQuotaSpec
	status = policyv1alpha1.FederatedResourceQuotaStatus
)

var rules = store.Rules[quota, spec, status]{
	Spec:           func(q quota) *spec { return &q.Spec },
	Status:         func(q quota) *status { return &q.Status },
	Validate:       policyvalidation.ValidateQuota,
	ValidateStatus: policyvalidation.ValidateQuotaStatus,
	Warnings:       policyvalidation.QuotaWarnings,
	Columns: []store.Column[quota]{
		store.Text("Overall", "The limits over all clusters.", func(q quota) string { return amounts(q.Status.Overall) }),
		store.Text("Overall_Used", "The use over all clusters.", func(q quota) string { return amounts(q.Status.OverallUsed) }),
	},
}

// amounts writes JSON, as the column of a custom resource does.
func amounts(list corev1.ResourceList) string {
	if len(list) == 0 {
		return store.Empty
	}
	text, _ := json.Marshal(list) // quantities always encode
	return string(text)
}

// NewStorage returns the storage of quotas, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter,
		&policyv1alpha1.FederatedResourceQuota{}, &policyv1alpha1.FederatedResourceQuotaList{}, store.Names{
			Plural:     policyv1alpha1.Resource("federatedresourcequotas"),
			Singular:   "federatedresourcequota",
			Categories: []string{store.Category},
			Namespaced: true,
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
