package membership

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Traits are a cluster's labels, taints and location, as the user gives them. A nil field leaves a joined cluster's value as it is.
type Traits struct {
	// Labels and Taints are added to the cluster's, replacing those of the same key (and effect).
	Labels           map[string]string
	Taints           []corev1.Taint
	Provider, Region *string
	Zones            []string
}

func (t Traits) applyTo(cluster *clusterv1alpha1.Cluster) {
	if cluster.Labels == nil {
		cluster.Labels = map[string]string{}
	}
	maps.Copy(cluster.Labels, t.Labels)
	spec := &cluster.Spec
	for _, taint := range t.Taints {
		spec.Taints = with(spec.Taints, taint)
	}
	if t.Provider != nil {
		spec.Provider = *t.Provider
	}
	if t.Region != nil {
		spec.Region = *t.Region
	}
	if t.Zones != nil {
		spec.Zone, spec.Zones = "", t.Zones
	}
}
