package interpreter

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/helm"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Mode says how the members' counts become the template's.
type Mode string

const (
	// Divided sums the counts of members that each run a part of the template.
	Divided Mode = "Divided"
	// Summed sums the counts of members that each run all of it, and so may exceed spec.replicas.
	Summed Mode = "Summed"
	// WeakestMember reports the counts of the member that is furthest behind.
	WeakestMember Mode = "WeakestMember"
)

// ModeOf chooses the mode for a template and its binding.
func ModeOf(binding *workv1alpha2.ResourceBindingSpec, template metav1.Object) Mode {
	switch {
	case binding.StatusAggregation == policyv1alpha1.StatusAggregationWeakestMember:
		return WeakestMember
	case bindingmeta.Divides(binding.Placement):
		return Divided
	case binding.StatusAggregation == "" && awaitedByKstatus(template):
		return WeakestMember
	default:
		return Summed
	}
}

// awaitedByKstatus recognizes the templates of Helm and Flux, which would read summed replicas as
// pods that are still terminating.
func awaitedByKstatus(template metav1.Object) bool {
	labels := template.GetLabels()
	return labels["app.kubernetes.io/managed-by"] == "Helm" ||
		helm.OwnerAnnotations(template.GetAnnotations()) != nil ||
		labels["helm.toolkit.fluxcd.io/name"] != "" ||
		labels["kustomize.toolkit.fluxcd.io/name"] != ""
}
