package rollout

import (
	"slices"
	"time"

	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A RolloutPolicy has no snapshots of cluster-scoped templates, which others may share. It still decides when its own templates
// bring one to a cluster that does not have it.

// crdLead is how long a chart's new CRD waits for the revision that its release is about to make.
const crdLead = 15 * time.Second

// Brings reports whether the template's revision in a cluster calls for a cluster-scoped dependency, which has been one since the
// given time. If only time is lacking, wait says how much.
func (t *Track) Brings(dependency *template.Template, cluster string, since, now time.Time) (brings bool, wait time.Duration) {
	key, status := dependency.Key(), t.Policy.GetStatus()
	switch {
	case t.Due(cluster) == "":
		return false, 0
	case key.GroupKind() != template.CRDKind || key.Name == t.Kind.CRD() || !slices.Contains(template.CRDsMark.Of(t.Template.Unstructured), key.Name):
		return true, 0
	}
	// Every template of a release names all of crds/, whatever its revision. So a CRD is in the revisions that were made after it.
	revision := RevisionOf(status, cluster)
	if slices.ContainsFunc(status.History, func(r fleetv1alpha1.RolloutRevision) bool {
		return r.Revision == revision && r.Time.After(dependency.GetCreationTimestamp().Time)
	}) {
		return true, 0
	}
	if revision != status.Revision {
		return false, 0
	}
	wait = max(0, since.Add(crdLead).Sub(now))
	return wait == 0, wait
}
