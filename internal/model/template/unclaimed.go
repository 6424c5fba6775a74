package template

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// recordKinds only record what other objects and tools did.
var recordKinds = sets.New(
	schema.GroupKind{Kind: "Event"},
	schema.GroupKind{Group: "events.k8s.io", Kind: "Event"},
	schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"},
)

// IsRecord reports whether the objects of a kind only record what other objects and tools did.
func IsRecord(kind schema.GroupKind) bool { return recordKinds.Has(kind) }

// IsSystem reports whether a template is one of Skein's own namespaces, or is in one.
func IsSystem(key Key) bool {
	namespace := key.Namespace
	if key.GroupKind() == NamespaceKind {
		namespace = key.Name
	}
	_, execution := clusterv1alpha1.ClusterOfNamespace(namespace)
	return execution || namespace == fleetv1alpha1.SystemNamespace || namespace == clustermeta.AccountNamespace
}

// NeedsPolicy reports whether an object in the fleet was applied so that it would run somewhere, and is therefore in trouble while
// no policy claims it. That is not so of what Skein and Helm keep there for themselves.
func NeedsPolicy(key Key, obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() == nil && IsMeantForMembers(key, obj)
}

// IsKindForMembers reports whether any object of a kind can need a policy.
func IsKindForMembers(kind schema.GroupKind) bool {
	return !IsOwnGroup(kind.Group) && !IsRecord(kind) && kind != NamespaceKind
}

// IsMeantForMembers is NeedsPolicy, whether or not the object is being deleted. A wildcard takes only such objects.
func IsMeantForMembers(key Key, obj metav1.Object) bool {
	kind := key.GroupKind()
	switch {
	case !IsKindForMembers(kind), IsSystem(key), obj.GetAnnotations()[fleetv1alpha1.UnplacedAnnotation] == "true":
		return false
	case kind == CRDKind:
		return key.Name != mcsv1beta1.ServiceExportFullName && key.Name != mcsv1beta1.ServiceImportFullName
	case kind == schema.GroupKind{Kind: "Service"}:
		return obj.GetLabels()[mcsv1beta1.LabelServiceName] == "" // A derived Service follows its ServiceImport.
	}
	return !isHelmRecord(key.Name, obj)
}

// IsHelmRecord reports whether an object is one of Helm's release records, which have all of a chart's values. They are Secrets,
// or ConfigMaps with that driver.
func IsHelmRecord(obj metav1.Object) bool { return isHelmRecord(obj.GetName(), obj) }

func isHelmRecord(name string, obj metav1.Object) bool {
	return strings.HasPrefix(name, "sh.helm.release.") && obj.GetLabels()["owner"] == "helm"
}

// AwaitedFinalizers returns the finalizers that keep a deleted object from going. It is empty unless the object is being deleted.
func AwaitedFinalizers(obj metav1.Object) []string {
	if obj.GetDeletionTimestamp() == nil {
		return nil
	}
	return obj.GetFinalizers()
}
