package networking

import (
	"net/netip"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/validation/check"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
)

const maxPortError = 316

// ValidateIngress checks a MultiClusterIngress, whose spec follows the rules of an Ingress.
func ValidateIngress(ingress *networkingv1alpha1.MultiClusterIngress) field.ErrorList {
	spec, path := &ingress.Spec, field.NewPath("spec")
	errs := slices.Concat(
		check.Name(ingress),
		validateBackend(path.Child("defaultBackend"), spec.DefaultBackend),
		check.Each(path.Child("rules"), spec.Rules, validateRule),
		check.Each(path.Child("tls"), spec.TLS, func(path *field.Path, tls *networkingv1.IngressTLS) field.ErrorList {
			return slices.Concat(
				check.Each(path.Child("hosts"), tls.Hosts, validateHost),
				check.OptionalFormat(path.Child("secretName"), tls.SecretName, validation.IsDNS1123Subdomain))
		}),
	)
	if class := spec.IngressClassName; class != nil {
		errs = append(errs, check.Format(path.Child("ingressClassName"), *class, validation.IsDNS1123Subdomain)...)
	}
	if spec.DefaultBackend == nil && len(spec.Rules) == 0 {
		errs = append(errs, field.Required(path.Child("rules"), "list at least one rule, or set defaultBackend"))
	}
	return errs
}

func validateHost(path *field.Path, host *string) field.ErrorList {
	if _, err := netip.ParseAddr(*host); err == nil {
		return field.ErrorList{field.Invalid(path, *host, "must be a DNS name, and not an IP address")}
	}
	if strings.Contains(*host, "*") {
		return check.Format(path, *host, validation.IsWildcardDNS1123Subdomain)
	}
	return check.Format(path, *host, validation.IsDNS1123Subdomain)
}

func validateRule(path *field.Path, rule *networkingv1.IngressRule) (errs field.ErrorList) {
	if rule.Host != "" {
		errs = validateHost(path.Child("host"), &rule.Host)
	}
	if rule.HTTP == nil {
		return errs
	}
	if len(rule.HTTP.Paths) == 0 {
		errs = append(errs, field.Required(path.Child("http", "paths"), "list at least one path"))
	}
	return append(errs, check.Each(path.Child("http", "paths"), rule.HTTP.Paths, validateRoute)...)
}

func validateRoute(path *field.Path, route *networkingv1.HTTPIngressPath) field.ErrorList {
	errs := validateBackend(path.Child("backend"), &route.Backend)
	if route.PathType == nil {
		return append(errs, field.Required(path.Child("pathType"), "give Exact, Prefix or ImplementationSpecific"))
	}
	mayBeEmpty := *route.PathType == networkingv1.PathTypeImplementationSpecific
	if !strings.HasPrefix(route.Path, "/") && (route.Path != "" || !mayBeEmpty) {
		errs = append(errs, field.Invalid(path.Child("path"), route.Path, "must begin with a slash"))
	}
	return append(errs, check.Enum(path.Child("pathType"), *route.PathType,
		networkingv1.PathTypeExact, networkingv1.PathTypePrefix, networkingv1.PathTypeImplementationSpecific)...)
}

func validateBackend(path *field.Path, backend *networkingv1.IngressBackend) field.ErrorList {
	switch {
	case backend == nil:
		return nil
	case (backend.Service == nil) == (backend.Resource == nil):
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "set exactly one of service and resource")}
	case backend.Resource != nil:
		return slices.Concat(
			check.Required(path.Child("resource", "kind"), backend.Resource.Kind, "name the backend's kind"),
			check.Required(path.Child("resource", "name"), backend.Resource.Name, "name the backend"))
	}
	path, port := path.Child("service"), backend.Service.Port
	errs := slices.Concat(
		check.Format(path.Child("name"), backend.Service.Name, validation.IsDNS1123Label),
		check.OptionalFormat(path.Child("port", "name"), port.Name, validation.IsValidPortName))
	if (port.Name == "") == (port.Number == 0) {
		return append(errs, field.Invalid(path.Child("port"), field.OmitValueType{}, "set exactly one of name and number"))
	}
	if problems := validation.IsValidPortNum(int(port.Number)); port.Name == "" && problems != nil {
		errs = append(errs, field.Invalid(path.Child("port", "number"), port.Number, problems[0]))
	}
	return errs
}

// ValidateIngressStatus checks a MultiClusterIngress's status.
func ValidateIngressStatus(status *networkingv1alpha1.MultiClusterIngressStatus) field.ErrorList {
	path := field.NewPath("status")
	return slices.Concat(
		check.Each(path.Child("loadBalancer", "ingress"), status.LoadBalancer.Ingress, validateAddress),
		check.Each(path.Child("serviceLocations"), status.ServiceLocations, func(path *field.Path, l *networkingv1alpha1.ServiceLocation) field.ErrorList {
			return check.Required(path.Child("name"), l.Name, "name the Service")
		}),
	)
}

func validateAddress(path *field.Path, address *networkingv1.IngressLoadBalancerIngress) field.ErrorList {
	errs := check.OptionalFormat(path.Child("hostname"), address.Hostname, validation.IsDNS1123Subdomain)
	if _, err := netip.ParseAddr(address.IP); err != nil && address.IP != "" {
		errs = append(errs, field.Invalid(path.Child("ip"), address.IP, "must be an IP address"))
	}
	return append(errs, check.Each(path.Child("ports"), address.Ports, func(path *field.Path, port *networkingv1.IngressPortStatus) field.ErrorList {
		return check.MaxLength(path.Child("error"), ptr.Deref(port.Error, ""), maxPortError)
	})...)
}
