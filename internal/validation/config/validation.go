// Package config says what is wrong with a customization or a webhook configuration whose defaults are set.
// It looks at one object at a time, compiles scripts without running them, and imports no client.
package config

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/interpreter/script"
	"github.com/skein-dev/skein/internal/validation/check"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

const (
	maxWebhooks       = 100
	maxTimeoutSeconds = 30
)

// ValidateCustomization checks a customization's target, and that its scripts compile.
func ValidateCustomization(c *configv1alpha1.ResourceInterpreterCustomization) field.ErrorList {
	spec := field.NewPath("spec")
	errs := slices.Concat(check.Name(c), check.Kind(spec.Child("target"), c.Spec.Target.APIVersion, c.Spec.Target.Kind))
	for _, rule := range c.Spec.Customizations.Rules() {
		if rule.Script == nil {
			continue
		}
		path := spec.Child("customizations", rule.Field, "luaScript")
		errs = append(errs, check.Required(path, strings.TrimSpace(rule.Script.LuaScript), "define the Lua function "+rule.Function)...)
		if _, err := script.Compile(rule.Script.LuaScript); err != nil {
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, "the Lua does not compile: "+err.Error()))
		}
	}
	return errs
}

// ValidateWebhookConfiguration checks each webhook's address, rules and time-out.
func ValidateWebhookConfiguration(c *configv1alpha1.ResourceInterpreterWebhookConfiguration) field.ErrorList {
	path := field.NewPath("webhooks")
	switch n := len(c.Webhooks); {
	case n == 0:
		return field.ErrorList{field.Required(path, "list at least one webhook")}
	case n > maxWebhooks:
		return field.ErrorList{field.TooMany(path, n, maxWebhooks)}
	}
	return slices.Concat(
		check.Name(c),
		check.Each(path, c.Webhooks, validateWebhook),
		check.Unique(path, c.Webhooks, func(w *configv1alpha1.ResourceInterpreterWebhook) string { return w.Name }),
	)
}

func validateWebhook(path *field.Path, w *configv1alpha1.ResourceInterpreterWebhook) field.ErrorList {
	errs := slices.Concat(
		check.Format(path.Child("name"), w.Name, validation.IsDNS1123Subdomain),
		validateClientConfig(path.Child("clientConfig"), &w.ClientConfig),
		check.Each(path.Child("rules"), w.Rules, validateRule),
	)
	if seconds := w.TimeoutSeconds; seconds != nil && (*seconds < 1 || *seconds > maxTimeoutSeconds) {
		errs = append(errs, field.Invalid(path.Child("timeoutSeconds"), *seconds, validation.InclusiveRangeError(1, maxTimeoutSeconds)))
	}
	if version := configv1alpha1.SchemeGroupVersion.Version; !slices.Contains(w.InterpreterContextVersions, version) {
		errs = append(errs, field.Invalid(path.Child("interpreterContextVersions"), w.InterpreterContextVersions, "must include "+version))
	}
	return errs
}

func validateClientConfig(path *field.Path, c *admissionregistrationv1.WebhookClientConfig) (errs field.ErrorList) {
	if len(c.CABundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.CABundle) {
		errs = append(errs, field.Invalid(path.Child("caBundle"), field.OmitValueType{}, "must contain a PEM certificate"))
	}
	switch {
	case (c.URL == nil) == (c.Service == nil):
		errs = append(errs, field.Required(path, "give exactly one of url and service"))
	case c.URL != nil:
		// The value is left out, since it may contain a password.
		if u, err := url.Parse(*c.URL); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			errs = append(errs, field.Invalid(path.Child("url"), field.OmitValueType{}, "must be https://HOST[:PORT][/PATH], with no user, query or fragment"))
		}
	default:
		errs = append(errs, validateService(path.Child("service"), c.Service)...)
	}
	return errs
}

func validateService(path *field.Path, s *admissionregistrationv1.ServiceReference) field.ErrorList {
	errs := slices.Concat(
		check.Format(path.Child("namespace"), s.Namespace, validation.IsDNS1123Label),
		check.Format(path.Child("name"), s.Name, validation.IsDNS1123Label),
	)
	if s.Port != nil {
		for _, problem := range validation.IsValidPortNum(int(*s.Port)) {
			errs = append(errs, field.Invalid(path.Child("port"), *s.Port, problem))
		}
	}
	if s.Path != nil && *s.Path != "" && !strings.HasPrefix(*s.Path, "/") {
		errs = append(errs, field.Invalid(path.Child("path"), *s.Path, "must start with /"))
	}
	return errs
}

func validateRule(path *field.Path, r *configv1alpha1.RuleWithOperations) field.ErrorList {
	return slices.Concat(
		validateMatch(path.Child("operations"), r.Operations),
		validateMatch(path.Child("apiGroups"), r.APIGroups),
		validateMatch(path.Child("apiVersions"), r.APIVersions),
		validateMatch(path.Child("kinds"), r.Kinds),
		check.Each(path.Child("operations"), r.Operations, func(path *field.Path, operation *configv1alpha1.Operation) field.ErrorList {
			return check.Enum(path, *operation, append(configv1alpha1.Operations(), configv1alpha1.Wildcard)...)
		}),
	)
}

func validateMatch[T ~string](path *field.Path, values []T) field.ErrorList {
	if len(values) == 0 {
		return field.ErrorList{field.Required(path, fmt.Sprintf("list at least one, or %q for all", configv1alpha1.Wildcard))}
	}
	return check.Forbid(path, len(values) > 1 && slices.Contains(values, configv1alpha1.Wildcard), `"*" matches all, so list nothing beside it`)
}
