package execution

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// queueRelisted queues a member's Works that may have a copy of a kind, after that kind has been relisted. The member may have
// lost writes during the outage.
func (r *Reconciler) queueRelisted(cluster string, kind schema.GroupKind) {
	ofKind := func(s workv1alpha1.ManifestStatus) bool {
		return s.Identifier.Group == kind.Group && s.Identifier.Kind == kind.Kind
	}
	for _, work := range r.hub.Works.In(clusterv1alpha1.ExecutionNamespace(cluster)) {
		if len(work.Status.ManifestStatuses) == 0 || slices.ContainsFunc(work.Status.ManifestStatuses, ofKind) {
			r.For(cluster).AddLowPriority(work.Name)
		}
	}
}
