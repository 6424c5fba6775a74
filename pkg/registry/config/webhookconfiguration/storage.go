// Package webhookconfiguration stores ResourceInterpreterWebhookConfigurations.
// It reads no other object, and calls no webhook.
package webhookconfiguration

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	configvalidation "github.com/skein-dev/skein/internal/validation/config"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	configuration = *configv1alpha1.ResourceInterpreterWebhookConfiguration
	webhooks      = []configv1alpha1.ResourceInterpreterWebhook
)

var rules = store.Rules[configuration, webhooks, store.None]{
	Spec:     func(c configuration) *webhooks { return &c.Webhooks },
	Validate: configvalidation.ValidateWebhookConfiguration,
	Columns:  []store.Column[configuration]{store.Age[configuration]()},
}

// NewStorage returns the storage of webhook configurations, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter,
		&configv1alpha1.ResourceInterpreterWebhookConfiguration{}, &configv1alpha1.ResourceInterpreterWebhookConfigurationList{}, store.Names{
			Plural:     configv1alpha1.Resource("resourceinterpreterwebhookconfigurations"),
			Singular:   "resourceinterpreterwebhookconfiguration",
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
