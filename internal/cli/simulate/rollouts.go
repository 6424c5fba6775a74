package simulate

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Kind returns the interpreter of an object's kind.
func (s *Snapshot) Kind(obj *unstructured.Unstructured) interpreter.Kind {
	return s.kinds.For(obj.GroupVersionKind())
}

// Rollout returns the rollout policy that a template follows, or nil. Dispatch takes no account of it: it
// gives the copies that the clusters have once a rollout is complete.
func (s *Snapshot) Rollout(t *template.Template) fleetv1alpha1.Rollout {
	if selecting := rollout.Selecting(s.rollouts, t.Unstructured); len(selecting) > 0 {
		return selecting[0]
	}
	return nil
}

// Behind returns the clusters that a rollout keeps at an earlier version of a template. The template's Works give the exact answer.
// For a user who may not read Works, it returns the clusters that are behind in any template of the policy.
func (s *Snapshot) Behind(t *template.Template, works []*workv1alpha1.Work) (clusters []string) {
	for _, work := range works {
		if origin, _ := workmeta.OriginOf(work); origin.Behind && workmeta.Active(work) {
			clusters = append(clusters, workmeta.ClusterOf(work))
		}
	}
	if policy := s.Rollout(t); policy != nil && s.missed(unreadWorks) {
		for _, c := range policy.GetStatus().Clusters {
			if c.Phase == fleetv1alpha1.ClusterWaiting {
				clusters = append(clusters, c.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(clusters)))
}
