package migrate

import (
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/services"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const (
	// karmadaNamespace is where Karmada is installed by default.
	karmadaNamespace = "karmada-system"
	managerLease     = "karmada-controller-manager"
)

// recreatedBySkein reports whether Skein makes its own counterpart of an object that Karmada made and may have sent to members.
func (s *Source) recreatedBySkein(obj *unstructured.Unstructured) bool {
	key := template.KeyOf(obj)
	switch key.GroupKind() {
	case template.CRDKind:
		_, group, _ := strings.Cut(key.Name, ".")
		return template.IsOwnGroup(group) || group == services.ImportKind.Group
	case services.ServiceKind:
		imported, derived := services.ImportOf(key)
		return derived && s.Inventory[services.Key(services.ImportKind, imported)] != nil
	case schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}:
		return s.Inventory[key] == nil || strings.HasPrefix(key.Name, "imported-") || strings.Contains(obj.GetLabels()[discoveryv1.LabelManagedBy], "karmada")
	case schema.GroupKind{Kind: "ResourceQuota"}:
		quota := template.Key{Group: policyv1alpha1.GroupName, Kind: "FederatedResourceQuota", Namespace: key.Namespace, Name: key.Name}
		return s.Inventory[key] == nil && s.Inventory[quota] != nil
	case schema.GroupKind{Kind: "Secret"}:
		return s.isCredential(key) || template.IsSystem(key)
	}
	return template.IsSystem(key) || key.Group == workKind.Group || key.Group == rbacv1.GroupName && key.Name == "karmada-impersonator"
}

func (s *Source) isCredential(key template.Key) bool {
	secret := clusterv1alpha1.LocalSecretReference{Namespace: key.Namespace, Name: key.Name}
	for _, cluster := range s.clusters {
		for _, ref := range []*clusterv1alpha1.LocalSecretReference{cluster.Spec.SecretRef, cluster.Spec.ImpersonatorSecretRef} {
			if ref != nil && *ref == secret {
				return true
			}
		}
	}
	return false
}

// isSystemObject reports whether an object looks like one that a control plane makes for itself. It is called only for objects that
// Karmada has not placed, so a wrong guess never loses a workload.
func (s *Source) isSystemObject(obj *unstructured.Unstructured) bool {
	key, marks := template.KeyOf(obj), obj.GetLabels()
	if template.IsOwnGroup(key.Group) {
		return false
	}
	if s.isSystemNamespace(key.Namespace) || metav1.GetControllerOf(obj) != nil ||
		marks["karmada.io/system"] == "true" || marks["kubernetes.io/bootstrapping"] != "" || marks["kube-aggregator.kubernetes.io/automanaged"] != "" {
		return true
	}
	switch key.GroupKind().String() {
	case "Namespace":
		return key.Name == metav1.NamespaceDefault || s.isSystemNamespace(key.Name)
	case "ServiceAccount":
		return key.Name == "default"
	case "ConfigMap":
		return key.Name == "kube-root-ca.crt"
	case "Secret":
		return obj.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
	case "Service", "Endpoints", "EndpointSlice.discovery.k8s.io":
		return key.Namespace == metav1.NamespaceDefault && key.Name == "kubernetes" || s.backsAPIService(key)
	case "PriorityClass.scheduling.k8s.io":
		return strings.HasPrefix(key.Name, "system-")
	case "Lease.coordination.k8s.io", "IPAddress.networking.k8s.io", "ServiceCIDR.networking.k8s.io":
		return true
	}
	if key.Group == rbacv1.GroupName {
		return key.Namespace == "" && (strings.HasPrefix(key.Name, "system:") || strings.Contains(key.Name, "karmada"))
	}
	// These groups configure the API server that stores them.
	return slices.Contains([]string{
		"admissionregistration.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io", "internal.apiserver.k8s.io", flowcontrolv1.GroupName,
	}, key.Group) && !isUserAdmissionRule(obj)
}

// backsAPIService reports whether a Service, or its Endpoints, lead to one of Karmada's aggregated API servers.
func (s *Source) backsAPIService(service template.Key) bool {
	for key, obj := range s.Inventory {
		if key.Kind != "APIService" || s.placed(key) {
			continue
		}
		backend, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "service")
		if fields, _ := backend.(map[string]any); fields["namespace"] == service.Namespace && fields["name"] == service.Name {
			return true
		}
	}
	return false
}

// isUserAdmissionRule reports whether an object is an admission rule that a user gave Karmada's API server.
func isUserAdmissionRule(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == "admissionregistration.k8s.io" && !slices.Contains([]string{"mutating-config", "validating-config"}, obj.GetName())
}

// isSystemNamespace reports whether a namespace is Kubernetes' or Karmada's own. Users' objects are in `default` even if Karmada's are too.
func (s *Source) isSystemNamespace(name string) bool {
	hasLease := slices.ContainsFunc(s.leases, func(lease coordinationv1.Lease) bool { return lease.Namespace == name })
	return hasLease && name != metav1.NamespaceDefault || name == karmadaNamespace || name == "karmada-cluster" || strings.HasPrefix(name, "kube-")
}
