// Package cluster says what is wrong with a Cluster, and what deserves a warning.
// It looks at one object at a time, and never calls a member.
package cluster

import (
	"maps"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/validation/check"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

var specPath = field.NewPath("spec")

// ValidateCluster checks a Cluster's name and spec. Its errors never quote a URL, which may contain a password.
func ValidateCluster(cluster *clusterv1alpha1.Cluster) field.ErrorList {
	name, spec := field.NewPath("metadata", "name"), &cluster.Spec
	return slices.Concat(
		check.Format(name, cluster.Name, validation.IsDNS1123Label),
		check.MaxLength(name, cluster.Name, clusterv1alpha1.MaxNameLength),
		check.Enum(specPath.Child("syncMode"), spec.SyncMode, clusterv1alpha1.Push, clusterv1alpha1.Pull),
		validateEndpoint(specPath.Child("apiEndpoint"), spec.APIEndpoint),
		validateProxy(spec),
		validateSecretRef(specPath.Child("secretRef"), spec.SecretRef),
		validateSecretRef(specPath.Child("impersonatorSecretRef"), spec.ImpersonatorSecretRef),
		validateLocation(spec),
		check.Each(specPath.Child("taints"), spec.Taints, validateTaint),
		check.Unique(specPath.Child("taints"), spec.Taints, func(t *corev1.Taint) string { return t.Key + ":" + string(t.Effect) }),
		check.Each(specPath.Child("resourceModels"), spec.ResourceModels, validateResourceModel),
	)
}

// ValidateClusterChange checks what an update may not change. The ID may change only for a member that is not ready, and on purpose.
func ValidateClusterChange(cluster, old *clusterv1alpha1.Cluster) field.ErrorList {
	id, former := cluster.Spec.ID, old.Spec.ID
	switch {
	case former == "" || id == former:
		return nil
	case clustermeta.IsReady(old):
		return field.ErrorList{field.Invalid(specPath.Child("id"), id,
			"cannot be changed while the cluster is ready: to give this name to another cluster, unjoin the present one first")}
	case id == "" || cluster.Annotations[clustermeta.ReplacesAnnotation] != former:
		return field.ErrorList{field.Invalid(specPath.Child("id"), id,
			"cannot be changed: if the cluster was rebuilt, run `skein join` or `skein register` with --replace")}
	}
	return nil
}

// ValidateClusterStatus checks a Cluster's status.
func ValidateClusterStatus(status *clusterv1alpha1.ClusterStatus) field.ErrorList {
	return metavalidation.ValidateConditions(status.Conditions, field.NewPath("status", "conditions"))
}

// Warnings names the fields of a valid Cluster that are deprecated, unsafe or have no effect.
func Warnings(cluster *clusterv1alpha1.Cluster) []string {
	var warnings []string
	if cluster.Spec.Zone != "" {
		warnings = append(warnings, "spec.zone: deprecated; use spec.zones")
	}
	if ptr.Deref(cluster.Spec.InsecureSkipTLSVerification, false) {
		warnings = append(warnings, "spec.insecureSkipTLSVerification: exposes the member's credential; put a caBundle in its Secret instead")
	}
	if len(cluster.Spec.ResourceModels) > 0 {
		warnings = append(warnings, "spec.resourceModels: stored, but Skein schedules by the exact free capacity of each node")
	}
	return warnings
}

func validateEndpoint(path *field.Path, endpoint string) field.ErrorList {
	if endpoint == "" {
		return nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be https://HOST[:PORT][/PATH]")}
	}
	return nil
}

func validateProxy(spec *clusterv1alpha1.ClusterSpec) field.ErrorList {
	headers := specPath.Child("proxyHeader")
	if spec.ProxyURL == "" {
		return check.Forbid(headers, len(spec.ProxyHeader) > 0, "there is no proxy to send them to: set proxyURL")
	}
	var errs field.ErrorList
	u, err := url.Parse(spec.ProxyURL)
	if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) || u.Hostname() == "" {
		errs = append(errs, field.Invalid(specPath.Child("proxyURL"), field.OmitValueType{},
			"must be an http, https or socks5 URL, such as http://proxy.example:3128"))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.ProxyHeader)) {
		errs = append(errs, check.Format(headers, name, validation.IsHTTPHeaderName)...)
	}
	return errs
}

// validateSecretRef confines references to Skein's namespace. Otherwise whoever may write a Cluster could have any
// of the host's Secrets sent to an endpoint of their choosing.
func validateSecretRef(path *field.Path, ref *clusterv1alpha1.LocalSecretReference) field.ErrorList {
	if ref == nil {
		return nil
	}
	errs := check.Format(path.Child("name"), ref.Name, validation.IsDNS1123Subdomain)
	if ref.Namespace != fleetv1alpha1.SystemNamespace {
		errs = append(errs, field.Invalid(path.Child("namespace"), ref.Namespace,
			"must be "+fleetv1alpha1.SystemNamespace+": put the Secret in that namespace of the host"))
	}
	return errs
}

func validateLocation(spec *clusterv1alpha1.ClusterSpec) field.ErrorList {
	zones := specPath.Child("zones")
	return slices.Concat(
		check.OptionalFormat(specPath.Child("provider"), spec.Provider, validation.IsValidLabelValue),
		check.OptionalFormat(specPath.Child("region"), spec.Region, validation.IsValidLabelValue),
		check.OptionalFormat(specPath.Child("zone"), spec.Zone, validation.IsValidLabelValue),
		check.Forbid(specPath.Child("zone"), spec.Zone != "" && len(spec.Zones) > 0, "cannot be set with zones: list it there"),
		check.Each(zones, spec.Zones, func(path *field.Path, zone *string) field.ErrorList {
			return check.Format(path, *zone, validation.IsValidLabelValue)
		}),
		check.Unique(zones, spec.Zones, func(zone *string) string { return *zone }),
	)
}

func validateTaint(path *field.Path, taint *corev1.Taint) field.ErrorList {
	return check.Taint(path, taint.Key, taint.Value, taint.Effect)
}

func validateResourceModel(path *field.Path, model *clusterv1alpha1.ResourceModel) field.ErrorList {
	return slices.Concat(
		check.AtLeast(path.Child("grade"), &model.Grade, 0),
		check.Each(path.Child("ranges"), model.Ranges, func(path *field.Path, r *clusterv1alpha1.ResourceModelRange) field.ErrorList {
			errs := check.Format(path.Child("name"), string(r.Name), validation.IsQualifiedName)
			if r.Max.Cmp(r.Min) <= 0 {
				errs = append(errs, field.Invalid(path.Child("max"), r.Max.String(), "must be greater than min"))
			}
			return errs
		}),
	)
}
