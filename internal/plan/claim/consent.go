package claim

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// NeedsConsent reports whether a template is a host object that people without fleet access may write. A policy takes one only
// if its author has said so. A dedicated host is the fleet's control plane, and its objects need no consent.
func NeedsConsent(obj *unstructured.Unstructured) bool {
	return template.IsFromHost(obj) && !template.IsFromDedicatedHost(obj)
}

// whyRefused says why a rule that matches a template may not claim it, or returns "".
func (r rule) whyRefused(obj *unstructured.Unstructured, onHost bool) string {
	named := r.Closeness == ByName
	switch {
	case !named && template.IsHelmRecord(obj):
		return "a Helm release's record has all of the chart's values, and is claimed only by a selector that gives its name"
	case !onHost || r.hostObjects:
		return ""
	case !named && !template.IsFromDedicatedHost(obj):
		return "a host object is claimed only by a selector that gives its name, or has hostObjects: true"
	case r.anyNamespace && obj.GetNamespace() != "":
		return fmt.Sprintf("a cluster policy claims a host object only if its selector names the namespace, %s, or has hostObjects: true", obj.GetNamespace())
	}
	return ""
}

// Brings reports whether a host object goes along with a workload that refers to it, and that the policy claims. Claimed says that
// some policy claims the host object too.
//
// A reference is no consent: it is as often to an object that each member has of its own, or to an optional one.
func Brings(policy policyv1alpha1.Propagator, workload template.Key, workloadOnHost bool, obj *unstructured.Unstructured, claimed bool) bool {
	selectors, namespace := policy.GetSpec().ResourceSelectors, obj.GetNamespace()
	if slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool {
		return s.HostObjects && mayMatch(&s, workload) && (namespace == "" || namespace == workload.Namespace)
	}) {
		return true
	}
	inNamespace := namespace == "" || policy.GetNamespace() == namespace ||
		slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool { return s.Namespace == namespace })
	// Whoever writes a workload on the host decides what it runs anyway.
	return inNamespace && (claimed || workloadOnHost || template.IsFromDedicatedHost(obj))
}
