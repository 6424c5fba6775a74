package simulate

import (
	"slices"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Withdrawal says what becomes of a template's copy in a cluster that its binding, which may be nil, does not name.
// Unlike Dispatch it needs no Works.
func (s *Snapshot) Withdrawal(t *template.Template, b workv1alpha2.Binding, cluster string) removal.Decision {
	kind := t.Key().GroupKind()
	return removal.Decide(removal.Copy{
		Kind: kind, Cause: removal.Unplaced, Data: removal.IsData(kind, t.GetLabels()), BesideWorkload: b != nil && s.besideWorkload(b, cluster),
	})
}

// noteRetained adds to a planned binding, which may be nil, the copies that it would leave behind as data.
func (s *Snapshot) noteRetained(t *template.Template, planned workv1alpha2.Binding) {
	if planned == nil || !removal.IsData(t.Key().GroupKind(), t.GetLabels()) {
		return
	}
	status, targets := planned.GetStatus(), bindingmeta.Targets(planned)
	for _, before := range bindingmeta.Targets(s.Binding(t.Key())) {
		if !slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Cluster == before.Cluster }) {
			status.RetainedCopies = append(status.RetainedCopies, workv1alpha2.RetainedCopy{ClusterName: before.Cluster})
		}
	}
}

// besideWorkload reports whether a cluster is to run a workload that b's template accompanies. The controller uses Works for this,
// and so also counts a workload that is being deleted.
func (s *Snapshot) besideWorkload(b workv1alpha2.Binding, cluster string) bool {
	policy := bindingmeta.RecordOf(b).PolicyKey()
	if policy == "" {
		return false
	}
	for _, other := range s.bindings.byTemplate {
		if !removal.Accompanies(b.GetSpec(), other.GetSpec()) || bindingmeta.RecordOf(other).PolicyKey() != policy {
			continue
		}
		hasCopy := slices.ContainsFunc(bindingmeta.Targets(other), func(t bindingmeta.Target) bool { return t.Cluster == cluster }) ||
			slices.ContainsFunc(other.GetStatus().RetainedCopies, func(c workv1alpha2.RetainedCopy) bool { return c.ClusterName == cluster })
		if hasCopy && !placement.EndedIn(other).Has(cluster) {
			return true
		}
	}
	return false
}
