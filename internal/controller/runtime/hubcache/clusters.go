package hubcache

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/render"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// LabelsOrSpecChanged reports whether a change to a cluster can change which selectors match it.
func LabelsOrSpecChanged(c informer.Change[*clusterv1alpha1.Cluster]) bool {
	return c.SpecChanged() || !maps.Equal(c.Old.Labels, c.New.Labels) || c.Old.Status.KubernetesVersion != c.New.Status.KubernetesVersion
}

// Overridden returns a function that reports whether a change to a cluster may change what overrides do to a namespace's templates.
func (h *Hub) Overridden(c informer.Change[*clusterv1alpha1.Cluster]) func(namespace string) bool {
	namespaces := sets.New[string]()
	for _, policy := range h.Overrides.All() {
		if len(c.Versions()) == 1 || render.Distinguishes(policy, c.Old, c.New) {
			namespaces.Insert(policy.GetNamespace())
		}
	}
	return func(namespace string) bool { return namespaces.HasAny("", namespace) }
}

// BoundTo returns the templates that should have a copy in a cluster.
func (h *Hub) BoundTo(cluster string) (keys []template.Key) {
	for _, b := range h.Bindings.All() {
		if _, placed := bindingmeta.TargetIn(b, cluster); placed {
			keys = append(keys, bindingmeta.KeyOf(b))
		}
	}
	return keys
}
